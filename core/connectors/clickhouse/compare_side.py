"""Reads a ClickHouse table for a comparison, and stores a comparison's differing rows."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from dawnline.core.connectors.clickhouse.compare_types import AS_BYTES, STRINGS, rule_for_type
from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide
from dawnline.core.connectors.shared.warehouses.type_rules import TypeRule
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.result_sql import RESULT_COLUMNS, ResultTableSql
from dawnline.core.tasks.compare.scratch_database import ScratchDatabase
from dawnline.core.tasks.compare.sides.side import AggregateFunction, Origin


class MergeTreeResultSql(ResultTableSql):
    """Replaces an instance's rows without a transaction."""

    def before(self) -> list[str]:
        columns = ", ".join(f"{name} Nullable(String)" for name in RESULT_COLUMNS)
        engine = "engine = MergeTree order by instance"
        return [
            f"create table if not exists {self.table} (instance String, {columns}) {engine}",
            f"alter table {self.table} delete where instance = {self.instance}",
        ]

    def insert(self, rows: list[str]) -> str:
        """Turn off deduplication, which would drop a rerun's rows if they equal those that were deleted."""
        return super().insert(rows).replace(") values (", ") settings insert_deduplicate = 0 values (", 1)

    def after(self) -> list[str]:
        return []


class ClickHouseSide(WarehouseSide):
    """A table in ClickHouse."""

    result_table_sql: ClassVar[type[ResultTableSql]] = MergeTreeResultSql
    bigint_type = "Int64"
    double_type = "Float64"
    double = "toFloat64(toNullable({}))"
    is_nan = "isNaN({})"
    sum_digits = 76

    def __init__(self, origin: Origin, scratch: ScratchDatabase) -> None:
        super().__init__(origin, scratch)
        self._holds_bytes: dict[str, bool] = {}  # by the name of a string column

    def rule_for(self, declared: str) -> TypeRule:
        return rule_for_type(declared)

    def set_other_columns(self, others: Mapping[str, TableColumn]) -> None:
        self._holds_bytes |= {name: True for name, other in others.items() if other.kind is ColumnKind.BINARY}

    def with_actual_types(self, columns: Sequence[TableColumn]) -> list[TableColumn]:
        """A String may hold any bytes. It is text only if all its values are valid UTF-8."""
        strings = {column for column in columns if re.fullmatch(STRINGS, column.declared)}
        if unknown := [column for column in strings if column.name not in self._holds_bytes]:
            counts = ", ".join(f"countIf(not isValidUTF8({self.name_of(column)}))" for column in unknown)
            (row,) = self.query(f"select {counts} {self.from_clause}")
            self._holds_bytes |= {
                column.name: bool(count) for column, count in zip(unknown, row, strict=True)
            }
        return [
            self.column_of(column.name, column.declared + AS_BYTES)
            if column in strings and self._holds_bytes[column.name]
            else column
            for column in columns
        ]

    def exact_sum(self, name: str, column: TableColumn) -> str | None:
        """Add in 256 bits, because a sum in the column's own type overflows with no error."""
        if column.kind is ColumnKind.NUMERAL:
            return None
        return f"toString(sum(toDecimal256({name}, {column.digits[1]})))"

    def aggregate(self, function: AggregateFunction, column: TableColumn) -> tuple[str, TableColumn]:
        sql, result = super().aggregate(function, column)
        if function == "count":
            return sql, result
        # An aggregate of no rows would be the type's default value, such as 0.
        return f"if(count({self.name_of(column)}) = 0, null, {sql})", result

    def select_from_query(self, query: str, column_name: str) -> tuple[str, str]:
        return "v", f"from (select tuple(*).1 as v from (\n{query}\n))"
