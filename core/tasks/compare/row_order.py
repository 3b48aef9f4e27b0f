"""Makes a large join cheaper if both sides store their rows in about the same order, as most copies do.

Each side is cut into blocks of neighbouring rows, so that most rows find their partner in the same block of
the other side. The blocks only decide where to look first. A row that finds no partner there is matched
later, so a poor choice of blocks costs time, and never changes the result.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from dawnline.core.tasks.compare.scratch_database import ScratchDatabase

_BLOCK_CELLS = 4_000_000  # A join of this many cells (rows times columns) is quickest.
_ROW_GROUP = 122_880  # DuckDB stores and reads this many rows together.
_SAMPLES_IN_BLOCK = 256
_LEAST_SHARE = 0.6  # Blocks are used if at least this share of the rows find their partner in them.


def matching_blocks(
    scratch: ScratchDatabase, source: str, target: str, keys: Sequence[str], *, rows: int, columns: int
) -> list[tuple[str, str]]:
    """Return the conditions of each block, for the source and for the target. Each row is in exactly one.

    `source` and `target` are relations with the `keys` and a `rowid`. `rows` counts the source's rows.
    The list is empty if the sides are small, or if they are not in the same order.
    """
    block_rows = max(_BLOCK_CELLS // (columns * _ROW_GROUP), 1) * _ROW_GROUP
    if rows <= 2 * block_rows:
        return []
    (span,) = scratch.row(f"select max(rowid) - min(rowid) + 1 from {source}")
    if span is None:
        return []
    block_rows *= span // rows  # A filter leaves gaps between the positions.
    # Take a sample of the source's rows, and find their positions in the target. The sample is irregular,
    # because every tenth row, for example, may be in the same order while the other rows are not.
    step = max(block_rows // _SAMPLES_IN_BLOCK, 1)
    key_hash = f"hash({', '.join(keys)})"
    positions = scratch.run(
        f"""with sample as materialized (
            select {key_hash} as key_hash, min(rowid) as position from {source}
            where hash(rowid) % {step} = 0 group by key_hash
        ) select position, min(t.rowid) from (select {key_hash} as key_hash, rowid from {target}) t
        join sample using (key_hash) where t.rowid is not null group by position order by position"""
    )
    if not positions:
        return []
    in_source = [position for position, _ in positions]
    in_target = sorted(position for _, position in positions)
    first_bound = (in_source[0] // block_rows + 1) * block_rows
    # Each of the target's blocks gets as many of the sampled rows as the source's block has.
    source_bounds = range(first_bound, in_source[-1] + 1, block_rows)
    target_bounds = [in_target[bisect_left(in_source, bound)] for bound in source_bounds]
    together = sum(bisect_right(source_bounds, s) == bisect_right(target_bounds, t) for s, t in positions)
    if not source_bounds or together < _LEAST_SHARE * len(positions):
        return []
    return list(zip(_conditions(source_bounds), _conditions(target_bounds), strict=True))


def _conditions(bounds: Sequence[int]) -> list[str]:
    middle = [f"rowid >= {start} and rowid < {end}" for start, end in pairwise(bounds)]
    return [f"rowid < {bounds[0]}", *middle, f"rowid >= {bounds[-1]}"]
