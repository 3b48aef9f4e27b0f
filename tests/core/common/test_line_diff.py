import difflib
import random

import pytest

from dawnline.core.common.line_diff import unified_diff


@pytest.mark.parametrize("length", [0, 5, 3500])
@pytest.mark.parametrize("edits", [0, 1, 100])
def test_a_diff_in_parts_is_the_same_as_a_whole_one(length, edits):
    chance = random.Random(length + edits)
    old = [f"({number})," for number in range(length)]
    new = list(old)
    for number in range(edits):
        start = chance.randint(0, len(new))
        new[start : start + chance.randrange(3)] = [
            f"new {number} {line}" for line in range(chance.randrange(3))
        ]
    assert unified_diff(old, new, "a", "b") == list(difflib.unified_diff(old, new, "a", "b", lineterm=""))
