"""Finds instances, and reads their details."""

import json
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from dawnline.core.common.env_references import for_display
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.common.time_zones import day_of
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.ids import InstanceReference, parse_reference, split_item_id
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import (
    is_scheduled_key,
    node_number_of,
    run_of,
    split_key,
    triggered_key,
)
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, UNSUCCESSFUL, ShownState, State, stored_counts
from dawnline.core.scheduling.conditions import awaited_by_cleanup
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.parameters import instance_values
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.wait_reasons import WaitAnalysis, WaitReason
from dawnline.core.store import attempts, edges, instances, items, polls, requests, results, retention
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.upstream import StoredUpstream
from dawnline.core.store.workers import label_of
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, EdgeView, Health, InstanceDetail, InstanceView, view_of
from dawnline.core.workspace.workers import worker_remarks

LARGE_DAY = 5000  # a day with more instances than this is slow to read
_UPCOMING_SHOWN_FIRST = 60


@dataclass(frozen=True, slots=True)
class _CachedDay:
    day: date
    change_number: int
    positions: dict[int, int]  # the index in `in_order` of each instance, by its key
    in_order: Sequence[InstanceView]


class Instances:
    """Gives the front ends access to instances."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._cached_days: list[_CachedDay] = []

    def on_day(self, day: date) -> Sequence[InstanceView]:
        """Return a day's instances in order of time.

        Only the changes since the last call are read. If nothing has changed, the same list is returned.
        """
        cached = next((each for each in self._cached_days if each.day == day), None)
        with self._state.snapshot() as snapshot:
            if cached and cached.change_number < snapshot.lease.last_structure_change:
                cached = None
            changed_after = cached.change_number if cached else None
            changed = instances.matching(
                snapshot.connection, days=[day], changed_after=changed_after, triggered=True
            )
        positions = cached.positions if cached else {}
        in_order = cached.in_order if cached else []
        changed_views = [view_of(instance, snapshot.catalog) for instance in changed]
        has_new_instances = any(view.key not in positions for view in changed_views)
        if has_new_instances:
            by_key = {view.key: view for view in (*in_order, *changed_views)}
            in_order = sorted(by_key.values(), key=attrgetter("key"))
            positions = {view.key: position for position, view in enumerate(in_order)}
        elif changed_views:
            in_order = list(in_order)  # a copy, because callers still hold the old list
            for view in changed_views:
                in_order[positions[view.key]] = view
        # The cache holds two days: this one, and the one that was read before it.
        other_days = [each for each in self._cached_days if each.day != day]
        self._cached_days = [
            _CachedDay(day, snapshot.lease.change_number, positions, in_order),
            *other_days[:1],
        ]
        return in_order

    def first_rows_of_large_day(self, day: date) -> list[InstanceView]:
        """Return the failed, running and next instances, to show while a large day is being read.

        The list is empty if the day is small, or if a day has been read before.
        """
        with self._state.snapshot() as snapshot:
            if self._cached_days or not instances.more_on_day_than(snapshot.connection, day, LARGE_DAY):
                return []
            found = instances.matching(snapshot.connection, days=[day], states=UNSUCCESSFUL | ACTIVE)
            found += instances.next_on_day(snapshot.connection, day, snapshot.now, _UPCOMING_SHOWN_FIRST)
        return sorted({view_of(instance, snapshot.catalog) for instance in found}, key=attrgetter("key"))

    def matching(
        self, day: date | None, nodes: Collection[str] = (), states: Collection[State] = ()
    ) -> list[InstanceView]:
        """Return the instances that match. With no day, use today in each node's own zone."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
            day_by_zone = {zone: day or day_of(snapshot.now, zone) for zone in catalog.all_zones}
            numbers = {catalog.find(name).number for name in nodes}
            found = instances.matching(
                snapshot.connection,
                days=set(day_by_zone.values()),
                nodes=numbers or None,
                states=states or None,
                triggered=True,
            )
        views = (view_of(instance, catalog) for instance in found)
        return [view for view in views if view.day == day_by_zone[view.zone]]

    def counts_today(self) -> Counter[State]:
        """Count each node's instances of today by their stored state."""
        return stored_counts(self.shown_counts_today())

    def ran_early(self) -> list[InstanceView]:
        """Return the instances that ran before their time, because the clock was ahead."""
        with self._state.snapshot() as snapshot:
            tried = instances.scheduled_after(snapshot.connection, snapshot.now, only_with_attempts=True)
        views = (view_of(instance, snapshot.catalog) for instance in tried)
        return [view for view in views if view.ran_early(snapshot.now)]

    def shown_counts_today(self) -> Counter[ShownState]:
        with self._state.snapshot() as snapshot:
            day_by_zone = {zone: day_of(snapshot.now, zone) for zone in snapshot.catalog.all_zones}
            return instances.count_on_days(snapshot.connection, day_by_zone)

    def is_purged(self, day: date) -> bool:
        """Return whether retention has deleted any instance of that day."""
        with self._state.snapshot() as snapshot:
            return retention.is_purged(snapshot.connection, day)

    def find(self, text: str) -> InstanceView:
        """Find an instance by its id. `node@DAY` or `node` is enough if it names only one."""
        loop_id, item = split_item_id(text)
        if item is not None:
            return self.find_item(self.find(loop_id), item)
        reference = parse_reference(text)
        with self._state.snapshot() as snapshot:
            entry = snapshot.catalog.find(reference.node)
            if reference.run is not None:
                key = triggered_key(entry.number, reference.run)
                return view_of(_read_instance(snapshot, key), snapshot.catalog)
            day = reference.day or day_of(snapshot.now, entry.timezone)
            # After a change of zone, the date in an id may be one day before or after the instance's day.
            stored = instances.matching(
                snapshot.connection, days=[day - DAY, day, day + DAY], nodes=[entry.number]
            )
        nearby = [view_of(instance, snapshot.catalog) for instance in stored]
        on_day = [view for view in nearby if view.day == day]
        if reference.clock is None:
            matches = on_day
        else:
            matches = [view for view in nearby if reference.matches(view.scheduled, view.zone)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UsageError(f"{text} could be any of {len(matches)} instances: {_short_id_list(matches)}")
        if on_day:
            raise UsageError(f"there is no instance {text}; that day has {_short_id_list(on_day)}")
        if self.is_purged(day):
            raise UsageError(f"{entry.name} has no instance on {day}: retention has deleted from that day")
        hint = f"; `dawnline run --day {day} --node {entry.name}` runs it" if entry.live else ""
        raise UsageError(f"{entry.name} has no instance on {day}{hint}")

    def items(self, loop: int) -> list[InstanceView]:
        """Return the items of a loop, in the order of its list."""
        with self._state.snapshot() as snapshot:
            if _read_instance(snapshot, loop).items is None:
                return []
            return [view_of(item, snapshot.catalog) for item in items.of_loop(snapshot.connection, loop)]

    def item_counts(self, loops: Collection[int]) -> dict[int, Counter[State]]:
        """Count the items of each of these loops by their state."""
        with self._state.snapshot() as snapshot:
            return items.count_states(snapshot.connection, loops)

    def find_item(self, loop: InstanceView, value: str) -> InstanceView:
        found = {item.item or "": item for item in self.items(loop.key)}
        if value in found:
            return found[value]
        if not found:
            raise UsageError(f"{loop.id} has no items")
        raise UsageError(f"{loop.id}: {unknown_name_message('item', value, found)}")

    def find_parent(self, key: int, text: str) -> EdgeView:
        """Find the edge to one of an instance's parents. The parent need not be stored."""
        reference = parse_reference(text)
        detail = self.detail(key)
        with self._state.snapshot() as snapshot:
            entry = snapshot.catalog.find(reference.node)
        matches = []
        for edge in detail.parents:
            if node_number_of(edge.key) == entry.number and _names_key(reference, edge.key, entry.timezone):
                matches.append(edge)
        if len(matches) > 1:
            raise UsageError(f"{text} could be any of {len(matches)} parents: {_short_id_list(matches)}")
        if not matches:
            hint = f"its parents are {_short_id_list(detail.parents)}" if detail.parents else "it has none"
            raise UsageError(f"{text} is not a parent of {detail.instance.id}; {hint}")
        return matches[0]

    def get(self, keys: Collection[int]) -> list[InstanceView]:
        """Return the stored instances with these keys, in order of time."""
        with self._state.snapshot() as snapshot:
            found = instances.by_keys(snapshot.connection, keys)
        return [view_of(instance, snapshot.catalog) for instance in found.values()]

    def polls(self) -> dict[int, Poll]:
        """Return the progress of each running check, by the key of its instance."""
        with self._state.snapshot() as snapshot:
            return _polls(snapshot, instances.active(snapshot.connection))

    def pools(self) -> dict[str, tuple[int, int]]:
        """Return, for each pool, how many slots are in use and how many it has."""
        with self._state.snapshot() as snapshot:
            running = instances.active(snapshot.connection)
        nodes = (snapshot.catalog.nodes[each.node_number] for each in running if not each.is_running_loop)
        used = Counter(node.pool for node in nodes if node.takes_slot)
        return {name: (used[name], slots) for name, slots in snapshot.catalog.settings.pools.items()}

    def attempts(self, key: int) -> list[AttemptView]:
        with self._state.snapshot() as snapshot:
            return [
                attempt_view(each, self._state) for each in attempts.of_instance(snapshot.connection, key)
            ]

    def detail(self, key: int) -> InstanceDetail:
        with self._state.snapshot() as snapshot:
            connection = snapshot.connection
            catalog = snapshot.catalog
            instance = _read_instance(snapshot, key)
            node = catalog.nodes[instance.node_number]
            history = attempts.of_instance(connection, key)
            values = instance_values(node, catalog.settings.variables, instance)
            if history and instance.state not in PENDING and not instance.dry_run:
                values |= json.loads(history[-1].values or "{}")  # These hold the results that it read.
            parent_edges = edges.to_parents(connection, [key])
            child_edges = edges.to_children(connection, [key])
            neighbour_keys = [edge.parent for edge in parent_edges] + [edge.child for edge in child_edges]
            neighbours = instances.by_keys(connection, neighbour_keys)
            return InstanceDetail(
                instance=view_of(instance, catalog),
                node=node,
                params={name: for_display(values[name]) for name in node.params},
                parents=[_edge_view(edge, edge.parent, neighbours, catalog) for edge in parent_edges],
                children=[_edge_view(edge, edge.child, neighbours, catalog) for edge in child_edges],
                attempts=[attempt_view(each, self._state) for each in history],
                poll=_polls(snapshot, [instance]).get(key),
                last_request=requests.read(connection, instance.request) if instance.request else None,
                results=results.of_instances(connection, [instance]),
            )

    def why(self, key: int) -> list[WaitReason]:
        """Return why an instance has not succeeded. Reasons that need a person come first."""
        with self._state.snapshot() as snapshot:
            return analyse_waits(snapshot, [_read_instance(snapshot, key)]).wait_reasons(key)


def analyse_waits(snapshot: Snapshot, wanted: Collection[Instance]) -> WaitAnalysis:
    """Read these instances and, level by level, the ancestors that block them. Return their analysis."""
    known = {instance.key: instance for instance in wanted}
    blockers: dict[int, list[int]] = {}
    level = wanted
    while level:
        level_blockers = _blockers(snapshot, level)
        blockers |= level_blockers
        new_parents = {
            parent for parents in level_blockers.values() for parent in parents if parent not in known
        }
        next_level = instances.by_keys(snapshot.connection, new_parents)
        known |= next_level
        level = next_level.values()
    catalog = snapshot.catalog
    engine = snapshot.engine
    running = [each for each in instances.active(snapshot.connection) if not each.is_running_loop]
    remarks, unserved = worker_remarks(snapshot, running)
    named = known | {each.key: each for each in running}  # Only its row says which item an item is.
    return WaitAnalysis(
        instances=known,
        blockers=blockers,
        running=running,
        polls=_polls(snapshot, [instance for instance in known.values() if instance.state in ACTIVE]),
        nodes=catalog.nodes,
        pools=catalog.settings.pools,
        id_of=lambda key: catalog.id_of_instance(named[key]) if key in named else catalog.id_of(key),
        no_engine=engine.problem,
        dispatching=engine.health in (Health.LIVE, Health.LIMITED),
        now=snapshot.now,
        worker_notes=remarks,
        unserved=unserved,
    )


def _blockers(snapshot: Snapshot, level: Collection[Instance]) -> dict[int, list[int]]:
    """Return what each instance waits for. A running loop waits for its items that have not succeeded."""
    connection = snapshot.connection
    nodes = snapshot.catalog.nodes
    pending = [each for each in level if each.state in PENDING and each.loop is None]
    cleanups = [each for each in pending if nodes[each.node_number].run_if.is_cleanup]
    found = edges.blockers(connection, [each.key for each in pending])
    upstream = StoredUpstream(connection, nodes, cleanups)
    for cleanup in cleanups:
        found[cleanup.key] = sorted(awaited_by_cleanup(upstream.ancestors(cleanup.key), upstream))
    for loop in (each for each in level if each.is_running_loop):
        found[loop.key] = [item.key for item in items.of_loop(connection, loop.key, OPEN | UNSUCCESSFUL)]
    return {key: blockers for key, blockers in found.items() if blockers}


def attempt_view(attempt: Attempt, state: ProjectState) -> AttemptView:
    log = None
    mirror = None
    if attempt.log:
        log = state.folder.path / attempt.log
        # With a shared database, a log that is not on this machine is read from a local copy.
        if state.database.is_shared and not (attempt.has_process and os.access(log, os.R_OK)):
            mirror = state.mirror
            log = mirror.path_of(attempt.log)
    values = None
    if attempt.values:
        values = {name: for_display(text) for name, text in json.loads(attempt.values).items()}
    return AttemptView(
        instance=attempt.instance,
        number=attempt.number,
        state=attempt.state,
        cause=attempt.cause,
        version=attempt.version,
        started=attempt.started,
        finished=attempt.finished,
        exit_code=attempt.exit_code,
        reason=attempt.reason,
        log=log,
        worker=label_of(attempt.worker or "") or None,
        mirror=mirror,
        values=values,
    )


def _polls(snapshot: Snapshot, among: Collection[Instance]) -> dict[int, Poll]:
    """Return the progress of the current attempt of each check among these instances."""
    current_attempts = {
        each.key: each.attempts
        for each in among
        if task_kind(snapshot.catalog.entries[each.node_number].kind).is_polled
    }
    return {
        key: poll
        for key, poll in polls.by_instances(snapshot.connection, current_attempts).items()
        if poll.attempt == current_attempts[key]
    }


def _names_key(reference: InstanceReference, key: int, zone: str) -> bool:
    if is_scheduled_key(key):
        return reference.run is None and reference.matches(split_key(key)[1], zone)
    return reference.day is None and reference.run in (None, run_of(key))


def _read_instance(snapshot: Snapshot, key: int) -> Instance:
    if (instance := instances.by_keys(snapshot.connection, [key]).get(key)) is None:
        raise UsageError(f"{snapshot.catalog.id_of(key)} does not exist")
    return instance


def _edge_view(edge: Edge, key: int, stored: dict[int, Instance], catalog: Catalog) -> EdgeView:
    """Return the view of an edge. `key` is the instance at the far end."""
    other = stored.get(key)
    note = None
    if edge.unlinked:
        note = "unlinked, so not waited for"
    elif other is None:
        note = "not stored, so not waited for" if edge.optional else "missing"

    if edge.kind in (EdgeKind.SAME_CYCLE, EdgeKind.RANGE):
        child = catalog.nodes[node_number_of(edge.child)]
        parent = catalog.entries[node_number_of(edge.parent)]
        origin = next((each.origin for each in child.after if each.node == parent.name), "an earlier version")
    elif edge.kind is EdgeKind.PREVIOUS:
        origin = "previous cycle"
    elif edge.kind is EdgeKind.LATEST:
        origin = "its latest due instance"
    else:
        origin = "order of a rerun"
    other_view = view_of(other, catalog) if other else None
    return EdgeView(key, catalog.id_of(key), other_view, edge.kind, origin, note)


def _short_id_list(found: Sequence[InstanceView | EdgeView]) -> str:
    ids = [each.id for each in found]
    return ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
