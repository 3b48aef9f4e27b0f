"""Chooses the instance that a triggered instance waits for, when its parent is outside its run."""

from collections.abc import Collection
from datetime import date

from sqlalchemy import Connection

from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance_keys import instance_key, node_number_of
from dawnline.core.model.states import PENDING, SkipReason
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.timetable import Timetable
from dawnline.core.store import edges, instances, triggered_runs
from dawnline.core.store.catalog import Catalog


def outside_parent(
    connection: Connection, catalog: Catalog, now: float, number: int, *, for_results: bool
) -> int:
    """Return the key of the node's latest due instance, or else of its next one. It may not be stored.

    An instance from before the node's first deploy is skipped, so its success proves nothing. It is chosen
    only if there is no better one. With `for_results`, the instances that a calendar or `catchup` skips are
    passed over too, because they have no results. Triggered instances count only for a manual node,
    because that is how such a node usually runs.
    """
    node = catalog.nodes[number]
    if node.schedule.manual and (key := triggered_runs.latest_asked_for(connection, number, now)):
        return key
    ignored = [SkipReason.BEFORE_DEPLOY]
    if for_results:
        ignored += [SkipReason.CALENDAR, SkipReason.CATCHUP]
    key = triggered_runs.latest_due(connection, number, now, ignored)
    has_nothing_to_check = node.task is None and not node.after
    if key is None and (for_results or has_nothing_to_check):
        key = triggered_runs.latest_due(connection, number, now)
    today = day_of(now, node.timezone)
    return (
        key
        or triggered_runs.next_scheduled(connection, number, now)
        or triggered_runs.latest_due(connection, number, now)
        or first_planned_key(node, number, max(today, node.valid_from or today))
    )


def first_planned_key(node: Node, number: int, day: date) -> int:
    """Return the key that the node's first instance of the day would have."""
    timetable = Timetable({node.name: node})
    # A zone can skip a date altogether.
    instants = timetable.times(node.name, day).instants or timetable.times(node.name, day + DAY).instants
    return instance_key(number, instants[0])


def follow_first_runs(transaction: EngineTransaction, numbers: Collection[int]) -> None:
    """Update the triggered instances that wait for a missing or future instance of these nodes.

    A person has now started these nodes, so they wait for that instance instead.
    """
    connection = transaction.connection
    waiting = [instance.key for instance in triggered_runs.instances_in(connection, PENDING)]
    outside = [edge for edge in edges.to_parents(connection, waiting) if edge.kind is EdgeKind.LATEST]
    stored = instances.by_keys(connection, {edge.parent for edge in outside})
    moved = {}
    for edge in outside:
        number = node_number_of(edge.parent)
        is_due = edge.parent in stored and stored[edge.parent].due <= transaction.now
        has_run = edge.parent in stored and stored[edge.parent].has_run
        if number in numbers and not (is_due or has_run or edge.optional):
            moved[edge] = outside_parent(
                connection, transaction.catalog, transaction.now, number, for_results=False
            )
    children = {edge.child for edge in moved}
    edges.remove_to_parents(connection, children, EdgeKind.LATEST)
    transaction.add_edges(
        [edge._replace(parent=moved.get(edge, edge.parent)) for edge in outside if edge.child in children]
    )
