"""Reads a node's `compare`, and says which connections and tables the comparison uses."""

from dawnline.core.config.reading.task_reader import ConnectionUse, TaskReader
from dawnline.core.model.compare_definitions import CompareTask
from dawnline.core.tasks.compare.keys import CompareSection
from dawnline.core.tasks.compare.reading import CompareReader


class CompareTaskReader(TaskReader[CompareSection, CompareTask]):
    """Makes a CompareTask. The node waits for the tables of both sides."""

    def read(self) -> CompareTask:
        return CompareReader(self.draft.written, self.parameter_names, self.context, self.report).read(
            self.keys
        )

    def connection_uses(self, task: CompareTask) -> list[ConnectionUse]:
        sides = (task.source, task.target)
        uses = [ConnectionUse(side.connection, writes=False) for side in sides if side.connection]
        if task.rows and task.rows.store and task.rows.store.connection:
            uses.append(ConnectionUse(task.rows.store.connection, writes=True))
        return uses
