"""The tables that a node reads and writes: in its SQL, its check or its comparison."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

from dawnline.core.errors import UsageError
from dawnline.core.project.compare_definitions import CompareTask, Dataset, SqlMetric
from dawnline.core.project.connection_keys import CONNECTION_TYPES
from dawnline.core.project.definitions import CheckTask, Connection, SqlTask, Task
from dawnline.core.project.keys.workflow import SqlSection
from dawnline.core.project.lineage.dialects import dialect_for
from dawnline.core.project.lineage.namespace import Namespace
from dawnline.core.project.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.project.lineage.variables import patterns
from dawnline.core.project.names import fold
from dawnline.core.project.reading.node_tasks import place_in_sql
from dawnline.core.project.reading.settings_file import Scope
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.references import fill
from dawnline.core.project.report import Place, Report

_OPT_OUT = "if the SQL is right, add `parse: false` under `sql`, and write `after` and `outputs` by hand"
_QUOTES_AND_PADDING = re.compile(r"""["`\[\]]|\s+(?=\.)|(?<=\.)\s+""")


class TableUse(NamedTuple):
    connection: str
    name: str
    place: Place
    other_names: tuple[str, ...] = ()  # what the name may also mean, further down the search path


class ReadScript(NamedTuple):
    """A piece of SQL, kept for what it means together with the SQL of other nodes."""

    connection: str
    namespace: Namespace
    lineage: Lineage
    place_of: Callable[[int], Place]

    def use(self, table: str, line: int) -> TableUse:
        other_names = self.lineage.other_names.get(table, ())
        return TableUse(self.connection, table, self.place_of(line), other_names)


@dataclass(slots=True)
class NodeTables:
    reads: list[TableUse] = field(default_factory=list)  # without those that it writes itself
    optional_reads: list[TableUse] = field(default_factory=list)  # these give an edge only where it is safe
    writes: list[TableUse] = field(default_factory=list)
    only_defines: set[str] = field(default_factory=set)  # the names of the writes that add no rows
    publishes: list[TableUse] = field(default_factory=list)  # readers follow it, as well as the producer
    may_publish: list[TableUse] = field(default_factory=list)  # the same, unless a node fills the table
    scripts: list[ReadScript] = field(default_factory=list)


def read_tables(draft: Draft, task: Task | None, scope: Scope, report: Report) -> NodeTables | None:
    reader = _TableReader(draft, scope, report)
    if isinstance(task, SqlTask) and draft.section.sql:
        reader.read_sql(task, draft.section.sql)
    elif isinstance(task, CheckTask) and task.connection:
        reader.read_check(task, task.connection)
    elif isinstance(task, CompareTask):
        reader.read_comparison(task)
    else:
        return None
    return reader.tables


class _TableReader:
    def __init__(self, draft: Draft, scope: Scope, report: Report) -> None:
        self._draft = draft
        self._settings = scope.settings
        self._report = report
        self.tables = NodeTables()

    def read_sql(self, task: SqlTask, section: SqlSection) -> None:
        draft, report = self._draft, self._report
        try:
            dialect = dialect_for(self._settings.connections[task.connection].type, section.dialect)
        except UsageError as error:
            report.add(draft.written.place("sql", "dialect"), str(error))
            return
        if not section.parse:
            return
        place_of = partial(place_in_sql, draft, task.file)
        try:
            script = self._read_script(task.text, task.connection, dialect, place_of)
        except UnreadableSqlError as error:
            report.add(
                place_of(error.line), f"cannot read the SQL of {draft.name!r}: {error.cause}; {_OPT_OUT}"
            )
            project = self._settings.project
            report.skip(" ".join(f"{word} {project}.{word}" for word in re.findall(r"[\w.]+", task.text)))
            return
        self._add_inputs(script)
        self._add_outputs(script)

    def read_check(self, task: CheckTask, connection: str) -> None:
        written = self._draft.written
        if task.table:
            self.tables.optional_reads.append(
                self._use(connection, task.table, written.place("check", "table"))
            )
        if task.sql:
            self._read_query(task.sql, connection, partial(written["check"].place_in_text, "sql"))

    def read_comparison(self, task: CompareTask) -> None:
        metrics = [metric for metric in task.metrics if isinstance(metric, SqlMetric)]
        self._read_side("source", task.source, [metric.source_sql for metric in metrics])
        self._read_side("target", task.target, [metric.target_sql for metric in metrics])

    def _read_side(self, role: str, side: Dataset, queries: list[str]) -> None:
        if side.connection is None:
            return
        place = partial(self._draft.written.place, "compare")
        if side.table:
            self.tables.optional_reads.append(self._use(side.connection, side.table, place(role, "table")))
        if side.where:
            self._read_query(f"select 1 where {side.where}", side.connection, lambda _: place(role, "where"))
        for query in queries:
            self._read_query(query, side.connection, lambda _: place("metrics"))

    def _read_query(self, text: str, connection: str, place_of: Callable[[int], Place]) -> None:
        """Read the SQL of a check or a comparison. That the database can run it is all that is required."""
        kind = self._settings.connections[connection].type
        if not CONNECTION_TYPES[kind].runs_sql:
            return
        try:
            script = self._read_script(text, connection, dialect_for(kind), place_of)
        except UnreadableSqlError as error:
            if not self._draft.section.after:
                self._report.warn(
                    place_of(error.line),
                    f"cannot read the SQL of {self._draft.name!r}: {error.cause}. It does not wait for the"
                    " nodes that write the tables in this SQL; name them in `after`",
                )
            return
        self.tables.optional_reads += [script.use(*each) for each in script.lineage.inputs.items()]

    def _read_script(
        self, text: str, connection: str, dialect: str, place_of: Callable[[int], Place]
    ) -> ReadScript:
        from dawnline.core.project.lineage.script import read_lineage

        namespace = self._namespace(connection)
        lineage = read_lineage(text, dialect, namespace, self._values)
        script = ReadScript(connection, namespace, lineage, place_of)
        self.tables.scripts.append(script)
        return script

    def _add_inputs(self, script: ReadScript) -> None:
        lineage = script.lineage
        for table, line in lineage.inputs.items():
            if table in lineage.moved:
                self.tables.optional_reads.append(script.use(table, line))
            elif table not in lineage.own:
                self.tables.reads.append(script.use(table, line))
        for table in sorted(lineage.defined_and_read):
            self.tables.optional_reads.append(script.use(table, lineage.outputs[table]))

    def _add_outputs(self, script: ReadScript) -> None:
        lineage, tables = script.lineage, self.tables
        tables.only_defines.update(lineage.defined)
        for table, line in lineage.outputs.items():
            use = script.use(table, line)
            if table not in lineage.published:
                tables.writes.append(use)
            elif table in lineage.swapped:
                tables.may_publish.append(use)
            else:
                tables.publishes.append(use)

    def _use(self, connection: str, written: str, place: Place) -> TableUse:
        name = fold(_QUOTES_AND_PADDING.sub("", fill(written, self._values)))
        return TableUse(connection, self._namespace(connection).qualify(name), place)

    def _namespace(self, connection: str) -> Namespace:
        return Namespace(fold(self._settings.project), _database(self._settings.connections[connection]))

    @cached_property
    def _values(self) -> dict[str, str]:
        return patterns([*self._settings.variables.items(), *self._draft.section.params.items()])


def _database(connection: Connection) -> str | None:
    """DuckDB names a database after its file."""
    return fold(PurePath(connection.settings["path"]).stem) if connection.type == "duckdb" else None
