"""Speeds up a comparison of two tables on the same PostgreSQL server, by joining them on that server.

The server only removes the pairs of rows that are identical. All other rows, and all rows with a NULL in the
key, are downloaded and compared in the scratch database. So the server's collations and text formats never
decide the result.
"""

from collections.abc import Sequence

from dawnline.core.connectors.postgres.compare_types import literal_of
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.sides.server import ServerSide
from dawnline.core.tasks.compare.sides.side import RowsToMatch

_PRESENCE_COLUMN = TableColumn.of_type("", "BOOLEAN")


def join_on_server(
    source: ServerSide, target: ServerSide, key_width: int, pairs: Sequence[tuple[TableColumn, TableColumn]]
) -> RowsToMatch | None:
    """Return the rows that are not identical. Every query runs in the source's snapshot.

    `pairs` holds each source column with its target column. The first `key_width` pairs are the key.
    Return None if a type or a duplicate key could change the result.
    """
    if not all(_is_compared_alike(*pair) for pair in pairs):
        return None
    source_columns = [column for column, _ in pairs]
    target_columns = [column for _, column in pairs]
    # The planner expects most rows to differ, and so would find a parallel plan too costly.
    source.query("select set_config('jit', 'off', true), set_config('parallel_tuple_cost', '0', true)")
    if not _has_unique_index(source, target, target_columns[:key_width]):
        # The search for duplicates groups all the rows, which needs more memory.
        source.query("select set_config('work_mem', '128MB', true)")
        if _has_duplicate_key(source, target, target_columns[:key_width]):
            return None
    source.scratch.progress.begin("joining the two sides on their server")
    # The server can run a left join in parallel, but that join misses rows that only the target has.
    # If the keys are unique, the row counts below show whether there are such rows.
    join_type = "left" if _has_unique_index(source, source, source_columns[:key_width]) else "full"
    source_rows = f"{_subquery(source, source_columns)} s"
    target_rows = f"{_subquery(target, target_columns)} t"
    same_key = " and ".join(f"s.c{n} = t.c{n}" for n in range(key_width))
    differs = "".join(f" or s.c{n} is distinct from t.c{n}" for n in range(key_width, len(pairs)))
    source_values = [(f"s.c{n}", column) for n, column in enumerate(source_columns)]
    target_values = [(f"t.c{n}", column) for n, column in enumerate(target_columns)]
    join = f"{source_rows} {join_type} join {target_rows} on {same_key}"
    # In this table, c0 is NULL if the source lacks the row, and c1 is NULL if the target lacks it.
    # The source's columns come next, and then the target's.
    table = source.fetch(
        [("s.here", _PRESENCE_COLUMN), ("t.here", _PRESENCE_COLUMN), *source_values, *target_values],
        [f"from {join} where s.here is null or t.here is null{differs}"],
    )
    fetched_sources, fetched_targets = source.scratch.row(f"select count(c0), count(c1) from {table}")
    source_total, target_total = source.query(
        f"select (select count(*) {source.from_clause}), (select count(*) {target.from_clause})"
    )[0]
    # Each source row that was not fetched has an identical row in the target.
    equal = int(str(source_total)) - fetched_sources
    unfetched_targets = int(str(target_total)) - fetched_targets
    if unfetched_targets < equal:  # Two rows of the source have matched one row of the target.
        return None

    def rows_of(side: int) -> str:
        """Return a query for one side's fetched rows. `side` is 0 for the source and 1 for the target."""
        columns = ", ".join(f"x.c{2 + side * len(pairs) + n} as c{n}" for n in range(len(pairs)))
        return f"select {columns}, null::bigint as rowid from {table} x where x.c{side}"

    unmatched = ""
    if unfetched_targets > equal:  # The left join has missed rows that only the target has.
        only_in_target = f"from {target_rows} where not exists (select from {source_rows} where {same_key})"
        unmatched = f" union all select *, null from {source.fetch(target_values, [only_in_target])}"
    return RowsToMatch(f"({rows_of(0)})", f"({rows_of(1)}{unmatched})", equal)


def _is_compared_alike(source: TableColumn, target: TableColumn) -> bool:
    """Return whether the server and the scratch database always agree on which values are equal."""
    if source.kind is not target.kind or source.kind is ColumnKind.JSON:
        return False
    return (
        source.kind in (ColumnKind.EXACT, ColumnKind.NUMERAL, ColumnKind.TEXT) or source.type == target.type
    )


def _has_unique_index(query_runner: ServerSide, side: ServerSide, key: Sequence[TableColumn]) -> bool:
    """Return whether an index guarantees that the key is unique in the table of `side`.

    The index must be unique, valid and not partial, and use only the key's columns. An index does not cover
    tables that inherit from its table, unless they are partitions.
    """
    names = ", ".join(literal_of(column.name) for column in key)
    indexes = f"""select 1 from pg_index join pg_class on oid = indrelid
        where indrelid = {literal_of(side.table)}::regclass and indisunique and indisvalid
        and indpred is null and (relkind = 'p' or not relhassubclass) and indkey::int2[] <@ array(
            select attnum from pg_attribute where attrelid = indrelid and attname in ({names}))"""
    return bool(query_runner.query(indexes))


def _has_duplicate_key(query_runner: ServerSide, side: ServerSide, key: Sequence[TableColumn]) -> bool:
    keys = ", ".join(_comparable_sql(side, column) for column in key)
    duplicates_query = (
        f"select count(*) from (select 1 {side.from_clause} group by {keys} having count(*) > 1) shared"
    )
    return query_runner.query(duplicates_query)[0][0] != 0


def _subquery(side: ServerSide, columns: Sequence[TableColumn]) -> str:
    """Return a subquery for the side's rows. After an outer join, `here` is NULL for a missing row."""
    values = ", ".join(f"{_comparable_sql(side, column)} as c{n}" for n, column in enumerate(columns))
    return f"(select true as here, {values} {side.from_clause})"


def _comparable_sql(side: ServerSide, column: TableColumn) -> str:
    """Return SQL for a column. Text loses its collation and padding, and money becomes a number."""
    casts = {ColumnKind.TEXT: '::text collate "C"', ColumnKind.NUMERAL: "::numeric"}
    return side.name_of(column) + casts.get(column.kind, "")
