"""Lists and counts instances, and is the front ends' way to everything else about an instance."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from operator import attrgetter

from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.pauses import Pause
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import ACTIVE, PENDING, UNSUCCESSFUL, ShownState, State, stored_counts
from dawnline.core.scheduling.wait_reasons import WaitReason
from dawnline.core.store import attempts, instances, items, pauses, retention
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.instance_details import attempt_view, current_polls, read_detail
from dawnline.core.workspace.instance_lookup import (
    find_instance,
    find_items,
    find_parent,
    is_loop,
    read_instance,
)
from dawnline.core.workspace.missed_days import read_with_missed_days, store_if_missed
from dawnline.core.workspace.selectors import InstanceSelector, SelectorMatches
from dawnline.core.workspace.skips import explain_skip
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import AttemptView, EdgeView, InstanceDetail, InstanceView, view_of
from dawnline.core.workspace.waits import analyse_waits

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
        if cached is None:
            store_if_missed(self._state, day)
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
        """Return the matching instances in order of time. With no day, use today in each node's zone."""
        selector = InstanceSelector(tuple(states), (day,) if day else (), nodes=tuple(nodes))
        return self.selected(selector)

    def stored(self, day: date | None, nodes: Collection[str]) -> list[InstanceView]:
        """Do the same as `matching`, but do not ask an engine to store the days of a downtime."""
        selector = InstanceSelector((), (day,) if day else (), nodes=tuple(nodes))
        with self._state.snapshot() as snapshot:
            found = SelectorMatches(snapshot, selector).stored_instances()
        return [view_of(instance, snapshot.catalog) for instance in found]

    def selected(self, selector: InstanceSelector) -> list[InstanceView]:
        """Return the instances that the selector matches, in order of time."""

        def read(snapshot: Snapshot) -> list[InstanceView]:
            found = SelectorMatches(snapshot, selector).instances()
            return [view_of(instance, snapshot.catalog) for instance in found]

        return read_with_missed_days(self._state, read)

    def selected_items(self, selector: InstanceSelector) -> list[InstanceView]:
        """Return the unsuccessful items that the selector matches, of the loops that are still running."""
        with self._state.snapshot() as snapshot:
            found = SelectorMatches(snapshot, selector).items_of_running_loops()
        return [view_of(item, snapshot.catalog) for item in found]

    def yesterday_hint(self, selector: InstanceSelector) -> str | None:
        with self._state.snapshot() as snapshot:
            return SelectorMatches(snapshot, selector).yesterday_hint()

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
        """Find an instance or an item by its id. `node@DAY` or `node` is enough if it names only one."""
        return read_with_missed_days(self._state, lambda snapshot: find_instance(snapshot, text))

    def find_items(self, loop: InstanceView, texts: Sequence[str]) -> list[InstanceView]:
        """Find items of a loop. Each text is an item's value or its id."""
        with self._state.snapshot() as snapshot:
            return find_items(snapshot, loop, texts)

    def find_item(self, loop: InstanceView, text: str) -> InstanceView:
        return self.find_items(loop, [text])[0]

    def find_parent(self, key: int, text: str) -> EdgeView:
        """Find the edge to one of an instance's parents. The parent need not be stored."""
        detail = self.detail(key)
        with self._state.snapshot() as snapshot:
            return find_parent(snapshot.catalog, detail, text)

    def is_loop(self, view: InstanceView) -> bool:
        """Return whether the instance has items, or will have them when it starts."""
        with self._state.snapshot() as snapshot:
            return is_loop(snapshot.catalog, view)

    def items(self, loop: int) -> list[InstanceView]:
        """Return the items of a loop, in the order of its list."""
        with self._state.snapshot() as snapshot:
            if read_instance(snapshot, loop).items is None:
                return []
            return [view_of(item, snapshot.catalog) for item in items.of_loop(snapshot.connection, loop)]

    def item_counts(self, loops: Collection[int]) -> dict[int, Counter[State]]:
        """Count the items of each of these loops by their state."""
        with self._state.snapshot() as snapshot:
            return items.count_states(snapshot.connection, loops)

    def get(self, keys: Collection[int]) -> list[InstanceView]:
        """Return the stored instances with these keys, in order of time."""
        with self._state.snapshot() as snapshot:
            found = instances.by_keys(snapshot.connection, keys)
        return [view_of(instance, snapshot.catalog) for instance in found.values()]

    def polls(self) -> dict[int, Poll]:
        """Return the progress of each running check, by the key of its instance."""
        with self._state.snapshot() as snapshot:
            return current_polls(snapshot, instances.active(snapshot.connection))

    def pauses_of(self, views: Collection[InstanceView]) -> dict[int, Pause]:
        """Return the longest pause or window that holds each of these instances now, or when it is due."""
        with self._state.snapshot() as snapshot:
            schedule = pauses.schedule(snapshot.connection, snapshot.catalog.settings, snapshot.now)
        found = {}
        for view in views if schedule else ():
            if view.state in PENDING and not view.dry_run:
                node = snapshot.catalog.nodes[node_number_of(view.key)]
                if holding := schedule.holding(node, max(snapshot.now, view.due)):
                    found[view.key] = max(holding, key=lambda pause: pause.until or inf)
        return found

    def pools(self) -> dict[str, tuple[int, int]]:
        """Return, for each pool, how many slots are in use and how many it has."""
        with self._state.snapshot() as snapshot:
            running = instances.active(snapshot.connection)
        nodes = (snapshot.catalog.nodes[each.node_number] for each in running if not each.is_running_loop)
        used = Counter(node.pool for node in nodes if node.takes_slot)
        return {name: (used[name], slots) for name, slots in snapshot.catalog.settings.pools.items()}

    def attempts(self, key: int) -> list[AttemptView]:
        return self.attempts_of([key]).get(key, [])

    def attempts_of(self, keys: Collection[int]) -> dict[int, list[AttemptView]]:
        """Return the attempts of each of these instances that has any, oldest first."""
        with self._state.snapshot() as snapshot:
            found = attempts.of_instances(snapshot.connection, keys)
        return {key: [attempt_view(each, self._state) for each in tried] for key, tried in found.items()}

    def detail(self, key: int) -> InstanceDetail:
        with self._state.snapshot() as snapshot:
            return read_detail(self._state, snapshot, read_instance(snapshot, key))

    def why(self, key: int) -> list[WaitReason]:
        """Return why an instance has not succeeded, or was skipped. Reasons that need a person come first."""
        with self._state.snapshot() as snapshot:
            instance = read_instance(snapshot, key)
            if instance.dry_run and instance.state is State.SUCCEEDED:
                return explain_skip(snapshot, instance)
            analysis = analyse_waits(snapshot, [instance], all_items=False, folder=self._state.folder)
            return analysis.wait_reasons(key)
