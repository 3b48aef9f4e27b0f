"""Reads a Paimon table as a side of a comparison."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars
import pyarrow
from pypaimon.read.reader.iface.record_batch_reader import RecordBatchReader
from pypaimon.schema.data_types import PyarrowFieldParser

from dawnline.core.common.errors import DawnlineError
from dawnline.core.connectors.paimon.compare_pruning import Condition, columns_and_partitions
from dawnline.core.connectors.paimon.connector import CONNECTOR
from dawnline.core.connectors.paimon.prober import PaimonCatalog
from dawnline.core.connectors.shared.private_names import require_private_names
from dawnline.core.tasks.compare.columns import ColumnKind, CompareError, TableColumn, quoted
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.batches import join_batches
from dawnline.core.tasks.compare.sides.local import LocalSide
from dawnline.core.tasks.compare.sides.side import Origin, QueryAnswer

_REQUEST_SECONDS = 120


class _PartialCopy(NamedTuple):
    """Describes a scratch table that holds some columns and partitions of the Paimon table."""

    table: str
    column_names: set[str]
    conditions: set[Condition]  # the conditions that chose its partitions


class PaimonSide(LocalSide):
    """A Paimon table, which is read as Arrow. All its reads see one snapshot.

    Before each query, it copies the columns and partitions that the query needs to the scratch database.
    """

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._catalog: PaimonCatalog | None = None
        self._table: Any = None
        self._has_snapshot = False
        self._copies: list[_PartialCopy] = []
        self._current_copy = ""

    def open(self) -> None:
        if not self.origin.table:
            raise CompareError("a Paimon side needs a 'table', which its SQL calls data")
        with _as_compare_errors():
            settings = CONNECTOR.parse_settings(self.origin.settings)
            self._catalog = PaimonCatalog(settings, self.origin.root, _REQUEST_SECONDS)
            self._table = self._catalog.table(self.origin.table)
            snapshot = self._table.snapshot_manager().get_latest_snapshot()
            if snapshot:
                self._table = self._table.copy_without_time_travel({"scan.snapshot-id": str(snapshot.id)})
                self._has_snapshot = True
            self.columns = [self._column_of(field) for field in self._table.fields]
        # Each side gets its own database for its views, because both tables may have the same name.
        self.scratch.run(f"attach ':memory:' as paimon_{self.role}; use paimon_{self.role}", self.connection)

    def relation(self) -> str:
        return f"{self._current_copy} as {quoted(self._table.identifier.get_table_name())}"

    def count(self) -> int:
        self._prepare(f"select 1 from data {self.origin.filter}")
        return super().count()

    def row_position(self) -> str | None:
        return "rowid"

    def load(self, columns: Sequence[TableColumn]) -> str:
        self._prepare(f"select {', '.join(quoted(c.name) for c in columns)} from data {self.origin.filter}")
        return super().load(columns)

    def query_value(self, sql: str) -> QueryAnswer:
        self._prepare(self.one_query(sql))
        return super().query_value(sql)

    def close(self) -> None:
        if self._catalog:
            self._catalog.close()

    def _column_of(self, field: Any) -> TableColumn:
        declared = str(field.type).removesuffix(" NOT NULL")
        if "VARIANT" in declared or "MULTISET" in declared:
            return TableColumn(field.name, declared, ColumnKind.UNREADABLE, "VARCHAR")
        # DuckDB tells which of its types it would use for an empty Arrow column of this type.
        empty_table = pyarrow.table({"c0": pyarrow.nulls(0, PyarrowFieldParser.from_paimon_type(field.type))})
        duckdb_type = str(self.connection.from_arrow(empty_table).types[0])
        return TableColumn.of_type(field.name, duckdb_type, declared)

    def _prepare(self, query: str) -> None:
        """Copy the data that the query needs, unless an earlier copy has that data.

        Then create views, so that the query finds the copy under the Paimon table's name.
        """
        readable = [column for column in self.columns if column.kind is not ColumnKind.UNREADABLE]
        columns, conditions = columns_and_partitions(query, readable, self._table.partition_keys)
        names = {column.name for column in columns}
        usable_copies = (
            copy.table
            for copy in self._copies
            if names <= copy.column_names and copy.conditions <= set(conditions)
        )
        self._current_copy = next(usable_copies, "")
        if not self._current_copy:
            self._current_copy = self._new_copy(columns, conditions)
            self._copies.append(_PartialCopy(self._current_copy, names, set(conditions)))
        database = self._table.identifier.get_database_name()
        name = self._table.identifier.get_table_name()
        self.expose([name], [f"paimon_{self.role}", database, name])

    def _new_copy(self, columns: Sequence[TableColumn], conditions: Sequence[Condition]) -> str:
        """Copy these columns and partitions to a new scratch table, and return that table's name."""
        copy = self.scratch.new_name()
        definitions = ", ".join(f"{quoted(column.name)} {column.type}" for column in columns)
        self.scratch.run(f"create table {copy} ({definitions})")
        # The padding of a CHAR value is removed.
        values = [
            f"rtrim(c{n}, ' ')" if c.declared.startswith("CHAR") else f"c{n}" for n, c in enumerate(columns)
        ]
        if self._has_snapshot:  # A table with no snapshot has no rows.
            self.scratch.add_arrow(copy, self._batches(columns, conditions), self.role, values)
            pyarrow.default_memory_pool().release_unused()  # The join that follows needs the memory.
        return copy

    def _batches(self, columns: Sequence[TableColumn], conditions: Sequence[Condition]) -> Iterator[Any]:
        with _as_compare_errors():
            builder = self._table.new_read_builder().with_read_type(
                [self._table.field_dict[c.name] for c in columns]
            )
            if conditions:
                predicate_builder = self._table.new_read_builder().new_predicate_builder()
                predicates = [
                    getattr(predicate_builder, each.method)(each.key, each.value) for each in conditions
                ]
                builder.with_partition_filter(predicate_builder.and_predicates(predicates))
            reader = builder.new_read().to_arrow_batch_reader(builder.new_scan().plan().splits())
            yield from join_batches(reader, self.scratch.progress)


def _with_integer_times(type: Any) -> Any:
    """Return the same type, with an integer in place of each timestamp in nanoseconds."""
    if isinstance(type, polars.Struct):
        return polars.Struct({field.name: _with_integer_times(field.dtype) for field in type.fields})
    if isinstance(type, polars.List):
        return polars.List(_with_integer_times(type.inner))
    return polars.Int64 if isinstance(type, polars.Datetime) and type.time_unit == "ns" else type


def _exact_rows(frame: polars.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Return the frame's rows as tuples, with nanosecond timestamps as integers."""
    schema = polars.Schema({name: _with_integer_times(type) for name, type in frame.schema.items()})
    return (frame if schema == frame.schema else frame.cast(schema)).iter_rows()


# pypaimon turns rows into Python values to merge the versions of a primary key. Python's datetime has no
# nanoseconds, so we replace the private method that converts the rows.
require_private_names("pypaimon", RecordBatchReader, "_iter_df_rows")
RecordBatchReader._iter_df_rows = staticmethod(_exact_rows)


@contextmanager
def _as_compare_errors() -> Iterator[None]:
    """Turn every error into a CompareError. pypaimon does not wrap the errors of its file readers."""
    try:
        yield
    except (Exception, polars.exceptions.PanicException) as error:
        if isinstance(error, DawnlineError):
            raise CompareError(str(error)) from error
        raise CompareError(f"cannot read the table: {type(error).__name__}: {error}") from error


SIDE = PaimonSide
