"""Turns the plan for a day into stored instances."""

from collections.abc import Collection, Sequence
from datetime import date

from dawnline.core.dispatch.instance import Instance, instance_key
from dawnline.core.dispatch.states import DryRun, Hold
from dawnline.core.engine.ledger import Ledger
from dawnline.core.engine.tangles import untangle
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.planning.planner import Planner
from dawnline.core.store import instances
from dawnline.core.store.edges import Edge, to_children


class Drafter:
    """Plans around what is stored: a node keeps the instants that it already has on a day.

    `redrawn` lists the (node number, day) pairs that may take new ones.
    """

    def __init__(self, ledger: Ledger, redrawn: Collection[tuple[int, date]] = ()) -> None:
        self.ledger, self._redrawn = ledger, redrawn
        self._catalog = ledger.catalog
        self._instants: dict[date, dict[int, list[int]]] = {}
        self._planner = Planner(self._catalog.project, self._kept)

    def stored(self, day: date) -> dict[int, list[int]]:
        if day not in self._instants:
            self._instants[day] = instances.instants_on(self.ledger.connection, day)
        return self._instants[day]

    def size(self, number: int, day: date) -> int:
        """How many instances a node has on a day."""
        return len(self._planner.instants(self._catalog.entries[number].name, day))

    def draft(
        self, day: date, numbers: Collection[int], manual: Collection[int] = ()
    ) -> tuple[list[Instance], list[Edge]]:
        entries, number_of = self._catalog.entries, self._catalog.numbers
        names, named = [entries[n].name for n in numbers], {entries[n].name for n in manual}
        drafts: list[Instance] = []
        edges: list[Edge] = []
        for planned in self._planner.plan(day, names, manual=named):
            entry = entries[number_of[planned.node]]
            key = instance_key(entry.number, planned.scheduled)
            draft = Instance(key, entry.number, planned.scheduled, day, planned.scheduled)
            draft.hold = Hold.PAUSE if entry.paused else None
            if planned.left_out:
                draft.dry_run = DryRun.CALENDAR
            elif planned.scheduled < entry.since:
                draft.dry_run = DryRun.BEFORE_DEPLOY
            drafts.append(draft)
            edges += [
                Edge(key, instance_key(number_of[node], scheduled), kind, kind is not EdgeKind.SAME_CYCLE)
                for node, scheduled, kind in planned.parents
            ]
        self._spread_before_deploy(day, numbers, drafts, edges)
        return drafts, edges

    def _kept(self, node: str, day: date) -> Sequence[int] | None:
        number = self._catalog.numbers[node]
        return None if (number, day) in self._redrawn else self.stored(day).get(number)

    def _spread_before_deploy(
        self, day: date, numbers: Collection[int], drafts: list[Instance], edges: list[Edge]
    ) -> None:
        """So that nothing new publishes from an import that never ran."""
        entries = self._catalog.entries
        new = {n for n in numbers if day_of(entries[n].since, entries[n].timezone) >= day}
        by_key = {draft.key: draft for draft in drafts}
        children: dict[int, list[Instance]] = {}
        for edge in edges if new else ():
            if edge.kind is not EdgeKind.PREVIOUS and by_key[edge.child].node_number in new:
                children.setdefault(edge.parent, []).append(by_key[edge.child])
        outside = instances.by_keys(self.ledger.connection, children.keys() - by_key.keys())
        stack = [each for each in (*drafts, *outside.values()) if each.dry_run is DryRun.BEFORE_DEPLOY]
        while stack:
            for child in children.pop(stack.pop().key, ()):
                child.dry_run = child.dry_run or DryRun.BEFORE_DEPLOY
                stack.append(child)


def store_day(ledger: Ledger, day: date, numbers: Collection[int], manual: Collection[int] = ()) -> set[int]:
    """Give instances to those of the nodes that have none on the day. Returns their keys."""
    added, awaiting = store_absent(Drafter(ledger), day, numbers, manual)
    untangle(ledger, {edge.parent for edge in awaiting})
    return added


def store_absent(
    drafter: Drafter, day: date, numbers: Collection[int], manual: Collection[int] = ()
) -> tuple[set[int], list[Edge]]:
    """Returns their keys, and the edges that led to them already: those may have closed a cycle."""
    ledger = drafter.ledger
    absent = [number for number in numbers if number not in drafter.stored(day)]
    drafts, edges = drafter.draft(day, absent, manual)
    # After a change of zone, an instant may already be stored under a neighbouring day.
    taken = instances.by_keys(ledger.connection, (draft.key for draft in drafts))
    added = {draft.key for draft in drafts} - taken.keys()
    awaiting = to_children(ledger.connection, added)
    ledger.add([draft for draft in drafts if draft.key in added])
    ledger.add_edges([edge for edge in edges if edge.child in added])
    return added, awaiting
