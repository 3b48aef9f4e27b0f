"""Reads a BigQuery table as a side of a comparison."""

from dawnline.core.connectors.bigquery import compare_types
from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide
from dawnline.core.connectors.shared.warehouses.type_rules import TypeRule
from dawnline.core.tasks.compare.columns import ColumnKind, TableColumn
from dawnline.core.tasks.compare.result_sql import ResultTableSql
from dawnline.core.tasks.compare.sides.side import AggregateFunction


class BigQueryResultSql(ResultTableSql):
    """Writes without a transaction, because BigQuery aborts one if another changes the same table."""

    text_type = "string"

    def before(self) -> list[str]:
        create_table, _, delete = super().before()
        return [create_table, delete]

    def after(self) -> list[str]:
        return []


class BigQuerySide(WarehouseSide):
    """A table or a view in BigQuery."""

    result_table_sql = BigQueryResultSql
    bigint_type = "INT64"
    double_type = "FLOAT64"
    double = "cast({} as float64)"
    is_nan = "is_nan({})"

    def rule_for(self, declared: str) -> TypeRule:
        return compare_types.rule_for(declared)

    def name_of(self, column: TableColumn) -> str:
        """Qualify a column that has its table's name. Alone, that name means the whole row."""
        name = super().name_of(column)
        return f"{name}.{name}" if self.table.lower().endswith(f".{name.lower()}") else name

    def exact_sum(self, name: str, column: TableColumn) -> str:
        return f"cast(sum(cast({name} as bignumeric)) as string)"

    def can_aggregate(self, function: AggregateFunction, column: TableColumn) -> bool:
        """An overflow is an error in BigQuery, so no scan is needed to rule it out."""
        is_exact = column.kind in (ColumnKind.EXACT, ColumnKind.NUMERAL)
        return (function == "sum" and is_exact) or super().can_aggregate(function, column)

    def aggregate(self, function: AggregateFunction, column: TableColumn) -> tuple[str, TableColumn]:
        if function in ("min", "max") and column.declared == "STRING":  # The column may have a collation.
            return f"cast({function}(cast({self.name_of(column)} as bytes)) as string)", column
        return super().aggregate(function, column)

    def select_from_query(self, query: str, column_name: str) -> tuple[str, str]:
        """Name the column through a union, because the query's own column may have no name."""
        return "v", f"from (select null as v from unnest([1]) where false union all (\n{query}\n))"
