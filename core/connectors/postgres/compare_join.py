"""Speeds up a comparison of two tables on the same PostgreSQL server, by joining them on that server.

The server only removes the pairs of rows that are identical. All other rows, and all rows with a NULL in the
key, are downloaded and compared in the scratch database. So the server's collations and text formats never
decide the result.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from dawnline.core.connectors.postgres.compare_types import literal_of
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.sides.server import ServerSide
from dawnline.core.tasks.compare.sides.side import RowsToMatch

if TYPE_CHECKING:
    from dawnline.core.connectors.postgres.compare_side import PostgresSide

_PRESENCE_COLUMN = TableColumn.of_type("", "BOOLEAN")
_NO_JIT = "select set_config('jit', 'off', true)"
_LEAST_KEYS_TO_HALVE = 100_000  # A smaller range of keys is not worth a second query.


class ServerJoin:
    """The join of two tables on their server. Every query runs in the source's snapshot.

    Its results are scratch tables in which c0 is NULL if the source lacks the row, and c1 is NULL if the
    target lacks it. The source's columns come next, and then the target's.
    """

    def __init__(
        self,
        source: "PostgresSide",
        target: "PostgresSide",
        key_width: int,
        pairs: Sequence[tuple[TableColumn, TableColumn]],
    ) -> None:
        """`pairs` holds the columns of the source and the target. The first `key_width` are the key."""
        self._source = source
        self._target = target
        self._key_width = key_width
        self._pairs = pairs
        self._source_columns = [column for column, _ in pairs]
        self._target_columns = [column for _, column in pairs]
        self._source_values = [(f"s.c{n}", column) for n, column in enumerate(self._source_columns)]
        self._target_values = [(f"t.c{n}", column) for n, column in enumerate(self._target_columns)]
        self._same_key = " and ".join(f"s.c{n} = t.c{n}" for n in range(key_width))

    def unequal_rows(self) -> RowsToMatch | None:
        """Return the rows that are not identical, or None if a type or a duplicate key prevents that."""
        if not all(_is_compared_alike(*pair) for pair in self._pairs):
            return None
        source = self._source
        source.query(_NO_JIT)
        target_key = self._target_columns[: self._key_width]
        is_target_indexed = _has_unique_index(source, self._target, target_key)
        if not is_target_indexed:
            # The search for duplicates groups all the rows, which needs more memory.
            source.query("select set_config('work_mem', '128MB', true)")
            if _has_duplicate_key(source, self._target, target_key):
                return None
        source.scratch.progress.begin("joining the two sides on their server")
        is_source_indexed = _has_unique_index(source, source, self._source_columns[: self._key_width])
        if is_source_indexed and is_target_indexed and self._is_read_in_key_order():
            return self._merge()
        # The server can run a left join in parallel, but that join misses rows that only the target has.
        # If the keys are unique, the row counts show whether there are such rows.
        return self._join_in_parallel("left" if is_source_indexed else "full")

    def _is_read_in_key_order(self) -> bool:
        """Return whether the server would walk both indexes side by side, which is its cheapest join."""
        plan = self._source.plan_of(f"select * {self._join_clause('full')}")
        return plan.startswith("Merge Full Join") and "Sort" not in plan

    def _merge(self) -> RowsToMatch:
        """Join two sides whose keys are unique.

        The server gives such a join only one core. So each side's connection joins half of the keys.
        """
        connections = [self._source]
        conditions = ["true"]
        middle = self._middle_key()
        if middle is not None and self._target.enter_snapshot_of(self._source):
            self._target.query(_NO_JIT)
            connections = [self._source, self._target]
            conditions = [f"c0 < {middle}", f"c0 >= {middle}"]

        def join_part(connection: ServerSide, condition: str) -> tuple[str, int]:
            table = self._fetch(connection, self._join_clause("full", condition))
            source_rows = _subquery(self._source, self._source_columns, condition)
            return table, int(str(connection.query(f"select count(*) from {source_rows} s")[0][0]))

        with ThreadPoolExecutor(len(connections)) as pool:
            tables, counts = zip(*pool.map(join_part, connections, conditions), strict=True)
        fetched = f"({' union all '.join(f'from {table}' for table in tables)})"
        (fetched_sources,) = self._source.scratch.row(f"select count(c0) from {fetched}")
        source_rows, target_rows = (f"({self._rows_of(side, fetched)})" for side in (0, 1))
        return RowsToMatch(source_rows, target_rows, sum(counts) - fetched_sources)

    def _middle_key(self) -> int | None:
        """Return a value that cuts the key's first column in two, if it is an integer that is never NULL."""
        ends = []
        for side, column in zip((self._source, self._target), self._pairs[0], strict=True):
            if not column.is_integer:
                return None
            name = side.name_of(column)
            has_null = f"exists (select {side.from_clause} and {name} is null)"
            ((low, high, is_null),) = self._source.query(
                f"select min({name}), max({name}), {has_null} {side.from_clause}"
            )
            if is_null or low is None:
                return None
            ends += [int(str(low)), int(str(high))]
        return (min(ends) + max(ends)) // 2 if max(ends) - min(ends) >= _LEAST_KEYS_TO_HALVE else None

    def _join_in_parallel(self, join_type: str) -> RowsToMatch | None:
        """Join the sides with the server's own workers. Return None if the source has a duplicate key."""
        source = self._source
        target = self._target
        # The planner expects most rows to differ, and so would find a parallel plan too costly.
        source.query("select set_config('parallel_tuple_cost', '0', true)")
        table = self._fetch(source, self._join_clause(join_type))
        fetched_sources, fetched_targets = source.scratch.row(f"select count(c0), count(c1) from {table}")
        source_total, target_total = source.query(
            f"select (select count(*) {source.from_clause}), (select count(*) {target.from_clause})"
        )[0]
        # Each source row that was not fetched has an identical row in the target.
        equal = int(str(source_total)) - fetched_sources
        unfetched_targets = int(str(target_total)) - fetched_targets
        if unfetched_targets < equal:  # Two rows of the source have matched one row of the target.
            return None
        unmatched = ""
        if unfetched_targets > equal:  # The left join has missed rows that only the target has.
            partner = f"select from {_subquery(source, self._source_columns)} s where {self._same_key}"
            only_in_target = f"from {_subquery(target, self._target_columns)} t where not exists ({partner})"
            unmatched = (
                f" union all select *, null from {source.fetch(self._target_values, [only_in_target])}"
            )
        return RowsToMatch(f"({self._rows_of(0, table)})", f"({self._rows_of(1, table)}{unmatched})", equal)

    def _join_clause(self, join_type: str, condition: str = "true") -> str:
        """Return the FROM and WHERE clauses for the rows that are not identical."""
        source = _subquery(self._source, self._source_columns, condition)
        target = _subquery(self._target, self._target_columns, condition)
        differs = [f"s.c{n} is distinct from t.c{n}" for n in range(self._key_width, len(self._pairs))]
        wanted = " or ".join(["s.here is null or t.here is null", *differs])
        return f"from {source} s {join_type} join {target} t on {self._same_key} where {wanted}"

    def _fetch(self, connection: ServerSide, join_clause: str) -> str:
        presence = [("s.here", _PRESENCE_COLUMN), ("t.here", _PRESENCE_COLUMN)]
        return connection.fetch([*presence, *self._source_values, *self._target_values], [join_clause])

    def _rows_of(self, side: int, fetched: str) -> str:
        """Return a query for one side's fetched rows. `side` is 0 for the source and 1 for the target."""
        width = len(self._pairs)
        columns = ", ".join(f"x.c{2 + side * width + n} as c{n}" for n in range(width))
        return f"select {columns}, null::bigint as rowid from {fetched} x where x.c{side}"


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


def _subquery(side: ServerSide, columns: Sequence[TableColumn], condition: str = "true") -> str:
    """Return a subquery for the side's rows. After an outer join, `here` is NULL for a missing row."""
    values = ", ".join(f"{_comparable_sql(side, column)} as c{n}" for n, column in enumerate(columns))
    return f"(select * from (select true as here, {values} {side.from_clause}) x where {condition})"


def _comparable_sql(side: ServerSide, column: TableColumn) -> str:
    """Return SQL for a column. Text loses its collation and padding, and money becomes a number."""
    casts = {ColumnKind.TEXT: '::text collate "C"', ColumnKind.NUMERAL: "::numeric"}
    return side.name_of(column) + casts.get(column.kind, "")
