"""Makes a unified diff. Long texts are compared in parts, because difflib reads all lines for each change."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise

_PART_LINES = 1000
_EQUAL_LINES = 4  # A part ends between twice this many equal lines, so that no hunk crosses its end.
_HUNK_HEADING = re.compile(r"@@ -(\d+)(,\d+|) \+(\d+)(,\d+|) @@")


def unified_diff(old: list[str], new: list[str], old_name: str, new_name: str) -> list[str]:
    """Return the lines of the diff, without line ends."""
    lines = []
    cuts = chain([(0, 0)], _cuts(old, new), [(len(old), len(new))])
    for (old_start, new_start), (old_end, new_end) in pairwise(cuts):
        part = difflib.unified_diff(old[old_start:old_end], new[new_start:new_end], lineterm="")
        for line in islice(part, 2, None):  # The first two lines name the files.
            if hunk := _HUNK_HEADING.fullmatch(line):
                old_range = f"{int(hunk[1]) + old_start}{hunk[2]}"
                new_range = f"{int(hunk[3]) + new_start}{hunk[4]}"
                lines.append(f"@@ -{old_range} +{new_range} @@")
            else:
                lines.append(line)
    return [f"--- {old_name}", f"+++ {new_name}", *lines] if lines else []


def _cuts(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the positions, in both texts, of unchanged lines at which a new part can begin."""
    counts = Counter(chain(old, new))
    new_positions = {line: position for position, line in enumerate(new) if counts[line] == 2}
    old_start = 0
    new_start = 0
    for old_cut, line in enumerate(old):
        new_cut = new_positions.get(line, 0)
        is_far_enough = old_cut >= old_start + _PART_LINES and new_cut > new_start + _EQUAL_LINES
        if is_far_enough and _around(old, old_cut) == _around(new, new_cut):
            yield old_cut, new_cut
            old_start = old_cut
            new_start = new_cut


def _around(lines: list[str], position: int) -> list[str]:
    return lines[position - _EQUAL_LINES : position + _EQUAL_LINES]
