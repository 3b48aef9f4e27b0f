"""Decides which node produces each table, so that the nodes that read the table can wait for it.

The producer is the node that lists the table in `outputs`, or else the node whose SQL writes it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.names import fold
from dawnline.core.config.reading.full_table_names import FullTableNames
from dawnline.core.config.reading.generated import FullTableName, GeneratedRead
from dawnline.core.config.reading.node_tables import NodeTables, TableUse
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Settings
from dawnline.core.sql.lineage.namespace import Namespace, bare_name

_TableKey = tuple[str, str]  # a table and its connection


class TableOutput(NamedTuple):
    """Names a table and one node that it comes from."""

    node: str
    name: str  # as the node spells it
    is_optional: bool = False  # If true, readers wait for the node only where that is safe.


class Producers:
    """Finds the nodes that a table comes from.

    A node *declares* a table in `outputs`, or *fills* it with SQL. It only *defines* a table that it creates
    without rows. It *publishes* a table if it moves rows there that were written under another name.
    """

    def __init__(
        self,
        settings: Settings,
        drafts: Mapping[str, NodeDraft],
        tables: Mapping[str, NodeTables],
        report: Mistakes,
    ) -> None:
        self._project = fold(settings.project)
        self._connections = settings.connections
        self._tables = tables
        self._declared: dict[str, list[TableOutput]] = defaultdict(list)  # by table
        # The producers that were found in SQL, and the publishers. Both are by table, and then by connection.
        self._inferred: dict[str, dict[str, TableOutput]] = defaultdict(dict)
        self._publishers: dict[str, dict[str, list[TableOutput]]] = defaultdict(dict)
        self._definers: dict[_TableKey, list[str]] = defaultdict(list)
        self._filled = {
            (use.name, use.connection)
            for node_tables in tables.values()
            for use in node_tables.writes
            if use.name not in node_tables.only_defines
        }
        self.outputs: dict[str, list[str]] = {}  # by node
        for name, draft in drafts.items():
            self.outputs[name] = list({fold(output): output for output in draft.section.outputs}.values())
            for output in self.outputs[name]:
                table = Namespace(self._project).qualify(fold(output))
                self._declared[table].append(TableOutput(name, output))
        # The tables of generated nodes have no connection. Each is listed under every name that it has.
        self._full_names = FullTableNames(settings)
        self._generated: dict[object, list[TableOutput]] = defaultdict(list)
        for name, draft in drafts.items():
            for full_name in draft.generated.writes if draft.generated else ():
                self._add_generated(name, full_name)
        for name, node_tables in tables.items():
            for use in node_tables.writes:
                self._add_writer(name, use, report)
        for name, node_tables in tables.items():
            for use in node_tables.publishes:
                self._add_publisher(name, use)
            for use in self._uncertain_outputs(node_tables):
                if (use.name, use.connection) not in self._filled:
                    self._add_publisher(name, use)

    def for_reader(self, reader: str, use: TableUse) -> tuple[str, list[TableOutput]]:
        """Return the table that the node `reader` means by `use`, and the nodes that the table comes from."""
        for table in (use.name, *use.other_names):
            if found := self._sources(reader, table, use.connection):
                return table, found
        alias = self._alias(use)
        if alias and (found := self._sources(reader, alias, use.connection)):
            return alias, [output._replace(is_optional=True) for output in found]
        return use.name, []

    def for_generated_reader(self, reader: str, read: GeneratedRead) -> tuple[str, list[TableOutput]]:
        """Do the same as `for_reader`, for a table that is named by its database."""
        table = self._full_names.as_output(read.table)
        found = [
            *self._generated.get(read.table, ()),
            *self._declared.get(table, ()),
            *self._declared.get(read.table.with_database, ()),
        ]
        for connection, name in self._full_names.on_connections(read.table):
            found += self.for_reader(reader, TableUse(connection, name, read.place))[1]
        return table, list(dict.fromkeys(found))

    def definers(self, use: TableUse) -> list[str]:
        """Return the nodes that only define a table which another node fills."""
        return self._definers.get((use.name, use.connection), [])

    def named(self, word: str, connection: str | None) -> list[TableOutput]:
        """Return the outputs that a name in `after` may mean. Prefer an output on the child's connection."""
        if inferred := self._inferred.get(fold(word)):
            return [inferred[connection]] if connection in inferred else list(inferred.values())
        if generated := self._generated.get(fold(word)):
            return generated
        published = self._publishers.get(fold(word), {})
        if connection in published:
            return published[connection]
        return [output for outputs in published.values() for output in outputs]

    def is_only_published(self, word: str) -> bool:
        """Say whether no node's SQL writes the table under this name."""
        return not self._inferred.get(fold(word))

    def inferred_names(self) -> list[str]:
        generated = (name for name in self._generated if isinstance(name, str))
        return list(dict.fromkeys([*self._inferred, *self._publishers, *generated]))

    def _add_generated(self, name: str, table: FullTableName) -> None:
        output = TableOutput(name, self._full_names.as_output(table))
        if output.name not in map(fold, self.outputs[name]):
            self.outputs[name].append(output.name)
        for key in {table, output.name, table.in_database, *self._full_names.on_connections(table)}:
            self._generated[key].append(output)

    def _add_writer(self, name: str, use: TableUse, report: Mistakes) -> None:
        """Make the node the table's producer, unless a node declares the table. Two writers are a mistake."""
        table = use.name
        if any(self._is_declared(use._replace(name=each)) for each in (table, *use.other_names)):
            return
        if table in self._tables[name].only_defines and (table, use.connection) in self._filled:
            self._definers[table, use.connection].append(name)
            return
        first = self._inferred[table].setdefault(use.connection, TableOutput(name, table))
        if first.node == name:
            self.outputs[name].append(table)
            return
        first_place = next(each.place for each in self._tables[first.node].writes if each.name == table)
        report.add(
            use.place,
            f"{name!r} and {first.node!r} (at {first_place}) both write"
            f" {table}; name its producer, which readers wait for, with `outputs: [{table}]`"
            f" on one node, or put `--@exclude_output={table}` in the SQL of the others",
        )

    def _add_publisher(self, name: str, use: TableUse) -> None:
        if self._is_declared(use):
            return
        publishers = self._publishers[use.name].setdefault(use.connection, [])
        output = TableOutput(name, use.name, is_optional=True)
        if output not in publishers:
            publishers.append(output)
        # Where a table has a producer, its name in `after` or in a baseline means that node alone.
        if not self._inferred.get(use.name) and use.name not in self.outputs[name]:
            self.outputs[name].append(use.name)

    def _uncertain_outputs(self, node_tables: NodeTables) -> Iterator[TableUse]:
        """Yield the tables that the node publishes only if no node fills them."""
        yield from node_tables.may_publish
        for use in node_tables.writes:
            # If no node defines the table in the first schema of the search path, it may be in a later one.
            if not self.definers(use):
                yield from (TableUse(use.connection, name, use.place) for name in use.other_names)

    def _is_declared(self, use: TableUse) -> bool:
        """Say whether a node declares the table. Ignore a node that writes it on another connection."""
        for node, *_ in self._declared.get(use.name, ()):
            writes = self._tables[node].writes if node in self._tables else []
            if all(each.connection == use.connection for each in writes if each.name == use.name):
                return True
        return False

    def _sources(self, reader: str, table: str, connection: str) -> list[TableOutput]:
        found = [*self._declared.get(table, ()), *self._generated.get((connection, table), ())]
        if inferred := self._inferred.get(table, {}).get(connection):
            found.append(inferred)
        publishers = self._publishers.get(table, {}).get(connection, [])
        by_reader = [output for output in publishers if output.node == reader]
        # Two nodes that each attach a partition to one table do not wait for each other.
        return found + (by_reader or publishers)

    def _alias(self, use: TableUse) -> str | None:
        """Return the table's other name. In the database `dw`, `dw.orders` and `orders` are one table."""
        connection = self._connections[use.connection]
        default_schema = fold(CONNECTORS[connection.type].default_schema(connection.settings) or "")
        other_schema = {default_schema: self._project, self._project: default_schema}.get(
            use.name.rpartition(".")[0]
        )
        return f"{other_schema}.{bare_name(use.name)}" if other_schema else None
