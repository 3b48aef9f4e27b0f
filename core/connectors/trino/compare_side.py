"""Reads a Trino table as a side of a comparison."""

from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide
from dawnline.core.connectors.shared.warehouses.type_rules import TypeRule
from dawnline.core.connectors.trino import compare_types
from dawnline.core.tasks.compare.result_sql import ResultTableSql


class TrinoResultSql(ResultTableSql):
    """Writes without a transaction, because most catalogs refuse to write in one."""

    text_type = "varchar"

    def before(self) -> list[str]:
        create_table, *_ = super().before()
        return [create_table]

    def conditional_delete(self) -> tuple[str, str]:
        rows = f"from {self.table} where instance = {self.instance}"
        return f"select 1 {rows} limit 1", f"delete {rows}"

    def after(self) -> list[str]:
        return []


class TrinoSide(WarehouseSide):
    """A table in any catalog of Trino."""

    result_table_sql = TrinoResultSql
    is_nan = "is_nan({})"

    def rule_for(self, declared: str) -> TypeRule:
        return compare_types.rule_for(declared)
