"""The tables that a node uses by way of what another node has defined: a macro, a schema or a partition."""

from collections import defaultdict
from collections.abc import Mapping

from dawnline.core.project.lineage.namespace import bare_name
from dawnline.core.project.lineage.result import Routine, routines_reached
from dawnline.core.project.reading.node_tables import NodeTables, ReadScript, TableUse
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Report


def add_indirect_tables(
    tables: Mapping[str, NodeTables], drafts: Mapping[str, Draft], report: Report
) -> None:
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
    own: NodeTables, script: ReadScript, shared: Mapping[str, Routine], draft: Draft, report: Report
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
            if name not in lineage.routines:  # the script's own routines are in its lineage already
                for names, uses in ((routine.reads, own.optional_reads), (routine.writes, own.publishes)):
                    unseen = (
                        set(map(script.namespace.qualify, names))
                        - lineage.outputs.keys()
                        - lineage.overridden
                    )
                    uses.extend(script.use(table, line) for table in sorted(unseen))


def _ancestors(partition: TableUse, parents: Mapping[tuple[str, str], str]) -> list[TableUse]:
    """Return the partitioned tables that gain the rows of a partition."""
    names = [partition.name]
    while (parent := parents.get((partition.connection, names[-1]))) and parent not in names:
        names.append(parent)
    return [TableUse(partition.connection, name, partition.place) for name in names[1:]]
