"""Makes a large join cheaper if its key begins with an integer: it cuts the key's values into ranges."""

from itertools import pairwise
from typing import NamedTuple

from dawnline.core.tasks.compare.column_pairs import ColumnLayout
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import RowsToMatch

_INTEGERS = {f"{sign}{name}" for sign in ("", "U") for name in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")}
_SLICE_CELLS = 4_000_000  # A join of this many cells (rows times columns) is quickest.
_LARGE_SLICE_FACTOR = 6  # A join that is this many times larger still fits in memory.
_MOST_SCANS = 4  # Beyond this many scans of the rows, it is cheaper to spill to disk.
_MOST_BITS = 2**28  # the limit for the bitmap in `_is_unique`, which takes 32 MB for each thread
_SAMPLE_ROWS = 100_000


class _KeyRange(NamedTuple):
    """The range of the key's first column on one side."""

    relation: str
    rows: int
    low: int
    high: int


class KeyRanges:
    """The range of the key on both sides. It gives no answers unless the key begins with an integer."""

    def __init__(self, scratch: ScratchDatabase, layout: ColumnLayout, sides: RowsToMatch) -> None:
        self._scratch = scratch
        self._ranges: list[_KeyRange] = []
        first = layout.pairs[0]
        if not first.leniency and {first.source.type, first.target.type} <= _INTEGERS:
            ranges = [
                _KeyRange(relation, *scratch.row(f"select count(*), min(c0), max(c0) from {relation}"))
                for relation in (sides.source, sides.target)
            ]
            if all(key_range.low is not None for key_range in ranges):
                self._ranges = ranges
        self._cells = max((key_range.rows for key_range in self._ranges), default=0) * len(layout.pairs)

    def prove_unique(self) -> bool:
        """Return True if the key is proved to be unique on both sides, and False if that is not known."""
        return bool(self._ranges) and all(map(self._is_unique, self._ranges))

    def small_slices(self) -> list[str]:
        """Return conditions that cut the key into small ranges, or none unless the rows are in its order."""
        count = self._cells // _SLICE_CELLS + 1
        if count > 1 and all(self._is_in_order(key_range, count) for key_range in self._ranges):
            return self._conditions(count)
        return []

    def large_slices(self) -> list[str]:
        """Return conditions for rows in any order. There are few, because each one scans all the rows."""
        count = self._cells // (_SLICE_CELLS * _LARGE_SLICE_FACTOR) + 1
        return self._conditions(count) if 1 < count <= _MOST_SCANS else ["true"]

    def _conditions(self, count: int) -> list[str]:
        _, _, low, high = self._ranges[0]
        bounds = [low + (high - low) * n // count for n in range(1, count)]
        middle = [f"c0 >= {start} and c0 < {end}" for start, end in pairwise(bounds)]
        return ["c0 is null", f"c0 < {bounds[0]}", *middle, f"c0 >= {bounds[-1]}"]

    def _is_unique(self, key_range: _KeyRange) -> bool:
        """Try to prove it with one bit for each integer, which costs far less than sorting."""
        relation, rows, low, high = key_range
        # The bitmap must stay small, and the keys must fit in a BIGINT.
        if high - low > min(_MOST_BITS, 64 * rows) or max(-low, high) >= 2**63:
            return False
        bits = f"bitstring_agg(c0::bigint, {low}::bigint, {high}::bigint)"
        return self._scratch.row(f"select bit_count({bits}) from {relation}") == (rows,)

    def _is_in_order(self, key_range: _KeyRange, slices: int) -> bool:
        """Return whether the rows are stored roughly in the key's order.

        They are if 90% of neighbouring keys differ by at most a tenth of a slice's width. A strict test of
        order would fail, because the sample may come from several parts of the table.
        """
        sample = f"(select c0::hugeint as c0 from {key_range.relation} limit {_SAMPLE_ROWS})"
        steps = f"(select abs(c0 - lag(c0) over ()) as step from {sample})"
        (step,) = self._scratch.row(f"select quantile_disc(step, 0.9) from {steps}")
        return step is not None and step * 10 * slices <= key_range.high - key_range.low
