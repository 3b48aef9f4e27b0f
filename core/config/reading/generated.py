"""Defines what a task kind tells about the nodes that it generates, such as those of a dbt project."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.common.mistakes import Place
from dawnline.core.model.definitions import Dependency, Lock
from dawnline.core.model.task import Task


class FullTableName(NamedTuple):
    """Names a table by its database, and not by a connection. The parts are case-folded."""

    database: str | None
    schema: str
    table: str
    is_in_file: bool  # whether its database is a file, and not on a server

    @property
    def in_database(self) -> str:
        return f"{self.schema}.{self.table}"

    @property
    def with_database(self) -> str:
        return f"{self.database}.{self.in_database}" if self.database else self.in_database


class GeneratedRead(NamedTuple):
    """Says that a node waits for the nodes that output a table."""

    table: FullTableName
    origin: str  # how the origin of the edge begins
    place: Place


@dataclass(frozen=True, slots=True)
class GeneratedTask:
    """Holds what a generated node has in place of a task key and of SQL to parse."""

    task: Task
    parents: tuple[Dependency, ...] = ()
    reads: tuple[GeneratedRead, ...] = ()
    writes: tuple[FullTableName, ...] = ()
    locks: tuple[Lock, ...] = ()
    clash_advice: str = ""  # what to do if another node has its name


@dataclass(slots=True)
class GeneratedParts:
    """Collects what generators add to a project besides nodes."""

    folders: dict[str, FolderCopy] = field(default_factory=dict)  # by their path in the project
    # A baseline may name one of these groups of nodes, such as the models of a dbt exposure.
    groups: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
