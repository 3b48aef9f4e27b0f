"""Reads the input of a forecast from the store, as it is now or as it was known at another time."""

from collections.abc import Collection, Iterable
from datetime import date

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.cleanup_waits import link_cleanups
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.past_states import rewind
from dawnline.core.baselines.live.check_waits import read_check_waits
from dawnline.core.baselines.live.flow_reader import FlowReader
from dawnline.core.baselines.live.missed_parents import MissedParents
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key, is_scheduled_key
from dawnline.core.model.polls import is_polling
from dawnline.core.model.states import PENDING, AttemptCause, SkipReason, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import (
    attempts,
    backfills,
    edges,
    instances,
    lease,
    past_operations,
    pauses,
    polls,
    retention,
)
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.missed_days import MissedDays


class ForecastInputReader:
    """Builds a ForecastInput. With each instance, it adds the ancestors that matter to it."""

    def __init__(self, connection: Connection, catalog: Catalog, now: float, at: float | None = None) -> None:
        self._connection = connection
        self._catalog = catalog
        self._now = now
        self.forecast_input = ForecastInput(now if at is None else at, catalog.nodes, catalog.settings.pools)
        # A forecast does not give a backfill's days their turns, so it holds none of them back.
        self.forecast_input.backfill_limits = {
            number: BackfillLimit(limit.slots) for number, limit in backfills.limits(connection).items()
        }
        # The pauses of a past time are as they were known then. A person may have ended them since.
        if at is not None and at < now:
            known = pauses.as_of(connection, at)
        else:
            known = pauses.in_force(connection, now)
        self.forecast_input.pauses = PauseSchedule(catalog.settings, known)
        self._today = day_of(now, catalog.settings.timezone)
        self._forecast_day = day_of(self.forecast_input.now, catalog.settings.timezone)
        self._in_the_past = self.forecast_input.now < now
        # When `at` is on a future day, the pending instances before this day are assumed to have succeeded.
        self._assume_done_before = date.min
        self._rerun_keys: list[int] = []  # rewound instances that a rerun or a backfill has reopened

    def add_days(self, days: Collection[date], last_day: date) -> None:
        """Add all instances of these days, and the instances up to `last_day` that compete for slots."""
        if self._forecast_day > self._today:
            self._assume_done_before = min(self._forecast_day, *days)
        if self._in_the_past:
            last_read = min(max(last_day, self._forecast_day), self._forecast_day + 3 * DAY)
            around = days_between(self._forecast_day - DAY, last_read)
            found = instances.matching(self._connection, days={*days, *around}, triggered=True)
            at = self.forecast_input.now
            self.add(each for each in found if is_scheduled_key(each.key) or each.scheduled <= at)
        else:
            self.add(instances.matching(self._connection, days=days, triggered=True))
            self.add(instances.competing(self._connection, last_day, self.forecast_input.now, days))
        for day in sorted(days):
            self._add_planned(day)
        if self._in_the_past:
            # A virtual instance has no attempts, so its finish before a rerun is computed from its parents.
            self.forecast_input.succeed_without_work(self._rerun_keys)
        else:
            self._add_missed_parents()
            self._add_polls()
        self.forecast_input.check_waits = read_check_waits(self._connection, self.forecast_input)

    def add_flow(self) -> None:
        """Add what is known about the conditions and loops of the instances that have been added."""
        reader = FlowReader(self._connection, self._catalog, self.forecast_input, is_past=self._in_the_past)
        self.forecast_input.flow = reader.read()
        link_cleanups(self.forecast_input)

    def add(self, found: Iterable[Instance], *, stop_at_tasks: bool = False) -> None:
        """Add instances with their ancestors.

        With `stop_at_tasks`, follow only the parents of virtual nodes.
        """
        forecast_input = self.forecast_input
        previous = EdgeKind.PREVIOUS.value
        order = EdgeKind.ORDER.value
        level = self._add_new(found)
        while level:
            if stop_at_tasks:
                level = [
                    key
                    for key in level
                    if forecast_input.nodes[forecast_input.instances[key].node_number].task is None
                ]
            # Once an instance has succeeded, its earlier cycles and their ancestors do not matter.
            parent_edges = [
                (child, parent, kind, optional)
                for child, parent, kind, optional in edges.linked_parents(self._connection, level)
                if kind != previous or not forecast_input.has_succeeded(child)
            ]
            new_parents = {
                parent for _, parent, _, _ in parent_edges if parent not in forecast_input.instances
            }
            next_level = self._add_new(instances.by_keys(self._connection, new_parents).values())
            for child, parent, kind, optional in parent_edges:
                forecast_input.link(child, parent, earlier=kind == previous, optional=bool(optional))
                if kind == order:
                    forecast_input.order_parents.setdefault(child, set()).add(parent)
            level = next_level

    def _add_missed_parents(self) -> None:
        """Add the ancestors on the days of a long downtime, as the engine will store them."""
        forecast_input = self.forecast_input
        catalog = self._catalog
        missed = MissedDays.of(catalog, lease.read(self._connection), self._now)
        if missed is None:
            return
        missed_parents = MissedParents(self._connection, missed)
        paused = {number for number in catalog.numbers.values() if catalog.entries[number].paused}
        while plan := missed_parents.plan(forecast_input.missing_parents()):
            parents = missed_parents.parents_of(plan) - forecast_input.instances.keys()
            self.add(instances.by_keys(self._connection, parents).values())
            for key in forecast_input.add_plan(plan, catalog.numbers, paused, missed.includes_key):
                instance = forecast_input.instances[key]
                if missed.will_skip(instance):
                    instance.dry_run = instance.dry_run or SkipReason.CATCHUP

    def _add_polls(self) -> None:
        forecast_input = self.forecast_input
        checks = {key: each for key, each in forecast_input.instances.items() if is_polling(each)}
        for key, poll in polls.by_instances(self._connection, checks).items():
            instance = checks[key]
            task = forecast_input.nodes[instance.node_number].polling
            if task and poll.describes(instance):
                forecast_input.polls[key] = poll
                if instance.state is State.RUNNING and poll.attempt == instance.attempts:
                    forecast_input.not_before[key] = poll.earliest_pass(task, forecast_input.now)

    def _add_new(self, found: Iterable[Instance]) -> list[int]:
        """Add the instances that the input does not have yet, without their parents. Return their keys."""
        known = self.forecast_input.instances
        new = [instance for instance in found if instance.key not in known]
        if self._in_the_past:
            new = self._rewound(new)
        for instance in new:
            if instance.day < self._assume_done_before and instance.state in PENDING:
                instance.close(State.SUCCEEDED, min(instance.due, self.forecast_input.now))
            known[instance.key] = instance
        return [instance.key for instance in new]

    def _rewound(self, found: list[Instance]) -> list[Instance]:
        """Return the instances as they were at the time of the forecast."""
        at = self.forecast_input.now
        nodes = self._catalog.nodes
        history = attempts.of_instances(self._connection, [each.key for each in found if each.attempts])
        requests = past_operations.requests_affecting(self._connection, found)
        rewound = []
        for instance in found:
            operations = requests.operations_on(instance)
            node = nodes[instance.node_number]
            rewound.append(rewind(instance, history.get(instance.key, ()), operations, at, node))
            if instance.cause in (AttemptCause.RERUN, AttemptCause.BACKFILL):
                self._rerun_keys.append(instance.key)
        return rewound

    def _add_planned(self, day: date) -> None:
        """Add planned instances for the nodes that never had any stored on the day."""
        catalog = self._catalog
        numbers = catalog.numbers
        stored = {instance.node_number for instance in self.forecast_input.instances_on(day)}
        absent = [name for name, number in numbers.items() if number not in stored]
        absent = [name for name in absent if not catalog.nodes[numbers[name]].schedule.manual]
        if not absent or retention.is_purged(self._connection, day):
            return
        planner = Planner(catalog.project, instances.stored_instants_reader(self._connection, numbers))
        plan = planner.plan(day, absent)
        parents = {
            instance_key(numbers[parent.node], parent.scheduled)
            for planned in plan
            for parent in planned.parents
        }
        self.add(instances.by_keys(self._connection, parents - self.forecast_input.instances.keys()).values())
        paused = {each for each in numbers.values() if catalog.entries[each].paused and day >= self._today}
        added = self.forecast_input.add_plan(plan, numbers, paused)
        if instances.more_on_day_than(self._connection, day, 0):  # Nothing passed on a day that never ran.
            self.forecast_input.succeed_without_work(added)
