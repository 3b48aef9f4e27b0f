"""Paimon tables, read as Arrow into the workbench. All of a side's reads see one snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars
import pyarrow
from pypaimon.read.reader.iface.record_batch_reader import RecordBatchReader
from pypaimon.schema.data_types import PyarrowFieldParser

from dawnline.core.connections.duckdb import SYNTAX
from dawnline.core.connections.paimon import Catalog
from dawnline.core.errors import DawnlineError
from dawnline.core.tasks.compare.columns import Column, CompareError, Kind, quoted
from dawnline.core.tasks.compare.sides.batches import gathered
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.paimon_pruning import Condition, needs_of
from dawnline.core.tasks.compare.sides.server import one_query
from dawnline.core.tasks.compare.sides.side import Answer, Origin
from dawnline.core.tasks.compare.workbench import Workbench

_REQUEST_SECONDS = 120


class PaimonSide(LocalSide):
    """Before each query, it copies the columns and partitions that the query can touch."""

    def __init__(self, origin: Origin, workbench: Workbench) -> None:
        super().__init__(origin, workbench)
        self._catalog: Catalog | None = None
        self._table: Any = None
        self._has_snapshot = False
        self._copies: list[tuple[str, set[str], tuple[Condition, ...]]] = []
        self._copy = ""

    def open(self) -> None:
        if not self.origin.table:
            raise CompareError("a Paimon side needs a 'table', which its SQL calls data")
        with _explained():
            self._catalog = Catalog(self.origin.settings, self.origin.root, _REQUEST_SECONDS)
            self._table = self._catalog.table(self.origin.table)
            if snapshot := self._table.snapshot_manager().get_latest_snapshot():
                self._table = self._table.copy_without_time_travel({"scan.snapshot-id": str(snapshot.id)})
                self._has_snapshot = True
            self.columns = [self._column_of(field) for field in self._table.fields]
        # The other side may be a table of the same name.
        self.workbench.run(
            f"attach ':memory:' as paimon_{self.role}; use paimon_{self.role}", self.connection
        )

    def relation(self) -> str:
        return f"{self._copy} as {quoted(self._table.identifier.get_table_name())}"

    def count(self) -> int:
        self._prepare(f"select 1 from data {self.origin.filter}")
        return super().count()

    def load(self, columns: Sequence[Column]) -> str:
        self._prepare(f"select {', '.join(quoted(c.name) for c in columns)} from data {self.origin.filter}")
        return super().load(columns)

    def ask(self, sql: str) -> Answer:
        self._prepare(one_query(sql, SYNTAX))
        return super().ask(sql)

    def close(self) -> None:
        if self._catalog:
            self._catalog.close()

    def _column_of(self, field: Any) -> Column:
        declared = str(field.type).removesuffix(" NOT NULL")
        if "VARIANT" in declared or "MULTISET" in declared:
            return Column(field.name, declared, Kind.UNREADABLE, "VARCHAR")
        shape = pyarrow.table({"c0": pyarrow.nulls(0, PyarrowFieldParser.from_paimon_type(field.type))})
        return Column.carried_as(field.name, str(self.connection.from_arrow(shape).types[0]), declared)

    def _prepare(self, query: str) -> None:
        readable = [column for column in self.columns if column.kind is not Kind.UNREADABLE]
        columns, conditions = needs_of(query, readable, self._table.partition_keys)
        names = {column.name for column in columns}
        enough = (copy for copy, has, met in self._copies if names <= has and set(met) <= set(conditions))
        self._copy = next(enough, "")
        if not self._copy:
            self._copy = self._new_copy(columns, conditions)
            self._copies.append((self._copy, names, conditions))
        database, name = self._table.identifier.get_database_name(), self._table.identifier.get_table_name()
        self.expose([name], [f"paimon_{self.role}", database, name])

    def _new_copy(self, columns: Sequence[Column], conditions: Sequence[Condition]) -> str:
        copy = self.workbench.new_name()
        self.workbench.run(
            f"create table {copy} ({', '.join(f'{quoted(c.name)} {c.type}' for c in columns)})"
        )
        values = [
            f"rtrim(c{n}, ' ')" if c.declared.startswith("CHAR") else f"c{n}" for n, c in enumerate(columns)
        ]
        if self._has_snapshot:
            self.workbench.add_arrow(copy, self._batches(columns, conditions), self.role, values)
            pyarrow.default_memory_pool().release_unused()  # the join that follows needs it
        return copy

    def _batches(self, columns: Sequence[Column], conditions: Sequence[Condition]) -> Iterator[Any]:
        with _explained():
            builder = self._table.new_read_builder().with_read_type(
                [self._table.field_dict[c.name] for c in columns]
            )
            if conditions:
                maker = self._table.new_read_builder().new_predicate_builder()
                tests = [getattr(maker, each.method)(each.key, each.value) for each in conditions]
                builder.with_partition_filter(maker.and_predicates(tests))
            reader = builder.new_read().to_arrow_batch_reader(builder.new_scan().plan().splits())
            yield from gathered(reader, self.workbench.progress)


def _counted(type: Any) -> Any:
    """The same type, with a whole number in place of each timestamp in nanoseconds."""
    if isinstance(type, polars.Struct):
        return polars.Struct({field.name: _counted(field.dtype) for field in type.fields})
    if isinstance(type, polars.List):
        return polars.List(_counted(type.inner))
    return polars.Int64 if isinstance(type, polars.Datetime) and type.time_unit == "ns" else type


def _exact_rows(frame: polars.DataFrame) -> Iterator[tuple[Any, ...]]:
    counted = polars.Schema({name: _counted(type) for name, type in frame.schema.items()})
    return (frame if counted == frame.schema else frame.cast(counted)).iter_rows()


# The library merges a key's versions as Python values, whose datetimes would drop the nanoseconds.
RecordBatchReader._iter_df_rows = staticmethod(_exact_rows)


@contextmanager
def _explained() -> Iterator[None]:
    """The library lets through whatever its readers of files and manifests raise."""
    try:
        yield
    except (Exception, polars.exceptions.PanicException) as error:
        if isinstance(error, DawnlineError):
            raise CompareError(str(error)) from error
        raise CompareError(f"cannot read the table: {type(error).__name__}: {error}") from error


SIDE = PaimonSide
