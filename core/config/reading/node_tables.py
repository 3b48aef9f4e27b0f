"""Collects the tables that one node reads and writes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from dawnline.core.common.env_references import fill_parameters
from dawnline.core.common.errors import UsageError
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.names import fold
from dawnline.core.config.reading.settings_file import ProjectContext
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS, Connector
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.dialects import ANY, find_dialect
from dawnline.core.sql.lineage.cache import LineageCache
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.sql.lineage.variables import variable_values

_HOW_TO_SKIP_PARSING = (
    "if the SQL is right, add `parse: false` under `sql`, and write `after` and `outputs` by hand"
)
# These are removed from a table's name: `"dw" . [orders]` becomes `dw.orders`.
_QUOTES_AND_PADDING = re.compile(r"""["`\[\]]|\s+(?=\.)|(?<=\.)\s+""")
_NAME_WITH_LETTER = re.compile(r"(?<![\w.])[\d.]*[^\W\d][\w.]*")


class TableUse(NamedTuple):
    """Names a table, and the place where a node uses it."""

    connection: str
    name: str
    place: Place
    other_names: tuple[str, ...] = ()  # the same name in the later schemas of the search path


class ParsedScript(NamedTuple):
    """Keeps the lineage of a piece of SQL, so that it can be combined with that of other nodes."""

    connection: str
    namespace: Namespace
    lineage: Lineage
    place_of: Callable[[int], Place]  # turns a line of the SQL into a place in the project's files

    def use(self, table: str, line: int) -> TableUse:
        other_names = self.lineage.other_names.get(table, ())
        return TableUse(self.connection, table, self.place_of(line), other_names)


@dataclass(slots=True)
class NodeTables:
    """Lists the tables of one node, grouped by the edges that they give."""

    # The node waits for the producers of these tables. Tables that it also writes are left out.
    reads: list[TableUse] = field(default_factory=list)
    # The node waits for the producers of these only where that is safe. See optional_edges.py.
    optional_reads: list[TableUse] = field(default_factory=list)
    writes: list[TableUse] = field(default_factory=list)
    # These are the tables in `writes` that the node creates without rows.
    only_defines: set[str] = field(default_factory=set)
    # The node moves rows into these tables, for example by a rename. A node that reads such a table
    # waits for this node as well as for the table's producer.
    publishes: list[TableUse] = field(default_factory=list)
    # These count as `publishes`, unless some node writes rows into the table directly.
    may_publish: list[TableUse] = field(default_factory=list)
    scripts: list[ParsedScript] = field(default_factory=list)


class TableReader:
    """Collects the tables of one node in `tables`. The node's task kind calls the `read_*` methods.

    Each `place_of` argument turns a line of the SQL into a place in the project's files.
    """

    def __init__(
        self, draft: NodeDraft, context: ProjectContext, report: Mistakes, cache: LineageCache
    ) -> None:
        self._cache = cache
        self._draft = draft
        self._settings = context.settings
        self._report = report
        self.tables = NodeTables()

    def read_script(
        self,
        text: str,
        connection: str,
        place_of: Callable[[int], Place],
        *,
        dialect: str | None,
        dialect_place: Place,
        parse: bool,
    ) -> None:
        """Add the inputs and outputs of a script. SQL that cannot be read is a mistake.

        `dialect` is the name that the node gives in place of its connection's dialect.
        """
        try:
            chosen = find_dialect(dialect) if dialect else self._dialect(connection)
        except UsageError as error:
            self._report.add(dialect_place, str(error))
            return
        if not parse:
            return
        try:
            if dialect:
                script = self._read_lineage(text, connection, chosen, place_of)
            else:
                script = self._read_for_connection(text, connection, place_of)
        except UnreadableSqlError as error:
            cause = f"cannot read the SQL of {self._draft.name!r}: {error.cause}; {_HOW_TO_SKIP_PARSING}"
            self._report.add(place_of(error.line), cause)
            # Another node may name one of its tables in `after`. That must not be a second mistake.
            project = self._settings.project
            words = {word[0] for word in _NAME_WITH_LETTER.finditer(text)}
            self._report.skip(" ".join(f"{word} {project}.{word}" for word in words))
            return
        self._add_inputs(script)
        self._add_outputs(script)

    def read_query(self, text: str, connection: str, place_of: Callable[[int], Place]) -> None:
        """Add the tables of a query as optional inputs. SQL that cannot be read gives only a warning."""
        if not self._connector(connection).runs_sql:
            return
        try:
            script = self._read_lineage(text, connection, self._dialect(connection), place_of)
        except UnreadableSqlError as error:
            if not self._draft.section.after:
                self._report.warn(
                    place_of(error.line),
                    f"cannot read the SQL of {self._draft.name!r}: {error.cause}. It does not wait for the"
                    " nodes that write the tables in this SQL; name them in `after`",
                )
            return
        self.tables.optional_reads += [
            script.use(table, line) for table, line in script.lineage.inputs.items()
        ]

    def read_table(self, connection: str, name: str, place: Place) -> None:
        """Add a table, with its name as the user wrote it, as an optional input."""
        plain = fold(_QUOTES_AND_PADDING.sub("", fill_parameters(name, self._variable_values)))
        self.tables.optional_reads.append(
            TableUse(connection, self._namespace(connection).qualify(plain), place)
        )

    def _read_for_connection(
        self, text: str, connection: str, place_of: Callable[[int], Place]
    ) -> ParsedScript:
        """Read a script in its connection's dialect, or else, with a warning, in one that parses it.

        Other databases, such as Redshift and StarRocks, are reached through the same types of connection.
        """
        try:
            return self._read_lineage(text, connection, self._dialect(connection), place_of)
        except UnreadableSqlError as error:
            try:
                script = self._read_lineage(text, connection, ANY, place_of)
            except UnreadableSqlError:
                raise error from None
            self._report.warn(
                place_of(error.line),
                f"the SQL of {self._draft.name!r} is not in the dialect of {connection}: {error.cause}."
                " Its tables were read in another dialect; if that is intended, add `dialect` under `sql`",
            )
            return script

    def _dialect(self, connection: str) -> SqlDialect:
        return self._connector(connection).dialect_for(self._settings.connections[connection].settings)

    def _read_lineage(
        self, text: str, connection: str, dialect: SqlDialect, place_of: Callable[[int], Place]
    ) -> ParsedScript:
        namespace = self._namespace(connection)
        lineage = self._cache.read(text, dialect, namespace, self._variable_values)
        script = ParsedScript(connection, namespace, lineage, place_of)
        self.tables.scripts.append(script)
        return script

    def _add_inputs(self, script: ParsedScript) -> None:
        lineage = script.lineage
        for table, line in lineage.inputs.items():
            if table in lineage.moved:
                self.tables.optional_reads.append(script.use(table, line))
            elif table not in lineage.own:
                self.tables.reads.append(script.use(table, line))
        for table in sorted(lineage.defined_and_read):
            self.tables.optional_reads.append(script.use(table, lineage.outputs[table]))

    def _add_outputs(self, script: ParsedScript) -> None:
        lineage = script.lineage
        tables = self.tables
        tables.only_defines.update(lineage.defined)
        for table, line in lineage.outputs.items():
            use = script.use(table, line)
            if table not in lineage.published:
                tables.writes.append(use)
            elif table in lineage.swapped:
                tables.may_publish.append(use)
            else:
                tables.publishes.append(use)

    def _connector(self, connection: str) -> Connector[Any]:
        return CONNECTORS[self._settings.connections[connection].type]

    def _namespace(self, connection: str) -> Namespace:
        database = self._connector(connection).database_name(self._settings.connections[connection].settings)
        return Namespace(fold(self._settings.project), database and fold(database))

    @cached_property
    def _variable_values(self) -> dict[str, str]:
        section = self._draft.section
        expressions = [*self._settings.variables.items(), *section.params.items()]
        return variable_values(expressions, self._draft.name, section.for_each)
