"""Finding instances and reading about them."""

import json
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

from dawnline.core.dispatch.holdups import Holdup, Situation
from dawnline.core.dispatch.instance import Instance, split_key
from dawnline.core.dispatch.polls import Poll
from dawnline.core.dispatch.states import ACTIVE, PENDING, UNSUCCESSFUL, ShownState, State, stored_counts
from dawnline.core.errors import UsageError
from dawnline.core.planning.horizon import DAY
from dawnline.core.planning.ids import day_of, parse_reference
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.planning.parameters import instance_values
from dawnline.core.project.references import shown
from dawnline.core.store import attempts, edges, instances, polls, purging, requests
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.workers import label_of
from dawnline.core.workspace.crew import whereabouts
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, Health, InstanceDetail, InstanceView, Link, view_of

LARGE_DAY, _GLANCED = 5000, 60  # instances


@dataclass(frozen=True, slots=True)
class _Day:
    day: date
    stamp: int
    places: dict[int, int]  # by key
    in_order: Sequence[InstanceView]


class Instances:
    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._days: list[_Day] = []

    def on_day(self, day: date) -> Sequence[InstanceView]:
        """By time. It reads only what changed since the last call, and gives the same list if nothing did."""
        known = next((each for each in self._days if each.day == day), None)
        with self._state.look() as look:
            if known and known.stamp < look.lease.reshaped:
                known = None
            changed = instances.matching(
                look.connection, days=[day], changed_after=known.stamp if known else None
            )
        places, in_order = (known.places, known.in_order) if known else ({}, [])
        views = [view_of(instance, look.catalog) for instance in changed]
        if any(view.key not in places for view in views):
            in_order = sorted(
                {view.key: view for view in (*in_order, *views)}.values(), key=attrgetter("key")
            )
            places = {view.key: place for place, view in enumerate(in_order)}
        elif views:
            in_order = list(in_order)
            for view in views:
                in_order[places[view.key]] = view
        others = [each for each in self._days if each.day != day]
        self._days = [_Day(day, look.lease.stamp, places, in_order), *others[:1]]
        return in_order

    def glance(self, day: date) -> list[InstanceView]:
        """Of a day that takes long to read: what has gone wrong, what runs and what is next. Else none."""
        with self._state.look() as look:
            if self._days or not instances.more_on_day_than(look.connection, day, LARGE_DAY):
                return []
            found = instances.matching(look.connection, days=[day], states=UNSUCCESSFUL | ACTIVE)
            found += instances.next_on_day(look.connection, day, look.now, _GLANCED)
        return sorted({view_of(instance, look.catalog) for instance in found}, key=attrgetter("key"))

    def matching(
        self, day: date | None, nodes: Collection[str] = (), states: Collection[State] = ()
    ) -> list[InstanceView]:
        """With no day, each node's today."""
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
        """Whether retention has deleted any of its instances."""
        with self._state.look() as look:
            return purging.is_purged(look.connection, day)

    def find(self, text: str) -> InstanceView:
        """By its id, by `node@DAY` or by `node`, if that names just one."""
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

    def find_parent(self, key: int, text: str) -> Link:
        """One of an instance's parents, which need not be stored."""
        reference, detail = parse_reference(text), self.detail(key)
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
        """Those of them that are stored, by time."""
        with self._state.look() as look:
            found = instances.by_keys(look.connection, keys)
        return [view_of(instance, look.catalog) for instance in found.values()]

    def polls(self) -> dict[int, Poll]:
        """Of the checks that are polling, by their keys."""
        with self._state.look() as look:
            return _polls(look, instances.matching(look.connection, states=[State.RUNNING]))

    def pools(self) -> dict[str, tuple[int, int]]:
        """Each pool's slots in use, and in all."""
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
            connection, catalog = look.connection, look.catalog
            instance = _stored(look, key)
            node = catalog.nodes[instance.node_number]
            values = instance_values(node, catalog.settings.variables, instance.scheduled, instance.values)
            above, below = edges.to_parents(connection, [key]), edges.to_children(connection, [key])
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

    def why(self, key: int) -> list[Holdup]:
        """What holds it, with what needs a person first. Empty if it has succeeded."""
        with self._state.look() as look:
            return situation(look, [_stored(look, key)]).holdups(key)


def situation(look: Snapshot, wanted: Collection[Instance]) -> Situation:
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
    catalog, engine = look.catalog, look.engine
    running = instances.matching(look.connection, states=ACTIVE)
    remarks, unserved = whereabouts(look, running)
    return Situation(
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
    log, mirror = state.folder.path / attempt.log if attempt.log else None, None
    if (
        attempt.log
        and state.database.is_shared
        and not (log and attempt.has_process and os.access(log, os.R_OK))
    ):
        log, mirror = state.mirror.path_of(attempt.log), state.mirror
    same = {name: getattr(attempt, name) for name in AttemptView.__slots__[:-4]}
    values = (
        {name: shown(text) for name, text in json.loads(attempt.values).items()} if attempt.values else None
    )
    return AttemptView(
        **same, log=log, worker=label_of(attempt.worker or "") or None, mirror=mirror, values=values
    )


def _polls(look: Snapshot, among: Collection[Instance]) -> dict[int, Poll]:
    """Of their present attempts."""
    checks = {
        each.key: each.attempts for each in among if look.catalog.entries[each.node_number].kind == "check"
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


def _link(edge: Edge, key: int, stored: dict[int, Instance], catalog: Catalog) -> Link:
    other = stored.get(key)
    note = None
    if edge.unlinked:
        note = "unlinked, so not waited for"
    elif other is None:
        note = "not stored, so not waited for" if edge.optional else "missing"
    origin = "previous cycle" if edge.kind is EdgeKind.PREVIOUS else "order of a rerun"
    if edge.kind in (EdgeKind.SAME_CYCLE, EdgeKind.RANGE):
        child, parent = catalog.nodes[split_key(edge.child)[0]], catalog.entries[split_key(edge.parent)[0]]
        origin = next((each.origin for each in child.after if each.node == parent.name), "an earlier version")
    return Link(key, catalog.id_of(key), view_of(other, catalog) if other else None, edge.kind, origin, note)


def _some(found: Sequence[InstanceView | Link]) -> str:
    ids = [each.id for each in found]
    return ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
