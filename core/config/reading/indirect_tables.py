"""Adds the tables that a node uses indirectly. They can be found only with the SQL of other nodes.

There are three cases: the node calls a macro or a function, renames a schema, or writes to a partition.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from dawnline.core.common.mistakes import Mistakes
from dawnline.core.config.reading.node_tables import NodeTables, ParsedScript, TableUse
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.sql.lineage.namespace import bare_name
from dawnline.core.sql.lineage.result import Routine, routines_reached


def add_indirect_tables(
    tables: Mapping[str, NodeTables], drafts: Mapping[str, NodeDraft], report: Mistakes
) -> None:
    """Extend the `NodeTables` of each node. Call this after all nodes have been read."""
    routines: dict[str, dict[str, Routine]] = defaultdict(dict)  # by connection and name
    partition_parents: dict[tuple[str, str], str] = {}  # by connection and partition
    written_tables: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # by connection and schema
    for node_tables in tables.values():
        for use in node_tables.writes:
            written_tables[use.connection, use.name.rpartition(".")[0]][bare_name(use.name)] = None
        for script in node_tables.scripts:
            for function, routine in script.lineage.routines.items():
                if not routine.is_temporary:
                    routines[script.connection][function] = routine
            for partition, parent in script.lineage.partition_parents.items():
                partition_parents[script.connection, partition] = parent
    for name, node_tables in tables.items():
        for script in node_tables.scripts:
            _add_called_tables(node_tables, script, routines[script.connection], drafts[name], report)
            for (old_schema, new_schema), line in script.lineage.renamed_schemas.items():
                for table in written_tables.get((script.connection, old_schema), ()):
                    node_tables.optional_reads.append(script.use(f"{old_schema}.{table}", line))
                    node_tables.publishes.append(script.use(f"{new_schema}.{table}", line))
        for use in node_tables.writes:
            if use.name not in node_tables.only_defines:
                node_tables.publishes += _ancestors(use, partition_parents)


def _add_called_tables(
    node_tables: NodeTables,
    script: ParsedScript,
    project_routines: Mapping[str, Routine],
    draft: NodeDraft,
    report: Mistakes,
) -> None:
    """Add the tables that are used by the macros and functions that the script calls."""
    lineage = script.lineage
    routines = {**project_routines, **lineage.routines} if lineage.routines else project_routines
    has_explicit_edges = lineage.overridden or draft.section.after or draft.section.outputs
    for function, line in lineage.calls.items():
        for name, routine in routines_reached(function, routines).items():
            if routine.is_opaque and not has_explicit_edges:
                report.warn(
                    script.place_of(line),
                    f"{draft.name!r} calls the function {name}, whose tables cannot be seen;"
                    " name them with `--@extra_input=TABLE` and `--@extra_output=TABLE`",
                )
            if name not in lineage.routines:  # The script's own routines are in its lineage already.
                node_tables.optional_reads += _new_uses(routine.reads, script, line)
                node_tables.publishes += _new_uses(routine.writes, script, line)


def _new_uses(names: Iterable[str], script: ParsedScript, line: int) -> list[TableUse]:
    """Return the tables that the script neither writes itself nor names in an override comment."""
    tables = set(map(script.namespace.qualify, names))
    tables -= script.lineage.outputs.keys() | script.lineage.overridden
    return [script.use(table, line) for table in sorted(tables)]


def _ancestors(partition: TableUse, parents: Mapping[tuple[str, str], str]) -> list[TableUse]:
    """Return the partitioned tables that contain a partition. Rows written to it appear in them too."""
    names = [partition.name]
    while (parent := parents.get((partition.connection, names[-1]))) and parent not in names:
        names.append(parent)
    return [TableUse(partition.connection, name, partition.place) for name in names[1:]]
