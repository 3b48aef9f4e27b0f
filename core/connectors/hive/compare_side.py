"""Reads a table of Hive or Spark for a comparison."""

from dawnline.core.connectors.hive.compare_types import HIVE_RULES, spark_rule
from dawnline.core.connectors.hive.session import HiveSession
from dawnline.core.connectors.shared.partitioned_results import PartitionedResultSql
from dawnline.core.connectors.shared.warehouses.compare_side import WarehouseSide
from dawnline.core.connectors.shared.warehouses.type_rules import TypeRule, find_rule
from dawnline.core.tasks.compare.columns import TableColumn


class HiveSide(WarehouseSide):
    """A table on a `hive` connection. Hive and Spark give some type names different meanings."""

    result_table_sql = PartitionedResultSql
    is_nan = "cast({} as string) = 'NaN'"  # Hive has no isnan.

    @property
    def _is_spark(self) -> bool:
        assert isinstance(self.session, HiveSession)
        return self.session.is_spark

    def rule_for(self, declared: str) -> TypeRule:
        return spark_rule(declared) if self._is_spark else find_rule(HIVE_RULES, declared)

    def exact_sum(self, name: str, column: TableColumn) -> str | None:
        return f"cast(sum(cast({name} as decimal({self.sum_digits}, {column.digits[1]}))) as string)"

    def select_from_query(self, query: str, column_name: str) -> tuple[str, str]:
        if self._is_spark:
            return super().select_from_query(query, column_name)
        return f"q.{self.dialect.quote_name(column_name)}", f"from (\n{query}\n) q"
