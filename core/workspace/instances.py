"""Finds instances, and reads their details."""

import json
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from dawnline.core.common.env_references import shown
from dawnline.core.common.errors import UsageError
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.ids import day_of, parse_reference
from dawnline.core.model.instance import Instance, split_key
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, ShownState, State, stored_counts
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.parameters import instance_values
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.wait_reasons import WaitAnalysis, WaitReason
from dawnline.core.store import attempts, edges, instances, polls, requests, retention
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.workers import label_of
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, EdgeView, Health, InstanceDetail, InstanceView, view_of
from dawnline.core.workspace.workers import whereabouts

LARGE_DAY, _GLANCED = 5000, 60  # instances


@dataclass(frozen=True, slots=True)
class _CachedDay:
    day: date
    change_number: int
    positions: dict[int, int]  # by key
    in_order: Sequence[InstanceView]


class Instances:
    """Gives the front ends access to instances."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._days: list[_CachedDay] = []

    def on_day(self, day: date) -> Sequence[InstanceView]:
        """Return a day's instances in order of time.

        It reads only what has changed since the last call, and returns the same list if nothing has.
        """
        known = next((each for each in self._days if each.day == day), None)
        with self._state.look() as look:
            if known and known.change_number < look.lease.last_structure_change:
                known = None
            changed = instances.matching(
                look.connection, days=[day], changed_after=known.change_number if known else None
            )
        positions, in_order = (known.positions, known.in_order) if known else ({}, [])
        views = [view_of(instance, look.catalog) for instance in changed]
        if any(view.key not in positions for view in views):
            in_order = sorted(
                {view.key: view for view in (*in_order, *views)}.values(), key=attrgetter("key")
            )
            positions = {view.key: position for position, view in enumerate(in_order)}
        elif views:
            in_order = list(in_order)
            for view in views:
                in_order[positions[view.key]] = view
        others = [each for each in self._days if each.day != day]
        self._days = [_CachedDay(day, look.lease.change_number, positions, in_order), *others[:1]]
        return in_order

    def glance(self, day: date) -> list[InstanceView]:
        """For a day that is slow to read, return what has failed, is running or is next.

        For any other day, return an empty list.
        """
        with self._state.look() as look:
            if self._days or not instances.more_on_day_than(look.connection, day, LARGE_DAY):
                return []
            found = instances.matching(look.connection, days=[day], states=UNSUCCESSFUL | ACTIVE)
            found += instances.next_on_day(look.connection, day, look.now, _GLANCED)
        return sorted({view_of(instance, look.catalog) for instance in found}, key=attrgetter("key"))

    def matching(
        self, day: date | None, nodes: Collection[str] = (), states: Collection[State] = ()
    ) -> list[InstanceView]:
        """Return the instances that match. With no day, use today in each node's own zone."""
        with self._state.look() as look:
            catalog = look.catalog
            todays = {zone: day or day_of(look.now, zone) for zone in catalog.all_zones}
            numbers = {catalog.find(name).number for name in nodes}
            found = instances.matching(
                look.connection, days=set(todays.values()), nodes=numbers or None, states=states or None
            )
        views = (view_of(instance, catalog) for instance in found)
        return [view for view in views if view.day == todays[view.zone]]

    def counts_today(self) -> Counter[State]:
        """Count each node's instances of today by their stored state."""
        return stored_counts(self.shown_counts_today())

    def ran_early(self) -> list[InstanceView]:
        """Return the instances that ran before their time, because the clock was ahead."""
        with self._state.look() as look:
            tried = instances.scheduled_after(look.connection, look.now, only_tried=True)
        views = (view_of(instance, look.catalog) for instance in tried)
        return [view for view in views if view.ran_early(look.now)]

    def shown_counts_today(self) -> Counter[ShownState]:
        with self._state.look() as look:
            todays = {zone: day_of(look.now, zone) for zone in look.catalog.all_zones}
            return instances.count_on_days(look.connection, todays)

    def is_purged(self, day: date) -> bool:
        """Return whether retention has deleted any instance of that day."""
        with self._state.look() as look:
            return retention.is_purged(look.connection, day)

    def find(self, text: str) -> InstanceView:
        """Find an instance by its id. `node@DAY` or `node` is enough if it names only one."""
        reference = parse_reference(text)
        with self._state.look() as look:
            entry = look.catalog.find(reference.node)
            day = reference.day or day_of(look.now, entry.timezone)
            # After a change of zone, an id may spell a date beside the day that its instance belongs to.
            near = instances.matching(look.connection, days=[day - DAY, day, day + DAY], nodes=[entry.number])
        around = [view_of(instance, look.catalog) for instance in near]
        found = views = [view for view in around if view.day == day]
        if reference.clock is not None:
            found = [view for view in around if reference.matches(view.scheduled, view.zone)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{text} could be any of {len(found)} instances: {_some(found)}")
        if views:
            raise UsageError(f"there is no instance {text}; that day has {_some(views)}")
        if self.is_purged(day):
            raise UsageError(f"{entry.name} has no instance on {day}: retention has deleted from that day")
        create = f"; `dawnline run --day {day} --node {entry.name}` runs it" if entry.live else ""
        raise UsageError(f"{entry.name} has no instance on {day}{create}")

    def find_parent(self, key: int, text: str) -> EdgeView:
        """Find the edge to one of an instance's parents. The parent need not be stored."""
        reference = parse_reference(text)
        detail = self.detail(key)
        with self._state.look() as look:
            entry = look.catalog.find(reference.node)
        found = [
            link
            for link in detail.parents
            if split_key(link.key)[0] == entry.number
            and reference.matches(split_key(link.key)[1], entry.timezone)
        ]
        if len(found) > 1:
            raise UsageError(f"{text} could be any of {len(found)} parents: {_some(found)}")
        if not found:
            its = f"its parents are {_some(detail.parents)}" if detail.parents else "it has none"
            raise UsageError(f"{text} is not a parent of {detail.instance.id}; {its}")
        return found[0]

    def get(self, keys: Collection[int]) -> list[InstanceView]:
        """Return the stored instances with these keys, in order of time."""
        with self._state.look() as look:
            found = instances.by_keys(look.connection, keys)
        return [view_of(instance, look.catalog) for instance in found.values()]

    def polls(self) -> dict[int, Poll]:
        """Return the progress of each running check, by the key of its instance."""
        with self._state.look() as look:
            return _polls(look, instances.matching(look.connection, states=[State.RUNNING]))

    def pools(self) -> dict[str, tuple[int, int]]:
        """Return, for each pool, how many slots are in use and how many it has."""
        with self._state.look() as look:
            running = instances.matching(look.connection, states=ACTIVE)
        used = Counter(
            node.pool for each in running if (node := look.catalog.nodes[each.node_number]).takes_slot
        )
        return {name: (used[name], slots) for name, slots in look.catalog.settings.pools.items()}

    def attempts(self, key: int) -> list[AttemptView]:
        with self._state.look() as look:
            return [attempt_view(each, self._state) for each in attempts.of_instance(look.connection, key)]

    def detail(self, key: int) -> InstanceDetail:
        with self._state.look() as look:
            connection = look.connection
            catalog = look.catalog
            instance = _stored(look, key)
            node = catalog.nodes[instance.node_number]
            values = instance_values(node, catalog.settings.variables, instance.scheduled, instance.values)
            above = edges.to_parents(connection, [key])
            below = edges.to_children(connection, [key])
            ends = instances.by_keys(connection, [*(e.parent for e in above), *(e.child for e in below)])
            return InstanceDetail(
                instance=view_of(instance, catalog),
                node=node,
                params={name: shown(values[name]) for name in node.params},
                parents=[_link(edge, edge.parent, ends, catalog) for edge in above],
                children=[_link(edge, edge.child, ends, catalog) for edge in below],
                attempts=[attempt_view(a, self._state) for a in attempts.of_instance(connection, key)],
                poll=_polls(look, [instance]).get(key),
                last_request=requests.read(connection, instance.request) if instance.request else None,
            )

    def why(self, key: int) -> list[WaitReason]:
        """Return why an instance has not succeeded. Reasons that need a person come first."""
        with self._state.look() as look:
            return situation(look, [_stored(look, key)]).wait_reasons(key)


def situation(look: Snapshot, wanted: Collection[Instance]) -> WaitAnalysis:
    known = {instance.key: instance for instance in wanted}
    blockers: dict[int, list[int]] = {}
    level = wanted
    while level:
        above = edges.blockers(look.connection, [each.key for each in level if each.state in PENDING])
        blockers |= above
        unseen = {parent for parents in above.values() for parent in parents if parent not in known}
        fresh = instances.by_keys(look.connection, unseen)
        known |= fresh
        level = fresh.values()
    catalog = look.catalog
    engine = look.engine
    running = instances.matching(look.connection, states=ACTIVE)
    remarks, unserved = whereabouts(look, running)
    return WaitAnalysis(
        instances=known,
        blockers=blockers,
        running=running,
        polls=_polls(look, [instance for instance in known.values() if instance.state in ACTIVE]),
        nodes=catalog.nodes,
        pools=catalog.settings.pools,
        id_of=catalog.id_of,
        no_engine=engine.problem,
        dispatching=engine.health in (Health.LIVE, Health.LIMITED),
        now=look.now,
        whereabouts=remarks,
        unserved=unserved,
    )


def attempt_view(attempt: Attempt, state: ProjectState) -> AttemptView:
    log = state.folder.path / attempt.log if attempt.log else None
    mirror = None
    if (
        attempt.log
        and state.database.is_shared
        and not (log and attempt.has_process and os.access(log, os.R_OK))
    ):
        log = state.mirror.path_of(attempt.log)
        mirror = state.mirror
    same = {name: getattr(attempt, name) for name in AttemptView.__slots__[:-4]}
    values = (
        {name: shown(text) for name, text in json.loads(attempt.values).items()} if attempt.values else None
    )
    return AttemptView(
        **same, log=log, worker=label_of(attempt.worker or "") or None, mirror=mirror, values=values
    )


def _polls(look: Snapshot, among: Collection[Instance]) -> dict[int, Poll]:
    """Return the progress of the current attempt of each check among these instances."""
    checks = {
        each.key: each.attempts
        for each in among
        if task_kind(look.catalog.entries[each.node_number].kind).is_polled
    }
    return {
        key: poll
        for key, poll in polls.by_instances(look.connection, checks).items()
        if poll.attempt == checks[key]
    }


def _stored(look: Snapshot, key: int) -> Instance:
    if (instance := instances.by_keys(look.connection, [key]).get(key)) is None:
        raise UsageError(f"{look.catalog.id_of(key)} does not exist")
    return instance


def _link(edge: Edge, key: int, stored: dict[int, Instance], catalog: Catalog) -> EdgeView:
    other = stored.get(key)
    note = None
    if edge.unlinked:
        note = "unlinked, so not waited for"
    elif other is None:
        note = "not stored, so not waited for" if edge.optional else "missing"
    origin = "previous cycle" if edge.kind is EdgeKind.PREVIOUS else "order of a rerun"
    if edge.kind in (EdgeKind.SAME_CYCLE, EdgeKind.RANGE):
        child = catalog.nodes[split_key(edge.child)[0]]
        parent = catalog.entries[split_key(edge.parent)[0]]
        origin = next((each.origin for each in child.after if each.node == parent.name), "an earlier version")
    return EdgeView(
        key, catalog.id_of(key), view_of(other, catalog) if other else None, edge.kind, origin, note
    )


def _some(found: Sequence[InstanceView | EdgeView]) -> str:
    ids = [each.id for each in found]
    return ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
