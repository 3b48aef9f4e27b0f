"""Builds the SQL that stores a comparison's differing rows in a partitioned table."""

import hashlib
import re

from dawnline.core.tasks.compare.result_sql import RESULT_COLUMNS, ResultTableSql


class PartitionedResultSql(ResultTableSql):
    """Stores each instance's rows in their own partition, so that a rerun can drop them.

    MaxCompute, Hive and Spark have no transactions, and most of their tables do not allow DELETE.
    """

    def before(self) -> list[str]:
        columns = ", ".join(f"{name} string" for name in RESULT_COLUMNS)
        return [
            f"create table if not exists {self.table} ({columns}) partitioned by (instance string)",
            f"alter table {self.table} drop if exists {self._partition}",
        ]

    def insert(self, rows: list[str]) -> str:
        values = ", ".join(f"({row})" for row in rows)
        return f"insert into table {self.table} {self._partition} values {values}"

    def after(self) -> list[str]:
        return []

    @property
    def _partition(self) -> str:
        # Remove the quotes of the SQL literal, and replace characters that a partition's value may not have.
        value = re.sub(r"[^\w:@.-]", "_", self.instance[1:-1], flags=re.ASCII)
        if self.instance.endswith("]'"):  # Two items of a loop may differ only in the replaced characters.
            value = f"{value[:200]}{hashlib.sha256(self.instance.encode()).hexdigest()[:16]}"
        return f"partition (instance = '{value}')"
