"""Reads a node's `compare`, and says which connections and tables the comparison uses."""

from dawnline.core.config.reading.node_tables import TableReader
from dawnline.core.config.reading.task_reader import ConnectionUse, TaskReader
from dawnline.core.tasks.compare.definition import CompareTask, Dataset, SqlMetric
from dawnline.core.tasks.compare.keys import CompareSection
from dawnline.core.tasks.compare.reading import CompareReader


class CompareTaskReader(TaskReader[CompareSection, CompareTask]):
    """Makes a CompareTask. The node waits for the tables of both sides."""

    def read(self) -> CompareTask:
        reader = CompareReader(self.draft.written, self.parameter_names, self.context, self.report)
        return reader.read(self.keys)

    def connection_uses(self, task: CompareTask) -> list[ConnectionUse]:
        sides = (task.source, task.target)
        uses = [ConnectionUse(side.connection, writes=False) for side in sides if side.connection]
        if task.rows and task.rows.store and task.rows.store.connection:
            uses.append(ConnectionUse(task.rows.store.connection, writes=True))
        return uses

    def read_tables(self, task: CompareTask, tables: TableReader) -> None:
        metrics = [metric for metric in task.metrics if isinstance(metric, SqlMetric)]
        self._read_side("source", task.source, [metric.source_sql for metric in metrics], tables)
        self._read_side("target", task.target, [metric.target_sql for metric in metrics], tables)

    def _read_side(self, role: str, side: Dataset, queries: list[str], tables: TableReader) -> None:
        if side.connection is None:
            return
        if side.table:
            tables.read_table(side.connection, side.table, self.place(role, "table"))
        if side.where:
            query = f"select 1 where {side.where}"
            tables.read_query(query, side.connection, lambda _: self.place(role, "where"))
        for query in queries:
            tables.read_query(query, side.connection, lambda _: self.place("metrics"))
