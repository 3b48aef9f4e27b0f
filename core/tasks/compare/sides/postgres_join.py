"""Joins two tables on one PostgreSQL server.

The server only sifts: whatever it does not pair off as identical is judged on the workbench, as are all
rows with a NULL in the key. So no leniency, collation or text form of the server's decides anything.
"""

from collections.abc import Sequence

from dawnline.core.tasks.compare.columns import Column, Kind
from dawnline.core.tasks.compare.sides.postgres_types import literal_of
from dawnline.core.tasks.compare.sides.server import ServerSide
from dawnline.core.tasks.compare.sides.side import Narrowed

_MARK = Column.carried_as("", "BOOLEAN")


def sift(
    source: ServerSide, target: ServerSide, key: int, pairs: Sequence[tuple[Column, Column]]
) -> Narrowed | None:
    """All runs in the source's snapshot. None if a type or a shared key could make the answer another."""
    if not all(_is_compared_alike(*pair) for pair in pairs):
        return None
    mine, theirs = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    # The planner expects most rows to differ, and so would find a parallel plan too dear.
    source.texts("select set_config('jit', 'off', true), set_config('parallel_tuple_cost', '0', true)")
    if not _has_unique_index(source, target, theirs[:key]):
        source.texts("select set_config('work_mem', '128MB', true)")
        if _has_shared_key(source, target, theirs[:key]):
            return None
    source.workbench.progress.begin("joining the two sides on their server")
    # The server runs a left join in parallel. With unique keys, counts tell whether it has left rows out.
    outer = "left" if _has_unique_index(source, source, mine[:key]) else "full"
    s, t = f"{_rows(source, mine)} s", f"{_rows(target, theirs)} t"
    same_key = " and ".join(f"s.c{n} = t.c{n}" for n in range(key))
    differs = "".join(f" or s.c{n} is distinct from t.c{n}" for n in range(key, len(pairs)))
    values = [[(f"{side}.c{n}", c) for n, c in enumerate(its)] for side, its in (("s", mine), ("t", theirs))]
    table = source.fetch(
        [("s.here", _MARK), ("t.here", _MARK), *values[0], *values[1]],
        [f"from {s} {outer} join {t} on {same_key} where s.here is null or t.here is null{differs}"],
    )
    sent = source.workbench.row(f"select count(c0), count(c1) from {table}")
    (totals,) = source.texts(f"select (select count(*) {source.rows}), (select count(*) {target.rows})")
    equal, targets_left = (int(str(total)) - part for total, part in zip(totals, sent, strict=True))
    if targets_left < equal:  # two rows of the source have met one of the target
        return None

    def sifted(side: int) -> str:
        columns = ", ".join(f"x.c{2 + side * len(pairs) + n} as c{n}" for n in range(len(pairs)))
        return f"select {columns} from {table} x where x.c{side}"

    unmet = ""
    if targets_left > equal:
        rest = source.fetch(values[1], [f"from {t} where not exists (select from {s} where {same_key})"])
        unmet = f" union all from {rest}"
    return Narrowed(f"({sifted(0)})", f"({sifted(1)}{unmet})", equal)


def _is_compared_alike(source: Column, target: Column) -> bool:
    """Whether two values are equal to the server just when they are so to the workbench."""
    if source.kind is not target.kind or source.kind is Kind.JSON:
        return False
    return source.kind in (Kind.EXACT, Kind.NUMERAL, Kind.TEXT) or source.type == target.type


def _has_unique_index(asked: ServerSide, side: ServerSide, key: Sequence[Column]) -> bool:
    names = ", ".join(literal_of(column.name) for column in key)
    indexes = f"""select 1 from pg_index join pg_class on oid = indrelid
        where indrelid = {literal_of(side.table)}::regclass and indisunique and indisvalid
        and indpred is null and (relkind = 'p' or not relhassubclass) and indkey::int2[] <@ array(
            select attnum from pg_attribute where attrelid = indrelid and attname in ({names}))"""
    return bool(asked.texts(indexes))


def _has_shared_key(asked: ServerSide, side: ServerSide, key: Sequence[Column]) -> bool:
    keys = ", ".join(_plain(side, column) for column in key)
    shared = f"select count(*) from (select 1 {side.rows} group by {keys} having count(*) > 1) shared"
    return asked.texts(shared)[0][0] != 0


def _rows(side: ServerSide, columns: Sequence[Column]) -> str:
    values = ", ".join(f"{_plain(side, column)} as c{n}" for n, column in enumerate(columns))
    return f"(select true as here, {values} {side.rows})"


def _plain(side: ServerSide, column: Column) -> str:
    """Text without its collation or a CHAR's padding, and money as a number."""
    casts = {Kind.TEXT: '::text collate "C"', Kind.NUMERAL: "::numeric"}
    return side.name_of(column) + casts.get(column.kind, "")
