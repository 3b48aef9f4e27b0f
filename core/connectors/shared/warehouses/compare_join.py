"""Joins two tables of one warehouse on its server, so that equal rows need not be downloaded.

The server only removes pairs of identical rows whose key is unique and has no NULL. All other rows are
compared in the scratch database. So the server's collations and its rules for NaN never decide the result.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dawnline.core.connectors.shared.warehouses.type_rules import fill
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.sides.side import RowsToMatch

if TYPE_CHECKING:
    from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide


def join_in_warehouse(
    source: "WarehouseSide",
    target: "WarehouseSide",
    key_width: int,
    pairs: Sequence[tuple[TableColumn, TableColumn]],
) -> RowsToMatch | None:
    """Return the rows that are not identical, or None if the server cannot find them.

    `pairs` holds each source column with its target column. The first `key_width` pairs are the key.
    """
    if not all(_is_compared_alike(source, *pair) for pair in pairs):
        return None
    scratch = source.scratch
    scratch.progress.begin("joining the two sides on their server")
    source_total = source.count()
    target_total = target.count()
    try:
        table = _fetch_unequal_rows(source, target, key_width, pairs)
    except NoAnswerError:
        raise
    except DatabaseError as error:  # For example, the join needs more memory than the server allows.
        scratch.progress.begin("reading both sides, because the server could not join them")
        source.warnings.append(f"all rows were downloaded, because the join on the server failed: {error}")
        return None
    fetched_sources, fetched_targets = scratch.row(f"select count(c0), count(c1) from {table}")
    equal = source_total - fetched_sources
    if equal < 0 or equal != target_total - fetched_targets:
        scratch.progress.begin("reading both sides, because a table changed during the join")
        return None

    def rows_of(side: int) -> str:
        """Return a query for one side's fetched rows. `side` is 0 for the source and 1 for the target."""
        columns = ", ".join(f"x.c{2 + side * len(pairs) + n} as c{n}" for n in range(len(pairs)))
        return f"(select {columns}, null::bigint as rowid from {table} x where x.c{side} = 1)"

    return RowsToMatch(rows_of(0), rows_of(1), equal)


def _is_compared_alike(side: "WarehouseSide", source: TableColumn, target: TableColumn) -> bool:
    """Return whether values that the server finds identical are sure to be equal."""
    identity = side.rule_for(source.declared).identity
    if identity is None or identity != side.rule_for(target.declared).identity:
        return False
    if source.declared == target.declared:
        return True
    if source.kind is target.kind is ColumnKind.EXACT:  # With the same scale, the server rounds neither.
        return source.is_integer == target.is_integer and source.digits[1] == target.digits[1]
    return source.kind is target.kind is ColumnKind.TEXT and source.spelling is target.spelling


def _fetch_unequal_rows(
    source: "WarehouseSide",
    target: "WarehouseSide",
    key_width: int,
    pairs: Sequence[tuple[TableColumn, TableColumn]],
) -> str:
    """Return a scratch table in which c0 is NULL if the source lacks the row, and c1 if the target does.

    The source's columns come next, and then the target's.
    """
    identities = [str(source.rule_for(column.declared).identity) for column, _ in pairs]
    source_columns = [column for column, _ in pairs]
    target_columns = [column for _, column in pairs]
    source_rows = _subquery(source, source_columns, identities[:key_width])
    target_rows = _subquery(target, target_columns, identities[:key_width])
    same_key = " and ".join(f"s.dawnline_k{n} = t.dawnline_k{n}" for n in range(key_width))
    identical = ["s.dawnline_here = 1", "t.dawnline_here = 1"]
    for n in range(key_width, len(pairs)):
        left, right = f"s.dawnline_c{n}", f"t.dawnline_c{n}"
        is_equal = f"({fill(identities[n], left)}) = ({fill(identities[n], right)})"
        identical.append(f"({is_equal} or ({left} is null and {right} is null))")
    presence = source.column_of("", source.bigint_type)
    # For a row that has no match, some servers fill in 0 instead of NULL.
    values = [("nullif(s.dawnline_here, 0)", presence), ("nullif(t.dawnline_here, 0)", presence)]
    values += [(f"s.dawnline_c{n}", column) for n, column in enumerate(source_columns)]
    values += [(f"t.dawnline_c{n}", column) for n, column in enumerate(target_columns)]
    join = f"{source_rows} s full outer join {target_rows} t on {same_key}"
    return source.fetch(values, [f"from {join} where not coalesce({' and '.join(identical)}, false)"])


def _subquery(side: "WarehouseSide", columns: Sequence[TableColumn], key_identities: Sequence[str]) -> str:
    """Return a subquery for the side's rows. A duplicate key becomes NULL, so that it matches no row."""
    names = [side.name_of(column) for column in columns]
    keys = [fill(identity, name) for identity, name in zip(key_identities, names, strict=False)]
    is_unique = f"count(*) over (partition by {', '.join(keys)}) = 1"
    keys[0] = f"case when {is_unique} then {keys[0]} end"
    cells = ["1 as dawnline_here"]
    cells += [f"{key} as dawnline_k{n}" for n, key in enumerate(keys)]
    cells += [f"{name} as dawnline_c{n}" for n, name in enumerate(names)]
    return f"(select {', '.join(cells)} {side.from_clause})"
