"""Reads a node's task through its task kind, and finds the tables and database files that the task uses."""

import os
from functools import cache
from pkgutil import resolve_name
from typing import Any

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.config.reading.node_tables import NodeTables, TableReader
from dawnline.core.config.reading.settings_file import ProjectContext
from dawnline.core.config.reading.task_reader import ConnectionUse, TaskReader
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS, all_connectors
from dawnline.core.interfaces.task_kind import TASK_KINDS, task_kind
from dawnline.core.model.definitions import Connection, Lock
from dawnline.core.model.task import Task
from dawnline.core.sql.lineage.cache import LineageCache


def read_task(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> Task | None:
    """Return the node's task. It is None for a virtual node, and after some mistakes."""
    kinds = draft.task_keys
    if len(kinds) > 1:
        report.add(
            draft.written.place(kinds[1]), f"a node does one thing, but this has {' and '.join(kinds)}"
        )
        # Only the first kind is read below. Sort them, so that their order in the file does not matter.
        kinds.sort(key=draft.section.keys().index)
    if "interpreter" in draft.own_keys and not any(task_kind(kind).obeys_interpreter for kind in kinds):
        cause = f"interpreter has no effect, because {draft.name!r} has no `python`"
        report.warn(draft.written.place("interpreter"), cause)
    if draft.generated:
        return draft.generated.task
    if not kinds or getattr(draft.section, kinds[0]) is None:
        return None
    task: Task | None = _reader(kinds[0], draft, context, report).read()
    return task


def tables_of(
    draft: NodeDraft, task: Task, context: ProjectContext, report: Mistakes, cache: LineageCache
) -> NodeTables | None:
    """Return the tables that the task reads and writes, or None if it has none."""
    if draft.generated:
        return NodeTables()  # `Producers` takes its tables from the draft.
    reader = TableReader(draft, context, report, cache)
    _reader(task.kind, draft, context, report).read_tables(task, reader)
    return None if reader.tables == NodeTables() else reader.tables


def uses_of(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> tuple[str, ...]:
    """Return the connections that the node's `uses` names, as dawnline.yaml spells them."""
    names = (
        report.look_up(
            draft.written.place("uses", position), "connection", word, context.settings.connections
        )
        for position, word in enumerate(draft.section.uses)
    )
    return tuple(sorted(set(filter(None, names))))


def host_of(draft: NodeDraft, context: ProjectContext, report: Mistakes) -> str | None:
    """Return the connection that the node's `runs_on` names, as dawnline.yaml spells it."""
    if draft.section.runs_on is None:
        return None
    place = draft.written.place("runs_on")
    if not any(task_kind(kind).can_be_hosted for kind in draft.task_keys):
        if "runs_on" in draft.own_keys:  # In `defaults`, it is meant for the other nodes.
            has = f"has `{draft.task_keys[0]}`" if draft.task_keys else "has no task"
            report.add(place, f"runs_on is for `shell` and `python` nodes, but {draft.name!r} {has}")
        return None
    connections = context.settings.connections
    name = report.look_up(place, "connection", draft.section.runs_on, connections)
    if name and not CONNECTORS[connections[name].type].hosts_tasks:
        types = " or ".join(each.name for each in all_connectors() if each.hosts_tasks)
        cause = f"runs_on: {name} is a {connections[name].type} connection, which cannot run tasks"
        report.add(place, f"{cause}; use a connection of type {types}")
        return None
    return name


def connection_uses(
    draft: NodeDraft, task: Task | None, named: tuple[str, ...], context: ProjectContext, report: Mistakes
) -> list[ConnectionUse]:
    """Return the connections that the node opens. Those that `uses` has `named` count as written."""
    uses = [ConnectionUse(name, writes=True) for name in named]
    if task is not None and not draft.generated:
        uses += _reader(task.kind, draft, context, report).connection_uses(task)
    return uses


def locks_of(
    draft: NodeDraft, task: Task | None, named: tuple[str, ...], context: ProjectContext, report: Mistakes
) -> tuple[Lock, ...]:
    """Return the database files that the node needs. While one process writes such a file, others wait."""
    connections = context.settings.connections
    own_locks = draft.generated.locks if draft.generated else ()
    is_written_by_file = {lock.file: lock.exclusive for lock in own_locks}
    for name, writes in connection_uses(draft, task, named, context, report):
        if file := locked_file(connections[name], context):
            is_written_by_file[file] = writes or is_written_by_file.get(file, False)
    return tuple(Lock(file, exclusive) for file, exclusive in sorted(is_written_by_file.items()))


def locked_file(connection: Connection, context: ProjectContext) -> str | None:
    """Return the connection's database file as a `Lock` names it, if it has one."""
    path = CONNECTORS[connection.type].locked_file(connection.settings)
    return os.path.normpath(path).removeprefix(f"{context.root}/") if path else None


def _reader(kind: str, draft: NodeDraft, context: ProjectContext, report: Mistakes) -> TaskReader[Any, Any]:
    return _reader_class(kind)(kind, draft, context, report)


@cache
def _reader_class(kind: str) -> type[TaskReader[Any, Any]]:
    reader: type[TaskReader[Any, Any]] = resolve_name(TASK_KINDS[kind].reader)
    return reader
