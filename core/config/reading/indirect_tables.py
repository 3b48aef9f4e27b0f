"""Adds the tables that a node uses through a macro, a schema or a partition that another node defines."""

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
    parents: dict[tuple[str, str], str] = {}  # by connection and partition
    written: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # by connection and schema
    for own in tables.values():
        for use in own.writes:
            written[use.connection, use.name.rpartition(".")[0]][bare_name(use.name)] = None
        for script in own.scripts:
            for function, routine in script.lineage.routines.items():
                if not routine.is_temporary:
                    routines[script.connection][function] = routine
            for partition, parent in script.lineage.partition_parents.items():
                parents[script.connection, partition] = parent
    for name, own in tables.items():
        for script in own.scripts:
            _add_called_tables(own, script, routines[script.connection], drafts[name], report)
            for (old, new), line in script.lineage.renamed_schemas.items():
                for table in written.get((script.connection, old), ()):
                    own.optional_reads.append(script.use(f"{old}.{table}", line))
                    own.publishes.append(script.use(f"{new}.{table}", line))
        for use in own.writes:
            if use.name not in own.only_defines:
                own.publishes += _ancestors(use, parents)


def _add_called_tables(
    own: NodeTables, script: ParsedScript, shared: Mapping[str, Routine], draft: NodeDraft, report: Mistakes
) -> None:
    lineage = script.lineage
    routines = {**shared, **lineage.routines} if lineage.routines else shared
    is_declared = lineage.overridden or draft.section.after or draft.section.outputs
    for function, line in lineage.calls.items():
        for name, routine in routines_reached(function, routines).items():
            if routine.is_opaque and not is_declared:
                report.warn(
                    script.place_of(line),
                    f"{draft.name!r} calls the function {name}, whose tables cannot be seen;"
                    " name them with `--@extra_input=TABLE` and `--@extra_output=TABLE`",
                )
            if name not in lineage.routines:  # The script's own routines are in its lineage already.
                own.optional_reads += _new_uses(routine.reads, script, line)
                own.publishes += _new_uses(routine.writes, script, line)


def _new_uses(names: Iterable[str], script: ParsedScript, line: int) -> list[TableUse]:
    """Return the tables that the script neither writes itself nor names in an override comment."""
    tables = set(map(script.namespace.qualify, names))
    tables -= script.lineage.outputs.keys() | script.lineage.overridden
    return [script.use(table, line) for table in sorted(tables)]


def _ancestors(partition: TableUse, parents: Mapping[tuple[str, str], str]) -> list[TableUse]:
    """Return the partitioned tables that gain the rows of a partition."""
    names = [partition.name]
    while (parent := parents.get((partition.connection, names[-1]))) and parent not in names:
        names.append(parent)
    return [TableUse(partition.connection, name, partition.place) for name in names[1:]]
