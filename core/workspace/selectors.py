"""Finds the instances that a selector matches, such as the failed ones of one workflow."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from operator import attrgetter

from dawnline.core.common.names import choose, fold
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.states import SKIPPED, UNSUCCESSFUL, ShownState, State, shown_state
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import instances, items
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.missed_days import require_stored


@dataclass(frozen=True, slots=True)
class InstanceSelector:
    """Selects the instances that match one value of every field that is not empty."""

    states: tuple[ShownState, ...] = ()  # `succeeded` includes the skipped instances
    days: tuple[date, ...] = ()  # Without a day, it is today in each node's zone.
    workflows: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    connections: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()


class SelectorMatches:
    """Applies a selector to one snapshot. Raises UsageError if it has a name that the project lacks."""

    def __init__(self, snapshot: Snapshot, selector: InstanceSelector) -> None:
        self._snapshot = snapshot
        self._selector = _with_declared_names(snapshot.catalog, selector)
        self._zones = _zones_of_nodes(snapshot.catalog, self._selector)
        zones = set(self._zones.values()) or {snapshot.catalog.settings.timezone}
        self._days = {zone: set(selector.days) or {day_of(snapshot.now, zone)} for zone in zones}

    def __str__(self) -> str:
        """Return the selector as options, with the days that it stands for."""
        selector = self._selector
        options: dict[str, Iterable[object]] = {
            "state": selector.states,
            "workflow": selector.workflows,
            "owner": selector.owners,
            "connection": selector.connections,
            "node": selector.nodes,
            "day": sorted(selector.days),
        }
        text = " ".join(f"--{option} {value}" for option, values in options.items() for value in values)
        if selector.days:
            return text
        today = " or ".join(map(str, _all_days(self._days)))
        by_zone = ", by each node's zone" if len(_all_days(self._days)) > 1 else ""
        return f"{text} today ({today}{by_zone})".lstrip()

    def stored_instances(self) -> list[Instance]:
        """Do the same as `instances`, without the missed days that are not stored yet."""
        return self._on_days(self._days, self._selector.states)

    def instances(self) -> list[Instance]:
        """Return the scheduled and the triggered instances that match, in order of time."""
        states = self._selector.states
        if not states or not {State.WAITING, State.SUCCEEDED, SKIPPED}.isdisjoint(states):
            require_stored(self._snapshot, self._zones.keys(), self._selector.days)
        return self.stored_instances()

    def items_of_running_loops(self) -> list[Instance]:
        """Return the unsuccessful items that match, of the loops that are still running."""
        states = UNSUCCESSFUL.intersection(self._selector.states or UNSUCCESSFUL)
        running = self._on_days(self._days, [State.RUNNING]) if states else []
        loops = [each.key for each in running if each.is_running_loop]
        return [item for loop in loops for item in items.of_loop(self._snapshot.connection, loop, states)]

    def yesterday_hint(self) -> str | None:
        """Return a sentence about yesterday's matches, if the selector names no day and there are any."""
        if self._selector.days:
            return None
        yesterday = {zone: {day - DAY for day in days} for zone, days in self._days.items()}
        found = self._on_days(yesterday, self._selector.states)
        if not found:
            return None
        options = " ".join(f"--day {day}" for day in sorted({each.day for each in found}))
        matches = "1 match" if len(found) == 1 else f"{len(found):,} matches"
        return f"Yesterday has {matches}: use {options}."

    def _on_days(self, days: dict[str, set[date]], states: Collection[ShownState]) -> list[Instance]:
        stored_states = {state if isinstance(state, State) else State.SUCCEEDED for state in states}
        is_every_node = len(self._zones) == len(self._snapshot.catalog.entries)
        found = instances.matching(
            self._snapshot.connection,
            days=_all_days(days),
            nodes=None if is_every_node else list(self._zones),
            states=stored_states or None,
            triggered=True,
        )
        if SKIPPED in states and State.SUCCEEDED not in states:  # Skipped instances are stored as succeeded.
            found = [each for each in found if shown_state(each.state, each.dry_run) in states]
        on_days = (each for each in found if each.day in days[self._zones[each.node_number]])
        return sorted(on_days, key=attrgetter("scheduled", "key"))


def _all_days(days_by_zone: dict[str, set[date]]) -> list[date]:
    return sorted({day for days in days_by_zone.values() for day in days})


def _with_declared_names(catalog: Catalog, selector: InstanceSelector) -> InstanceSelector:
    """Spell each name as the project does. Removed nodes count, because their instances remain."""

    def declared(kind: str, typed: tuple[str, ...], known: Iterable[str]) -> tuple[str, ...]:
        choices = sorted(set(known)) if typed else []
        return tuple(dict.fromkeys(choose(kind, choices, name) for name in typed))

    entries = catalog.entries.values()
    return replace(
        selector,
        workflows=declared("workflow", selector.workflows, (each.workflow for each in entries)),
        owners=declared("owner", selector.owners, (each.owner for each in entries if each.owner)),
        connections=declared("connection", selector.connections, catalog.settings.connections),
        nodes=tuple(catalog.find(name).name for name in selector.nodes),
    )


def _zones_of_nodes(catalog: Catalog, selector: InstanceSelector) -> dict[int, str]:
    """Return the time zone of each node that matches, by the node's number."""
    entries = list(catalog.entries.values())
    if selector.nodes:
        entries = [each for each in entries if each.name in selector.nodes]
    if workflows := set(map(fold, selector.workflows)):
        entries = [each for each in entries if fold(each.workflow) in workflows]
    if owners := set(map(fold, selector.owners)):
        entries = [each for each in entries if fold(each.owner or "") in owners]
    if selector.connections:
        # These are exactly the nodes that a pause of the connection would hold.
        covers = PauseSchedule(catalog.settings).covers
        targets = [PauseTarget(PauseScope.CONNECTION, name) for name in selector.connections]
        entries = [
            each for each in entries if any(covers(target, catalog.nodes[each.number]) for target in targets)
        ]
    return {each.number: each.timezone for each in entries}
