"""Links an instance to a parent whose result it did not read when its edges were stored.

An instance that has run keeps its edges through a deploy. If the deploy makes its node read a new parent's
result, a rerun or a backfill must still wait for that parent, and must find the result.
"""

from collections import defaultdict
from datetime import date

from dawnline.core.common.names import fold
from dawnline.core.engine.day_planning import DayPlanner
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key, node_number_of
from dawnline.core.model.states import OPEN
from dawnline.core.scheduling.parameters import results_needed
from dawnline.core.store import edges, instances


def add_result_edges(transaction: EngineTransaction) -> None:
    """Add the missing edges of the open instances that this transaction has changed."""
    catalog = transaction.catalog
    numbers = {node_number_of(key) for key in transaction.keys_to_reload}
    sources = {
        number: _names_of_sources(catalog.nodes[number])
        for number in numbers
        if number in catalog.entries and catalog.entries[number].live and catalog.nodes[number].reads_results
    }
    keys = [
        key for key in transaction.keys_to_reload if is_scheduled_key(key) and node_number_of(key) in sources
    ]
    if not keys:
        return

    def name_of(key: int) -> str:
        return fold(catalog.entries[node_number_of(key)].name)

    stored = edges.to_parents(transaction.connection, keys)
    missing = {key: set(sources[node_number_of(key)]) for key in keys}
    for edge in stored:
        if edge.kind.is_same_cycle:
            missing[edge.child].discard(name_of(edge.parent))
    by_day: dict[date, list[Instance]] = defaultdict(list)
    for instance in instances.by_keys(transaction.connection, [key for key in keys if missing[key]]).values():
        if instance.state in OPEN:
            by_day[instance.day].append(instance)
    linked = {(edge.child, edge.parent) for edge in stored}
    planner = DayPlanner(transaction)
    new_edges = []
    for day, readers in by_day.items():
        reader_numbers = {reader.node_number for reader in readers}
        _, planned = planner.draft(day, reader_numbers, manual=reader_numbers)
        reader_keys = {reader.key for reader in readers}
        new_edges += [
            edge._replace(optional=True)
            for edge in planned
            if edge.child in reader_keys
            and edge.kind.is_same_cycle
            and name_of(edge.parent) in missing[edge.child]
            and (edge.child, edge.parent) not in linked
        ]
    transaction.add_edges(new_edges)
    break_deadlocks(transaction, {edge.child for edge in new_edges})


def _names_of_sources(node: Node) -> set[str]:
    """Return the folded names of the other nodes whose results this node reads."""
    texts = [*node.params.values(), *node.expressions_outside_params]
    return {fold(each.node) for each in results_needed(node, texts, ()) if not each.is_own(node.name)}
