"""Lists the actions that are worth trying for a promise. It leaves out those that the engine would refuse."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple

from dawnline.core.baselines.forecast.advice.actions import AdviceKind, AdvisedAction
from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast
from dawnline.core.common.time_zones import day_of
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node, RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import PENDING, AttemptCause, State
from dawnline.core.scheduling.operations import InstanceAction, action_for, restart_action

# These are forms of one action, from the smallest change to the largest, such as 1, 2 and 4 more slots.
Variants = list[AdvisedAction]

_MOST_SEPARATE_REPAIRS = 2  # More failures than this become one advice, and so one operation.
_DATA_DIFFERS_EXIT_CODE = 1  # of a comparison that has found differences
_HUNG_OVERRUN = 3  # A short task has hung after this many more durations, even before it counts as slow.
_MOST_RESTARTS = 3
_MOST_POOLS = 2
_MOST_INSTANCES = 50  # A person cannot check a longer list of instances to hold or to start.
_LATEST_HOLD_SECONDS = 86400  # A later instance may not be stored yet, and so cannot be frozen.


class _QueueWait(NamedTuple):
    """Says when an instance is forecast to be ready, but to wait for a slot or a database file."""

    node: Node
    start: float
    end: float


class Candidates:
    """Reads the simulated day of an unfinished promise, to see where it loses time."""

    def __init__(
        self,
        assessment: Assessment,
        forecast: BaselineForecast,
        live: Collection[int],
        paused: Collection[int],
    ) -> None:
        """`live` has the numbers of the nodes that have not been removed, and `paused` of the paused ones."""
        self._assessment = assessment
        self._input = assessment.forecast_input
        self._predicted = assessment.simulated.predicted
        self._forecast = forecast
        self._live = live
        self._paused = paused
        self._held = assessment.simulated.held_nodes(self._input.now)

    def repairs(self) -> Iterator[AdvisedAction]:
        """Yield the resumes, the reruns and the unfreezing that the promise needs, the most urgent first."""
        for pause in self._forecast.pauses_to_resume:
            yield AdvisedAction(AdviceKind.RESUME, pause=pause)
        keys_by_kind: dict[AdviceKind, list[int]] = {AdviceKind.RERUN: [], AdviceKind.UNFREEZE: []}
        blocked_by = self._forecast.blocked_by
        for key in blocked_by[: len(blocked_by) - self._forecast.held_by_pause]:
            if is_scheduled_key(key) and key not in self._input.instances:
                continue
            instance = self._input.instance_or_missing(key)
            if instance.state in PENDING and instance.hold:
                keys_by_kind[AdviceKind.UNFREEZE].append(key)
            elif self._may_rerun_help(instance):
                keys_by_kind[AdviceKind.RERUN].append(key)
        for kind, keys in keys_by_kind.items():
            if len(keys) > _MOST_SEPARATE_REPAIRS:
                yield AdvisedAction(kind, tuple(keys))
            else:
                yield from (AdvisedAction(kind, (key,)) for key in keys)

    def speedups(self, *, is_in_trouble: bool) -> list[Variants]:
        """Return the other actions. There are at most seven, and each has at most four variants."""
        found = [*self._restarts(), self._holds(), *self._more_slots(), self._earlier_starts(is_in_trouble)]
        return [list(dict.fromkeys(variants)) for variants in found if variants]

    def _may_rerun_help(self, instance: Instance) -> bool:
        """Return whether a rerun is allowed. On the same data, a comparison would differ again."""
        if not isinstance(action_for(OperationType.RERUN, instance, self._rule(instance)), InstanceAction):
            return False
        is_comparison = task_kind(self._node(instance).kind).leaves_report
        # An instance that is rewound to an earlier time has no exit code.
        may_differ = instance.state is State.FAILED and instance.exit_code in (_DATA_DIFFERS_EXIT_CODE, None)
        if is_comparison and may_differ:
            parents = map(self._input.instance_or_missing, self._input.all_parents(instance.key))
            return any((parent.finished or inf) > (instance.finished or 0) for parent in parents)
        return True

    def _restarts(self) -> list[Variants]:
        """Restart a hung task that is in scope, or that holds what the scope waits for."""
        hung = [
            instance
            for instance in self._input.instances.values()
            if instance.state is State.RUNNING
            and not instance.is_running_loop
            and self._has_hung(instance)
            and self._can_run_again(instance)
            and (instance.key in self._forecast.scope or self._seconds_in_the_way(instance))
        ]
        hung += [
            item
            for loop, items in self._input.flow.items.items()
            if loop in self._forecast.scope
            for item in items
            if item.state is State.RUNNING and self._has_hung(item) and self._can_run_again(item)
        ]
        hung.sort(key=lambda each: ((each.loop or each.key) not in self._forecast.key_path, each.started))
        return [[AdvisedAction(AdviceKind.RESTART, (each.key,))] for each in hung[:_MOST_RESTARTS]]

    def _has_hung(self, instance: Instance) -> bool:
        """Return whether a task is far over its time, even for tonight. A check never hangs."""
        baseline = self._forecast.promise.baseline
        likely = self._likely(instance)
        overrun = self._input.now - (instance.started or self._input.now) - likely
        is_slow = overrun > max(likely * baseline.slow_by, baseline.slow_at_least)
        is_far_over = overrun > likely * _HUNG_OVERRUN
        return (is_slow or is_far_over) and likely > 0 and self._node(instance).takes_slot

    def _likely(self, instance: Instance) -> float:
        durations = self._assessment.durations
        if instance.loop is None:
            return durations.likely(instance)
        return durations.loops[instance.loop].likely(instance.item)

    def _can_run_again(self, instance: Instance) -> bool:
        """Return whether a restart would be accepted, would not be held for ever, and would not time out."""
        timeout = self._node(instance).timeout
        return (
            isinstance(restart_action(instance, self._rule(instance)), InstanceAction)
            and instance.node_number not in self._paused
            and self._input.pauses.free_at(self._node(instance), self._input.now) < inf
            and (timeout is None or self._likely(instance) <= timeout)
        )

    def _holds(self) -> Variants:
        """Hold work that has not started. Work in the scope of any promise is never held."""
        if not self._queue_waits:
            return []
        last_time = min(self._forecast.estimate or 0, self._input.now + _LATEST_HOLD_SECONDS)
        rivals = [
            instance
            for instance in self._input.instances.values()
            if instance.state in PENDING
            and instance.key not in self._assessment.urgencies
            and not (instance.hold or instance.dry_run)
            and instance.due < last_time
            and self._waits_caused_by(self._node(instance))
        ]
        seconds = {each.key: self._seconds_in_the_way(each) for each in rivals}
        worst_first = sorted(seconds, key=lambda key: (-seconds[key], key))[:_MOST_INSTANCES]
        in_the_way = [key for key in worst_first if seconds[key]]
        if not in_the_way:
            return []
        # Once those are held, the others may take their place. So the last variant holds them all.
        choices = (in_the_way[:1], in_the_way, worst_first)
        return [AdvisedAction(AdviceKind.HOLD, tuple(keys)) for keys in choices]

    def _more_slots(self) -> Iterator[Variants]:
        """Give more slots to the pools in which the scope waits longest, up to twice as many."""
        seconds: dict[str, float] = {}
        for wait in self._queue_waits:
            seconds[wait.node.pool] = seconds.get(wait.node.pool, 0) + wait.end - wait.start
        for pool in sorted(seconds, key=lambda name: -seconds[name])[:_MOST_POOLS]:
            size = self._input.pools.get(pool, 1)
            extras = (1, ceil(size / 4), ceil(size / 2), size)
            yield [AdvisedAction(AdviceKind.ADD_SLOTS, pool=pool, slots=size + extra) for extra in extras]

    def _earlier_starts(self, is_in_trouble: bool) -> Variants:
        """Start instances before their scheduled time, if the key path waits for that time."""
        on_day = Counter(each.node_number for each in self._input.instances_on(self._forecast.promise.day))
        possible = dict.fromkeys(
            key
            for key in self._forecast.scope
            if self._may_start_early(key, on_day) and (is_in_trouble or self._has_parent_with_data(key))
        )
        on_path = [key for key in self._forecast.key_path if key in possible]
        waiting = [key for key in on_path if self._predicted[key].due > self._parents_done(key)]
        if not waiting:
            return []
        # Each variant starts the last one that waits: alone, with the key path, or with the whole scope.
        choices: list[list[int]] = [[], on_path, list(possible)]
        variants = [tuple(dict.fromkeys([waiting[-1], *others])) for others in choices]
        return [
            AdvisedAction(AdviceKind.START_EARLIER, keys) for keys in variants if len(keys) <= _MOST_INSTANCES
        ]

    def _may_start_early(self, key: int, on_day: Counter[int]) -> bool:
        """Return whether `run --now` for its node would start this instance early, and do nothing else."""
        instance = self._input.instances.get(key)
        if instance is None or instance.state not in PENDING or instance.due <= self._input.now:
            return False
        node = self._node(instance)
        return (
            instance.day == self._forecast.promise.day == day_of(self._input.now, node.timezone)
            and on_day[instance.node_number] == 1
            and instance.node_number in self._live
            and instance.cause is not AttemptCause.RETRY
            and not (instance.hold or instance.dry_run or node.polling)
            # `run` would stop the instance from waiting for a parent that is missing.
            and all(parent in self._input.instances for parent in self._input.all_parents(key))
        )

    def _has_parent_with_data(self, key: int) -> bool:
        """Return whether a parent gives the instance its data. If not, an early start may find no data."""
        parents = map(self._input.instance_or_missing, self._input.parents.get(key, ()))
        return any(self._node(parent).task or self._input.parents.get(parent.key) for parent in parents)

    @cached_property
    def _queue_waits(self) -> list[_QueueWait]:
        waits = []
        for key in self._forecast.scope:
            if key in self._assessment.simulated.started:
                instance = self._predicted[key]
                ready = max(instance.due, self._parents_done(key))
                ready = self._held.of(self._node(instance)).free_at(ready)
                if instance.started and instance.started > ready and self._node(instance).takes_slot:
                    waits.append(_QueueWait(self._node(instance), ready, instance.started))
        # A loop's items wait from its beginning until the last of them starts.
        batches = map(self._predicted.__getitem__, self._assessment.simulated.batches)
        last_starts = {batch.loop: batch.started for batch in batches if batch.started}
        for key in self._forecast.scope.keys() & last_starts.keys():
            loop = self._predicted[key]
            ready = max(self._input.now, loop.started or 0)
            if last_starts[key] > ready and self._node(loop).takes_slot:
                waits.append(_QueueWait(self._node(loop), ready, last_starts[key]))
        return waits

    @cached_property
    def _waits_by_resource(self) -> dict[tuple[str, str], list[_QueueWait]]:
        found: dict[tuple[str, str], list[_QueueWait]] = {}
        for wait in self._queue_waits:
            for resource in _resources_of(wait.node):
                found.setdefault(resource, []).append(wait)
        return found

    def _waits_caused_by(self, node: Node) -> Sequence[_QueueWait]:
        """Return the waits for the first of the node's database files, or its pool, that has any."""
        found = (self._waits_by_resource.get(resource) for resource in _resources_of(node))
        return next(filter(None, found), ())

    def _seconds_in_the_way(self, rival: Instance) -> float:
        """Return for how long the scope waits for something that the rival holds, summed over its waits."""
        run = self._predicted[rival.key]
        if run.started is None or run.dry_run:
            return 0
        waits = self._waits_caused_by(self._node(rival))
        overlaps = (min(wait.end, run.finished or wait.end) - max(wait.start, run.started) for wait in waits)
        return sum(each for each in overlaps if each > 0)

    def _parents_done(self, key: int) -> float:
        """Return when the instance's parents are forecast to be done, but no time before now."""
        parents = (self._predicted.get(parent) for parent in self._input.all_parents(key))
        return max([self._input.now, *(parent.finished or 0 for parent in parents if parent)])

    def _node(self, instance: Instance) -> Node:
        return self._input.nodes[instance.node_number]

    def _rule(self, instance: Instance) -> RerunRule | None:
        return self._node(instance).rerun if instance.node_number in self._live else None


def _resources_of(node: Node) -> list[tuple[str, str]]:
    if not node.takes_slot:
        return []
    return [*(("file", lock.file) for lock in node.locks), ("pool", node.pool)]
