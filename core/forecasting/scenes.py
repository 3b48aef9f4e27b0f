"""Reads a scene from the store: as it is now, or as it was known at another time."""

from collections.abc import Collection, Iterable
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.rewind import rewind
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.instance import Instance, instance_key
from dawnline.core.dispatch.polls import is_polling
from dawnline.core.dispatch.states import PENDING, Cause, State
from dawnline.core.planning.horizon import DAY, days_between
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.planning.planner import Planner
from dawnline.core.project.definitions import CheckTask
from dawnline.core.store import attempts, edges, instances, past_operations, polls, purging
from dawnline.core.store.catalog import Catalog


class SceneReader:
    """Whatever it is given, it adds the ancestors that bear on it."""

    def __init__(self, connection: Connection, catalog: Catalog, now: float, at: float | None = None) -> None:
        self._connection, self._catalog = connection, catalog
        self.scene = Scene(now if at is None else at, catalog.nodes, catalog.settings.pools)
        self._today = day_of(now, catalog.settings.timezone)
        self._its_day = day_of(self.scene.now, catalog.settings.timezone)
        self._in_the_past = self.scene.now < now
        self._presumed_done = date.min  # seen from a later day, what waits before this one is taken as done
        self._run_again: list[int] = []

    def add_days(self, days: Collection[date], through: date) -> None:
        """These days whole, and all that competes with them up to the day `through`."""
        if self._its_day > self._today:
            self._presumed_done = min(self._its_day, *days)
        if self._in_the_past:
            around = days_between(
                self._its_day - DAY, min(max(through, self._its_day), self._its_day + 3 * DAY)
            )
            self.add(instances.matching(self._connection, days={*days, *around}))
        else:
            self.add(instances.matching(self._connection, days=days))
            self.add(instances.competing(self._connection, through, self.scene.now, days))
        for day in sorted(days):
            self._complete(day)
        if self._in_the_past:
            self.scene.pass_idle(self._run_again)  # a virtual node has no attempts to show its first finish
        else:
            self._add_polls()

    def add(self, found: Iterable[Instance], *, behind_virtual_only: bool = False) -> None:
        """Add instances with their ancestors, or only with those that virtual nodes lead to."""
        scene, previous = self.scene, EdgeKind.PREVIOUS.value
        level = self._take(found)
        while level:
            if behind_virtual_only:
                level = [key for key in level if scene.nodes[scene.instances[key].node_number].task is None]
            # Once an instance has succeeded, the cycles before it no longer matter, nor do all theirs.
            above = [
                (child, parent, kind, optional)
                for child, parent, kind, optional in edges.linked_parents(self._connection, level)
                if kind != previous or not scene.has_succeeded(child)
            ]
            unseen = {parent for _, parent, _, _ in above if parent not in scene.instances}
            fresh = self._take(instances.by_keys(self._connection, unseen).values())
            for child, parent, kind, optional in above:
                if not optional or parent in scene.instances:
                    scene.link(child, parent, earlier=kind == previous)
            level = fresh

    def _add_polls(self) -> None:
        scene = self.scene
        checks = {key: each for key, each in scene.instances.items() if is_polling(each)}
        for key, poll in polls.by_instances(self._connection, checks).items():
            instance = checks[key]
            task = scene.nodes[instance.node_number].task
            if isinstance(task, CheckTask) and poll.describes(instance):
                scene.polls[key] = poll
                if instance.state is State.RUNNING and poll.attempt == instance.attempts:
                    scene.not_before[key] = poll.soonest(task, scene.now)

    def _take(self, found: Iterable[Instance]) -> list[int]:
        known = self.scene.instances
        fresh = [instance for instance in found if instance.key not in known]
        if self._in_the_past:
            fresh = self._rewound(fresh)
        for instance in fresh:
            if instance.day < self._presumed_done and instance.state in PENDING:
                instance.close(State.SUCCEEDED, min(instance.due, self.scene.now))
            known[instance.key] = instance
        return [instance.key for instance in fresh]

    def _rewound(self, found: list[Instance]) -> list[Instance]:
        at, nodes = self.scene.now, self._catalog.nodes
        history = attempts.of_instances(self._connection, [each.key for each in found if each.attempts])
        requests = past_operations.around(self._connection, found)
        rewound = []
        for instance in found:
            operations = requests.operations_on(instance)
            delay = nodes[instance.node_number].retry_delay
            rewound.append(rewind(instance, history.get(instance.key, ()), operations, at, delay))
            if instance.cause in (Cause.RERUN, Cause.BACKFILL):
                self._run_again.append(instance.key)
        return rewound

    def _complete(self, day: date) -> None:
        """Nodes that never had instances stored on the day get those of the plan."""
        catalog, numbers = self._catalog, self._catalog.numbers
        stored = {instance.node_number for instance in self.scene.on(day)}
        absent = [name for name, number in numbers.items() if number not in stored]
        absent = [name for name in absent if not catalog.nodes[numbers[name]].schedule.manual]
        if not absent or purging.is_purged(self._connection, day):
            return
        plan = Planner(catalog.project, instances.kept_instants(self._connection, numbers)).plan(day, absent)
        parents = {instance_key(numbers[p.node], p.scheduled) for planned in plan for p in planned.parents}
        self.add(instances.by_keys(self._connection, parents - self.scene.instances.keys()).values())
        paused = {n for n in numbers.values() if catalog.entries[n].paused and day >= self._today}
        self.scene.pass_idle(self.scene.add_plan(plan, numbers, paused))
