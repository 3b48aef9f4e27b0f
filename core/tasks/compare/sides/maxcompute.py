"""Tables in MaxCompute. Each query is an instance there, whose result comes through the tunnel."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow

from dawnline.core.connections.database import DatabaseError, Result
from dawnline.core.connections.maxcompute import REQUEST_SECONDS, SYNTAX, find_table, writes
from dawnline.core.connections.maxcompute_session import (
    FAILURES,
    QUERY,
    SETTING,
    MaxComputeSession,
    open_client,
    told,
)
from dawnline.core.connections.probes import ProbeError
from dawnline.core.connections.statements import split
from dawnline.core.connections.table_names import name_parts
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, quoted
from dawnline.core.tasks.compare.sides import maxcompute_types as types
from dawnline.core.tasks.compare.sides.batches import gathered
from dawnline.core.tasks.compare.sides.maxcompute_tunnel import Download
from dawnline.core.tasks.compare.sides.server import SHARDS, ServerSide
from dawnline.core.tasks.compare.sides.side import Answer, Function, Origin, check_one_value
from dawnline.core.tasks.compare.workbench import Workbench

_LIMB = 10**7  # a BIGINT holds the sum of 900 billion of these
_SURE_PLACES = 18  # MaxCompute cuts results to this many
_SURE_DIGITS = 20  # which leaves this many of its 38 before the point
_WIDENING = 10  # the digits that a sum has beyond its column's

Value = tuple[str, Column]


class MaxComputeSide(ServerSide):
    quote = "`"

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._client: Any = None
        self._session: MaxComputeSession | None = None
        self._settled: dict[Column, Column] = {}

    def open(self) -> None:
        with _explained():
            self._client = open_client(self.origin.settings, REQUEST_SECONDS)
            if self.origin.table:
                if (table := find_table(self._client, self.origin.table)) is None:
                    raise CompareError(f"the table {self.origin.table} does not exist")
                self.table = quoted(*name_parts(self.origin.table), quote=self.quote)
                self.columns = [types.column_of(each.name, each.type) for each in table.table_schema.columns]

    def texts(self, sql: str) -> Sequence[Sequence[object]]:
        return self._run(sql)[0].rows

    def count(self) -> int:
        table = self.one_row([("count(*)", Column.carried_as("", "BIGINT"))])
        return int(self.workbench.row(f"from {table}")[0])

    def settled(self, columns: Sequence[Column]) -> list[Column]:
        """Nanoseconds do not reach the year 9999, which often stands for "no end"."""
        if new := [c for c in dict.fromkeys(columns) if c.type.endswith("_NS") and c not in self._settled]:
            ends = ", ".join(f"min({name}), max({name})" for name in map(self.name_of, new))
            (batch,) = self._download(f"select {ends} {self.rows}", limited=True).batches(1)
            for n, column in enumerate(new):
                seconds = [batch[2 * n + end].flatten()[0][0].as_py() or 0 for end in (0, 1)]
                fits = max(map(abs, seconds)) < 2**63 // 10**9
                self._settled[column] = column if fits else types.in_microseconds(column)
        return [self._settled.get(column, column) for column in columns]

    def load(self, columns: Sequence[Column]) -> str:
        """One instance, whatever the shard key: each more would read the table, and be billed, again."""
        return self.fetch([(self.name_of(column), column) for column in columns], [self.rows])

    def fetch(self, values: Sequence[Value], clauses: Sequence[str], *, limited: bool = False) -> str:
        columns = [column for _, column in values]
        select = ", ".join(f"{types.sent(*value)} as c{n}" for n, value in enumerate(values))
        (clause,) = clauses
        download = self._download(f"select {select} {clause}", limited=limited)
        return self._table_of(download.batches(SHARDS if self.origin.shard_key else 1), columns)

    def summarizes(self, function: Function, column: Column) -> bool:
        is_cut = function == "sum" and _digits(column)[1] > _SURE_PLACES
        return super().summarizes(function, column) and not is_cut

    def summary(self, wanted: Sequence[tuple[Function, Column]]) -> tuple[str, list[Column]]:
        """Each comes with its proof. One that is not proved is worked out again from the column's rows."""
        plans = [self._plan(function, column) for function, column in wanted]
        values = list(dict.fromkeys(value for parts, *_ in plans for value in parts))
        table = self.one_row(values)
        found = []
        for (function, column), (parts, answer, proof) in zip(wanted, plans, strict=True):
            cells = [f"c{values.index(part)}" for part in parts]
            if self.workbench.row(f"select {proof.format(*cells)} from {table}")[0] is not False:
                found.append(answer.format(*cells))
            elif column.kind is Kind.NUMERAL:
                raise CompareError(f"the sum of {column.name} may be too large to be exact: compare its rows")
            else:
                found.append(f"(select {function}(x.c0) from {self.load([column])} x)")
        kinds = [self.aggregate(function, column)[1] for function, column in wanted]
        select = ", ".join(
            f"({sql})::{c.type} as c{n}" for n, (sql, c) in enumerate(zip(found, kinds, strict=True))
        )
        return f"(select {select} from {table})", kinds

    def one_row(self, values: Sequence[Value]) -> str:
        table = self.fetch(values, [self.rows], limited=True)
        check_one_value(1, self.workbench.row(f"select count(*) from {table}")[0])
        return table

    def ask(self, sql: str) -> Answer:
        statements = [each.text for each in split(sql, SYNTAX)]
        queries = [each for each in statements if not SETTING.fullmatch(each)]
        if len(queries) != 1 or not QUERY.match(queries[0]) or writes(queries[0]):
            raise CompareError("a metric is one query that only reads, after any SET statements")
        result, instance = self._run(*filter(SETTING.fullmatch, statements), queries[0])
        download = Download(self._client, instance, self.workbench.progress, limited=True)
        check_one_value(len(download.types), download.rows)
        column = types.column_of("", download.types[0])
        if column.kind in (Kind.NESTED, Kind.UNREADABLE):
            raise CompareError(f"the query must give one value, but gives a {column.declared}")
        if types.is_sent_as_text(column):
            check_one_value(1, len(result.rows))
            batch = pyarrow.record_batch([pyarrow.array(result.rows[0], "string")], ["c0"])
        else:
            (batch,) = download.batches(1)
            if column.type.endswith("_NS") and not (batch[0].flatten()[1][0].as_py() or 0) % 1000:
                column = types.in_microseconds(column)
        table = self._table_of([batch], [column])
        return Answer(column, self.workbench.row(f"select c0::varchar from {table}")[0])

    def interrupt(self) -> None:
        if session := self._session:
            try:
                session.interrupt()
            except DatabaseError as error:
                self.warnings[:] = [str(error)]
                session.abandon()

    def close(self) -> None:
        if self._client:
            self._client.rest.session.close()

    def _plan(self, function: Function, column: Column) -> tuple[list[Value], str, str]:
        """What to ask for, then the workbench's SQL over that for the answer, and for whether it is sure."""
        name, size = self.name_of(column), self.aggregate("size", column)
        if function == "sum" and column.is_integer:  # in three parts, as a BIGINT's own sum can wrap round
            whole = f"cast({name} as bigint)"
            middle, high = f"({whole} div {_LIMB})", f"({whole} div {_LIMB**2})"
            limbs = high, f"{middle} - {high} * {_LIMB}", f"{whole} - {middle} * {_LIMB}"
            parts = [(f"sum({limb})", Column.carried_as(column.name, "BIGINT")) for limb in limbs]
            return parts, f"({{0}}::hugeint * {_LIMB} + {{1}}) * {_LIMB} + {{2}}", "true"
        if function == "sum" and column.kind is not Kind.FLOATING:  # no partial sum is larger than the size
            digits = min(_digits(column)[0] + _WIDENING, _SURE_DIGITS)
            total = f"sum({name})", Column.numeral(column.name, "DECIMAL")
            return [total, size], "{0}", f"{{1}} < 0.99e{digits}"
        if (
            function in ("min", "max") and column.kind is Kind.FLOATING
        ):  # where a NaN sorts there is not known
            return [self.aggregate(function, column), size], "{0}", "not isnan({1})"
        return [self.aggregate(function, column)], "{0}", "true"

    def _table_of(self, batches: Iterable[Any], columns: Sequence[Column]) -> str:
        table, names = self.workbench.new_table(columns), [f"c{n}" for n in range(len(columns))]
        arrived = (
            pyarrow.record_batch(list(map(types.arrived, batch.columns, columns)), names) for batch in batches
        )
        with _explained():
            self.workbench.add_arrow(
                table,
                gathered(arrived, self.workbench.progress),
                self.role,
                list(map(types.read, names, columns)),
            )
        return table

    def _download(self, sql: str, *, limited: bool) -> Download:
        return Download(self._client, self._run(sql)[1], self.workbench.progress, limited=limited)

    def _run(self, *statements: str) -> tuple[Result, str]:
        """The first rows of the last one, as MaxCompute prints them, and its instance."""
        progress = self.workbench.progress
        self._session = session = MaxComputeSession(self._client, types.hints_for(self.columns))
        with _explained():
            for statement in statements:
                progress.go_on()
                result = session.run(
                    statement, 2, lambda news: progress.steps.append(f"the {self.role}: {news}")
                )
        return result, session.last_instance


def _digits(column: Column) -> tuple[int, int]:
    """A decimal's, before and after the point."""
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", column.declared)
    return (int(found[1]) - int(found[2]), int(found[2])) if found else (_SURE_DIGITS, 0)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (*FAILURES, DatabaseError, ProbeError, pyarrow.ArrowException, ValueError) as error:
        cause = told(error)
        hint = "; name its partitions in 'where'" * ("full scan" in cause)
        raise CompareError(cause + hint) from error


SIDE = MaxComputeSide
