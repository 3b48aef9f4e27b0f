"""A draft's task, with the text of its file, and the database files that it locks."""

import os
import re
from contextlib import suppress

from dawnline.core.errors import UsageError
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.definitions import Lock, PythonTask, ShellTask, SqlTask, Task
from dawnline.core.project.expressions import BUILT_INS
from dawnline.core.project.hive_commands import HIVE_FAMILY, expand_variables
from dawnline.core.project.keys.workflow import TASK_KEYS, SqlSection
from dawnline.core.project.limits import SCRIPT_BYTES
from dawnline.core.project.lineage.dialects import dialect_for
from dawnline.core.project.lineage.read_only import only_reads
from dawnline.core.project.reading.check_tasks import read_check
from dawnline.core.project.reading.compare_tasks import CompareReader
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Place, Report, read_text
from dawnline.core.project.sql_text import names_in


def read_task(draft: Draft, scope: Scope, report: Report) -> Task | None:
    section, written = draft.section, draft.written
    given = [key for key in written if key in TASK_KEYS]
    if len(given) > 1:
        report.add(written.place(given[1]), f"a node does one thing, but this has {' and '.join(given)}")
    if section.shell is not None:
        return ShellTask(section.shell)
    if section.python is not None:
        file = os.path.normpath(section.python)
        return PythonTask(file, _script(file, written.place("python"), scope, report))
    if section.check is not None:
        return read_check(draft, section.check, _known_names(draft, scope), scope, report)
    if section.compare is not None:
        return CompareReader(written, _known_names(draft, scope), scope, report).read(section.compare)
    return None if section.sql is None else _sql_task(draft, section.sql, scope, report)


def locks_of(draft: Draft, task: Task | None, scope: Scope, report: Report) -> tuple[Lock, ...]:
    """A process that writes a DuckDB file shuts out all others, so tasks take turns with it."""
    connections = scope.settings.connections
    needs: list[tuple[str | None, bool]] = []  # each connection, and whether it may be written
    if isinstance(task, SqlTask):
        needs.append((task.connection, not only_reads(task.text)))
    elif isinstance(task, CompareTask):
        needs += [(side.connection, False) for side in (task.source, task.target)]
        if task.rows and task.rows.store:
            needs.append((task.rows.store.connection, True))
    for position, word in enumerate(draft.section.uses):
        place = draft.written.place("uses", position)
        needs.append((report.look_up(place, "connection", word, connections), True))
    files: dict[str, bool] = {}
    for name, writes in needs:
        if name and connections[name].type == "duckdb":
            file = os.path.normpath(connections[name].settings["path"]).removeprefix(f"{scope.root}/")
            files[file] = writes or files.get(file, False)
    return tuple(Lock(file, exclusive) for file, exclusive in sorted(files.items()) if file != ":memory:")


def place_in_sql(draft: Draft, file: str | None, line: int) -> Place:
    return Place(file, line) if file else draft.written["sql"].place_in_text("text", line)


def _sql_task(draft: Draft, sql: SqlSection, scope: Scope, report: Report) -> SqlTask | None:
    written = draft.written
    connection = None
    if sql.connection is None:
        report.add(written.place("sql"), "sql: the key 'connection' is missing")
    else:
        place = written.place("sql", "connection")
        connection = report.look_up(place, "connection", sql.connection, scope.settings.connections)
        if connection and not CONNECTION_TYPES[kind := scope.settings.connections[connection].type].runs_sql:
            report.add(place, f"sql: {connection} is a {kind} connection, which cannot run SQL")
            return None
    if (sql.file is None) == (sql.text is None):
        report.add(written.place("sql"), "sql: give either 'file' or 'text'")
        return None
    file = sql.file and os.path.normpath(sql.file)
    text = _script(file, written.place("sql", "file"), scope, report) if file else sql.text or ""
    known = _known_names(draft, scope)
    if (project := scope.settings.project) not in known:  # ${shop}.orders, as DataWorks users write it
        text = re.sub(rf"(?<!\$)\$\{{{re.escape(project)}\}}", lambda _: project, text)
    kind = scope.settings.connections[connection].type if connection else ""
    # An unknown dialect, or variables that grow too long, are reported when the tables are read.
    with suppress(UsageError):
        if dialect_for(kind, sql.dialect) in HIVE_FAMILY:
            text = expand_variables(text, known)
    for name, line in names_in(text, kind):
        report.check_parameter(place_in_sql(draft, file, line), name, known)
    return SqlTask(connection, text, file) if connection else None


def _script(file: str, named_at: Place, scope: Scope, report: Report) -> str:
    return read_text(scope.root, file, report, named_at, most_bytes=SCRIPT_BYTES) or ""


def _known_names(draft: Draft, scope: Scope) -> dict[str, None]:
    return dict.fromkeys([*BUILT_INS, *scope.settings.variables, *draft.section.params])
