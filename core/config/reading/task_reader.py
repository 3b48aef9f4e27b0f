"""Defines the base class with which a task kind turns its keys into a stored definition."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.expressions import BUILT_INS, ITEM
from dawnline.core.common.limits import SCRIPT_BYTES
from dawnline.core.common.mistakes import Mistakes, Place, read_text
from dawnline.core.config.reading.node_tables import TableReader
from dawnline.core.config.reading.settings_file import ProjectContext
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.model.definitions import Connection
from dawnline.core.model.task import Task
from dawnline.core.sql.dialects import ANY

Keys = TypeVar("Keys")
Definition = TypeVar("Definition", bound=Task)


class ConnectionUse(NamedTuple):
    """Says that a task opens a connection, and whether it may write through it."""

    connection: str
    writes: bool


class TaskReader(ABC, Generic[Keys, Definition]):
    """Reads the task of one node. `keys` is the validated value under the kind's key."""

    def __init__(self, key: str, draft: NodeDraft, context: ProjectContext, report: Mistakes) -> None:
        self.key = key
        self.keys: Keys = getattr(draft.section, key)
        self.draft = draft
        self.context = context
        self.report = report

    @abstractmethod
    def read(self) -> Definition | None:
        """Return the definition, and add its mistakes and warnings to `report`.

        The result may be None only after a mistake was reported.
        """

    def connection_uses(self, task: Definition) -> list[ConnectionUse]:
        """Return the connections that the task's process opens, so that database files can be locked."""
        return []

    def read_tables(self, task: Definition, tables: TableReader) -> None:
        """Tell `tables` which tables the task uses. They give the node its parents and outputs."""

    def place(self, *path: str | int) -> Place:
        """Return the file and line of the kind's key, or of a key below it."""
        return self.draft.written.place(self.key, *path)

    @cached_property
    def parameter_names(self) -> dict[str, None]:
        """Return the names that `${name}` may have in this node, in the order of their declaration."""
        names = dict.fromkeys([*BUILT_INS, *self.context.settings.variables, *self.draft.section.params])
        if self.draft.section.for_each is not None:
            names[ITEM] = None
        return names

    def find_connection(self, name: str, place: Place) -> Connection | None:
        """Return the connection with this name, or None after reporting that there is none."""
        connections = self.context.settings.connections
        declared = self.report.look_up(place, "connection", name, connections)
        return connections[declared] if declared else None

    def dialect_of(self, connection: Connection | None) -> SqlDialect:
        """Return the dialect in which to look for parameters. It must not be used to escape values."""
        if connection is None or not CONNECTORS[connection.type].runs_sql:
            return ANY
        try:
            return CONNECTORS[connection.type].dialect_for(connection.settings)
        except (RefusedError, UsageError) as error:
            self.report.stop(self.place("connection"), str(error))

    def read_file(self, file: str, named_at: Place) -> str:
        """Return the text of a script in the project, or empty text after reporting why it cannot be read."""
        root = self.context.root
        path = self.context.find_script(file) if self.context.find_script else None
        return read_text(root, file, self.report, named_at, most_bytes=SCRIPT_BYTES, path=path) or ""

    def warn_does_nothing(self, place: Place, cause: str) -> None:
        self.report.warn(place, f"{cause}, so {self.draft.name!r} does nothing and succeeds")
