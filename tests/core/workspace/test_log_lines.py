import random
import re
import tracemalloc
from itertools import chain, repeat

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.common.masking import Mask
from dawnline.core.common.plain_text import terminal_safe
from dawnline.core.workspace.log_lines import LONGEST_TEXT, LinePattern, matching_lines

BLOCK = 1 << 18


def find(pattern, data, size=BLOCK, secret="", **options):
    blocks = (data[at : at + size] for at in range(0, len(data), size)) if isinstance(data, bytes) else data
    mask = Mask({"${env:TOKEN}": secret})
    return [line for lines in matching_lines(blocks, LinePattern(pattern, **options), mask) for line in lines]


def test_lines_are_matched_as_they_are_shown():
    log = b"ok\r\n\x1b[31mdead\x1b[0mlock \x80\x00\x1b[2J\r\n10% deadlock\r99%\n\nlast deadlock"
    assert [(line.number, line.text) for line in find("deadlock", log)] == [
        (2, r"deadlock \x80\x00"),
        (5, "last deadlock"),
    ]
    assert [line.number for line in find("^ok$|^$", log)] == [1, 4]
    assert find(r"31m|ok\s+dead", log) == []


@pytest.mark.parametrize("seed", range(6))
def test_the_size_of_the_blocks_changes_nothing(seed):
    chance = random.Random(seed)
    words = [b"a", b"b ", "订".encode(), b"\n", b"\r\n", b"\r", b"\x1b[1m", b"\xff", b"\b"]
    log = b"".join(chance.choices(words, k=600)) + b"\n"
    shown = [terminal_safe(line.decode(errors="backslashreplace"), colour=False) for line in log.split(b"\n")]
    for pattern in ("订b", "^a.*a$"):
        expected = [(number, text) for number, text in enumerate(shown, 1) if re.search(pattern, text)]
        assert expected
        for size in (1, 7, BLOCK):
            assert [(line.number, line.text) for line in find(pattern, log, size)] == expected


def test_a_match_has_its_offset_and_its_parts():
    [line] = find("[x]", "订单\n\x1b[1mab [X] c\n".encode(), is_plain=True, ignore_case=True)
    assert line == (2, 14, "ab ", "[X]", " c")


@pytest.mark.parametrize("printed", [b"hunter2Xq9zz", b"hunter\x1b[1m2Xq9zz", b"hunter\x002Xq9zz"])
def test_a_secret_is_masked_but_its_line_still_matches(printed):
    log = b"token " + printed + b" refused\n"
    [line] = find("refused", log, secret="hunter2Xq9zz")
    assert line[2:] == ("token ${env:TOKEN} ", "refused", "")
    [line] = find("Xq9", log, secret="hunter2Xq9zz")
    assert (line.text, line.matched) == ("token ${env:TOKEN} refused", "")


def test_a_secret_is_masked_before_a_long_line_is_cut():
    for gap in range(LONGEST_TEXT - 24, LONGEST_TEXT):
        [line] = find("needle", b"needle" + b" " * gap + b"Zq7hunter2Xq9", secret="Zq7hunter2Xq9")
        assert "Z" not in line.text


@pytest.mark.parametrize("shift", [-16390, -2010, -70, -3, 0, 5])
def test_a_word_is_found_once_wherever_a_huge_line_is_cut(shift):
    start = 5 * BLOCK + shift
    log = b"first\n".ljust(start, b"x") + b"needle" + b"x" * (6 * BLOCK) + b"needle\nneedle"
    found = find("needle", log)
    assert [(line.number, line.offset) for line in found] == [(2, start), (3, len(log) - 6)]
    assert len(found[0].text) == LONGEST_TEXT + 2


def test_a_cut_is_not_the_start_or_the_end_of_a_line():
    log = b"<" + "订".encode() * (3 * BLOCK) + b">\n"
    assert find(r"^订|订$|\\x", log) == []
    assert [line.text[-2:] for line in find(".*>$", log)] == ["订>"]


def test_a_huge_progress_bar_is_searched_in_its_last_state():
    log = b"step of many\r" * 300_000 + b"step done\nnext"
    assert [(line.number, line.text) for line in find("^step|next", log)] == [(1, "step done"), (2, "next")]


def test_a_line_larger_than_memory_needs_little():
    tracemalloc.start()
    found = find("needle", chain(repeat(b"\0" * BLOCK, 200), [b"needle"]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [(line.number, line.offset) for line in found] == [(1, 200 * BLOCK)]
    assert peak < 8 * 2**20


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "is empty"),
        (".*(a", "at position 2"),
        ("*.csv", "add --fixed"),
        ("a{99999999999}", "too large"),
        ("[[:digit:]]", "not supported"),
    ],
)
def test_a_bad_pattern_is_explained(pattern, cause):
    with pytest.raises(UsageError, match=cause):
        LinePattern(pattern)


@pytest.mark.parametrize("pattern", [".*", ".*?", ".*+", ".*?b", ".*+b", ".*b", ".*|x", ".*?$"])
def test_a_pattern_that_begins_with_any_text_keeps_its_meaning(pattern):
    expected = [line for line in ("ab", "c") if re.search(pattern, line)]
    assert [line.text for line in find(pattern, b"ab\nc\n")] == expected
