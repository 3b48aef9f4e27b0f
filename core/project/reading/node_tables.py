"""The tables that a draft's SQL reads and writes."""

import re
from dataclasses import dataclass
from pathlib import PurePath

from dawnline.core.errors import UsageError
from dawnline.core.project.definitions import Connection, SqlTask, Task
from dawnline.core.project.lineage.dialects import ANY, DIALECTS, find_dialect
from dawnline.core.project.lineage.tables import Namespace, UnreadableSqlError
from dawnline.core.project.lineage.variables import patterns
from dawnline.core.project.names import fold
from dawnline.core.project.reading.node_tasks import place_in_sql
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Place, Report

_OPT_OUT = "if the SQL is right, add `parse: false` under `sql`, and write `after` and `outputs` by hand"


@dataclass(frozen=True, slots=True)
class NodeTables:
    connection: str
    reads: dict[str, Place]  # without those that it writes itself
    writes: dict[str, Place]


def read_tables(draft: Draft, task: Task | None, scope: Scope, report: Report) -> NodeTables | None:
    sql = draft.section.sql
    if not (sql and isinstance(task, SqlTask)):
        return None
    connection = scope.settings.connections[task.connection]
    try:
        dialect = find_dialect(sql.dialect or (connection.type if connection.type in DIALECTS else ANY))
    except UsageError as error:
        report.add(draft.written.place("sql", "dialect"), str(error))
        return None
    if not sql.parse:
        return None
    from dawnline.core.project.lineage.script import read_lineage

    project = fold(scope.settings.project)
    values = patterns([*scope.settings.variables.items(), *draft.section.params.items()])
    try:
        lineage = read_lineage(task.text, dialect, Namespace(project, _database(connection)), values)
    except UnreadableSqlError as error:
        cause = f"cannot read the SQL of {draft.name!r}: {error.cause}; {_OPT_OUT}"
        report.add(place_in_sql(draft, task.file, error.line), cause)
        report.skip(" ".join(f"{word} {project}.{word}" for word in re.findall(r"[\w.]+", task.text)))
        return None
    reads, writes = (
        {name: place_in_sql(draft, task.file, line) for name, line in side.items() if name not in left_out}
        for side, left_out in ((lineage.inputs, lineage.own), (lineage.outputs, frozenset[str]()))
    )
    return NodeTables(task.connection, reads, writes)


def _database(connection: Connection) -> str | None:
    """DuckDB names a database after its file."""
    return fold(PurePath(connection.settings["path"]).stem) if connection.type == "duckdb" else None
