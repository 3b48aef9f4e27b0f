"""Turns the keys of a node's `sql` into its definition, and reports the mistakes in them."""

import os
import re
from contextlib import suppress
from functools import partial

from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Place
from dawnline.core.config.reading.node_tables import TableReader
from dawnline.core.config.reading.task_reader import ConnectionUse, TaskReader
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.dialects import find_dialect
from dawnline.core.sql.hive_commands import expand_variables
from dawnline.core.sql.lexer import has_statement
from dawnline.core.sql.parameters import names_in
from dawnline.core.sql.read_only import only_reads
from dawnline.core.tasks.script_warnings import warn_about_joined_comment
from dawnline.core.tasks.sql.definition import SqlTask
from dawnline.core.tasks.sql.keys import SqlSection

_ANY_PARAMETER = re.compile(r"\$\{([^{}\n]*)\}")


class SqlReader(TaskReader[SqlSection, SqlTask]):
    """Makes a SqlTask. The tables in its SQL give the node its parents and outputs."""

    def read(self) -> SqlTask | None:
        keys = self.keys
        connection = None
        if keys.connection is None:
            self.report.add(self.place(), "sql: the key 'connection' is missing")
        else:
            connection = self.find_connection(keys.connection, self.place("connection"))
        if connection and not CONNECTORS[connection.type].runs_sql:
            cause = f"sql: {connection.name} is a {connection.type} connection, which cannot run SQL"
            self.report.add(self.place("connection"), cause)
            return None
        if (keys.file is None) == (keys.text is None):
            self.report.add(self.place(), "sql: give either 'file' or 'text'")
            return None
        dialect = self.dialect_of(connection)
        file = keys.file and os.path.normpath(keys.file)
        text = self.read_file(file, self.place("file")) if file else keys.text or ""
        text = self._with_variables_expanded(text, dialect)
        # Scanning the SQL is needed only to tell whether an unknown name is in a comment.
        if not all(name in self.parameter_names for name in _ANY_PARAMETER.findall(text)):
            for name, line in names_in(text, dialect):
                self.report.check_parameter(self._place_of_line(file, line), name, self.parameter_names)
        if connection is None:
            return None
        task = SqlTask(connection.name, text, file, result=keys.result)
        self._add_warnings(task, dialect)
        return task

    def connection_uses(self, task: SqlTask) -> list[ConnectionUse]:
        dialect = self.dialect_of(self.context.settings.connections[task.connection])
        return [ConnectionUse(task.connection, writes=not only_reads(task.text, dialect))]

    def read_tables(self, task: SqlTask, tables: TableReader) -> None:
        tables.read_script(
            task.text,
            task.connection,
            partial(self._place_of_line, task.file),
            dialect=self.keys.dialect,
            dialect_place=self.place("dialect"),
            parse=self.keys.parse,
        )

    def _with_variables_expanded(self, text: str, dialect: SqlDialect) -> str:
        """Fill in the project's name and the script's own Hive variables, which no instance can change."""
        project = self.context.settings.project
        # In a project `shop`, DataWorks users write ${shop}.orders.
        if f"${{{project}}}" in text and project not in self.parameter_names:
            text = re.sub(rf"(?<!\$)\$\{{{re.escape(project)}\}}", lambda _: project, text)
        # An unknown dialect, or variables that grow too long, are reported when the tables are read.
        with suppress(UsageError):
            written_in = find_dialect(self.keys.dialect) if self.keys.dialect else dialect
            text = expand_variables(text, self.parameter_names, written_in)
        return text

    def _add_warnings(self, task: SqlTask, dialect: SqlDialect) -> None:
        warn_about_joined_comment(self.draft.written["sql"], "text", dialect, self.report)
        if not has_statement(task.text, dialect):
            place = self.place("file" if task.file else "text")
            self.warn_does_nothing(place, f"{task.file or 'the SQL'} is empty or has only comments")

    def _place_of_line(self, file: str | None, line: int) -> Place:
        return Place(file, line) if file else self.draft.written["sql"].place_in_text("text", line)
