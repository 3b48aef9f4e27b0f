"""Which node produces each table: the one that declares it, or else the one whose SQL writes it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from dawnline.core.project.lineage.tables import Namespace
from dawnline.core.project.names import fold
from dawnline.core.project.reading.node_tables import NodeTables
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Report


class Output(NamedTuple):
    node: str
    name: str  # as the node spells it


class Producers:
    def __init__(
        self, project: str, drafts: Mapping[str, Draft], tables: Mapping[str, NodeTables], report: Report
    ) -> None:
        self._namespace = Namespace(fold(project))
        self._declared: dict[str, list[Output]] = defaultdict(list)
        self._inferred: dict[str, dict[str, Output]] = defaultdict(dict)  # by table, then connection
        self.outputs: dict[str, list[str]] = {}  # by node
        for name, draft in drafts.items():
            self.outputs[name] = list({fold(output): output for output in draft.section.outputs}.values())
            for output in self.outputs[name]:
                self._declared[self._namespace.qualify(fold(output))].append(Output(name, output))
        for name, own in tables.items():
            for table, place in own.writes.items():
                if any(
                    _speaks_for(tables.get(node), table, own) for node, _ in self._declared.get(table, ())
                ):
                    continue
                first = self._inferred[table].setdefault(own.connection, Output(name, table))
                if first.node == name:
                    self.outputs[name].append(table)
                else:
                    report.add(
                        place,
                        f"{name!r} and {first.node!r} (at {tables[first.node].writes[table]}) both write"
                        f" {table}; name its producer, which readers wait for, with `outputs: [{table}]`"
                        f" on one node, or put `--@exclude_output={table}` in the SQL of the others",
                    )

    def for_reader(self, table: str, connection: str) -> list[Output]:
        inferred = self._inferred.get(table, {}).get(connection)
        return [*self._declared.get(table, ()), *([inferred] if inferred else ())]

    def named(self, word: str, connection: str | None) -> list[Output]:
        """The tables that `after` may mean: on any connection, unless the child's own has one."""
        inferred = self._inferred.get(fold(word), {})
        return [inferred[connection]] if connection in inferred else list(inferred.values())

    def inferred_names(self) -> list[str]:
        return list(self._inferred)


def _speaks_for(declarer: NodeTables | None, table: str, writer: NodeTables) -> bool:
    """A node that writes a table of that name in another database does not speak for this one."""
    return declarer is None or declarer.connection == writer.connection or table not in declarer.writes
