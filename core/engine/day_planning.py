"""Turns the plan for a day into stored instances."""

from collections.abc import Collection, Sequence
from datetime import date

from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import FreezeReason, SkipReason
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances
from dawnline.core.store.edges import Edge, to_children


class DayPlanner:
    """Plans a day's instances. An *instant* is a scheduled time, as a Unix timestamp.

    If a node already has stored instances on a day, the plan uses their instants, even if the node's
    schedule has changed. For the (node number, day) pairs in `rescheduled`, it uses the schedule instead.
    """

    def __init__(
        self, transaction: EngineTransaction, rescheduled: Collection[tuple[int, date]] = ()
    ) -> None:
        self.transaction = transaction
        self._rescheduled = rescheduled
        self._catalog = transaction.catalog
        self._instants: dict[date, dict[int, list[int]]] = {}

    @property
    def _planner(self) -> Planner:
        # It is not kept, because that would be a cycle, which holds the transaction until a collection.
        return Planner(self._catalog.project, self._kept_instants)

    def stored_instants(self, day: date) -> dict[int, list[int]]:
        """Return the instants that are stored for the day, by node number.

        The result is this planner's own cache. If the caller changes it, later plans use the changed times.
        """
        if day not in self._instants:
            self._instants[day] = instances.instants_on(self.transaction.connection, day)
        return self._instants[day]

    def instance_count(self, number: int, day: date) -> int:
        return len(self._planner.instants(self._catalog.entries[number].name, day))

    def draft(
        self, day: date, numbers: Collection[int], manual: Collection[int] = ()
    ) -> tuple[list[Instance], list[Edge]]:
        """Return the nodes' instances and edges for the day, without storing them.

        A node with a manual schedule gets an instance only if it is also in `manual`.
        """
        entries = self._catalog.entries
        number_of = self._catalog.numbers
        names = [entries[number].name for number in numbers]
        manual_names = {entries[number].name for number in manual}
        drafts: list[Instance] = []
        edges: list[Edge] = []
        for planned in self._planner.plan(day, names, manual=manual_names):
            entry = entries[number_of[planned.node]]
            key = instance_key(entry.number, planned.scheduled)
            draft = Instance(key, entry.number, planned.scheduled, day, due=planned.scheduled)
            # `hold` says why an instance is frozen, and `dry_run` says why it is skipped.
            draft.hold = FreezeReason.PAUSE if entry.paused else None
            if planned.left_out:  # The node's schedule or calendar does not include this day.
                draft.dry_run = SkipReason.CALENDAR
            elif planned.scheduled < entry.since:  # `since` is when the node was deployed as a new node.
                draft.dry_run = SkipReason.BEFORE_DEPLOY
            drafts.append(draft)
            edges += [
                Edge(key, instance_key(number_of[node], scheduled), kind, kind.is_optional)
                for node, scheduled, kind in planned.parents
            ]
        self._skip_new_descendants(day, numbers, drafts, edges)
        if missed := self.transaction.missed_days():
            # A parent on a missed day will be stored, so its child must wait even while it is not.
            edges = [
                edge._replace(optional=False) if edge.optional and missed.includes_key(edge.parent) else edge
                for edge in edges
            ]
        return drafts, edges

    def _kept_instants(self, node: str, day: date) -> Sequence[int] | None:
        number = self._catalog.numbers[node]
        return None if (number, day) in self._rescheduled else self.stored_instants(day).get(number)

    def _skip_new_descendants(
        self, day: date, numbers: Collection[int], drafts: list[Instance], edges: list[Edge]
    ) -> None:
        """Skip the instances of new nodes that are downstream of an instance skipped as BEFORE_DEPLOY.

        For example, the new nodes `load` (02:00) and `publish` (09:00) are deployed at 08:00. Today's `load`
        is skipped. So `publish` must be skipped too, or it would publish data that was never loaded.
        """
        entries = self._catalog.entries
        new_nodes = {
            number for number in numbers if day_of(entries[number].since, entries[number].timezone) >= day
        }
        if not new_nodes:
            return
        by_key = {draft.key: draft for draft in drafts}
        children: dict[int, list[Instance]] = {}
        for edge in edges:
            if edge.kind is not EdgeKind.PREVIOUS and by_key[edge.child].node_number in new_nodes:
                children.setdefault(edge.parent, []).append(by_key[edge.child])
        stored_parents = instances.by_keys(self.transaction.connection, children.keys() - by_key.keys())
        stack = [
            each for each in (*drafts, *stored_parents.values()) if each.dry_run is SkipReason.BEFORE_DEPLOY
        ]
        while stack:
            for child in children.pop(stack.pop().key, ()):
                child.dry_run = child.dry_run or SkipReason.BEFORE_DEPLOY
                stack.append(child)


def store_day(
    transaction: EngineTransaction, day: date, numbers: Collection[int], manual: Collection[int] = ()
) -> set[int]:
    """Store instances for those of the nodes that have none on the day. Return their keys."""
    added, child_edges = store_missing(DayPlanner(transaction), day, numbers, manual)
    break_deadlocks(transaction, {edge.parent for edge in child_edges})
    return added


def store_missing(
    planner: DayPlanner, day: date, numbers: Collection[int], manual: Collection[int] = ()
) -> tuple[set[int], list[Edge]]:
    """Store the missing instances. Return their keys, and the stored edges that name them as parents.

    Those edges may now be part of a deadlock, so the caller must call `break_deadlocks`.
    """
    transaction = planner.transaction
    absent = [number for number in numbers if number not in planner.stored_instants(day)]
    drafts, edges = planner.draft(day, absent, manual)
    if missed := transaction.missed_days():
        for draft in filter(missed.will_skip, drafts):
            draft.dry_run = draft.dry_run or SkipReason.CATCHUP
    # After a change of zone, an instant may already be stored under a neighbouring day.
    already_stored = instances.by_keys(transaction.connection, (draft.key for draft in drafts))
    added = {draft.key for draft in drafts} - already_stored.keys()
    child_edges = to_children(transaction.connection, added)
    transaction.add([draft for draft in drafts if draft.key in added])
    transaction.add_edges([edge for edge in edges if edge.child in added])
    return added, child_edges
