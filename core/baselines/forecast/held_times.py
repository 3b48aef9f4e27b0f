"""Computes with the times at which pauses and windows hold a node. It is quick enough for every replay."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil, inf

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause, PauseTarget
from dawnline.core.model.states import State
from dawnline.core.scheduling.pauses import PauseSchedule

WEEK_SECONDS = 7 * 86400
_ROUNDING_SECONDS = 0.001
_JUST_BEFORE_SECONDS = 1  # A task must start this long before a window, because at its start it is held.


class HeldTimes:
    """Holds the periods in which one node cannot start. It is false if there is none."""

    def __init__(self, pauses: Sequence[Pause] = ()) -> None:
        """Each pause must have an end. Pauses that overlap or touch become one period."""
        self.pauses = sorted(pauses, key=lambda pause: pause.began)
        self._begins: list[float] = []
        self._ends: list[float] = []
        for pause in self.pauses:
            assert pause.until is not None
            if self._ends and pause.began <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], pause.until)
            else:
                self._begins.append(pause.began)
                self._ends.append(pause.until)
        self._begins.append(inf)  # So every time has a next period.

    def __bool__(self) -> bool:
        return bool(self.pauses)

    def between(self, start: float, end: float) -> list[Pause]:
        """Return the pauses that hold the node for a part of this time."""
        return [pause for pause in self.pauses if max(start, pause.began) < min(end, pause.until or inf)]

    def free_at(self, time: float) -> float:
        """Return the first time from this one on at which the node is not held."""
        place = bisect_right(self._ends, time)
        return self._ends[place] if self._begins[place] <= time else time

    def finish_of_series(self, start: float, seconds: float, count: int) -> float:
        """Return when `count` equal tasks have run in a row. Together, they need `seconds`."""
        if not (self and seconds):
            return self.free_at(start) + seconds
        each = seconds / count
        while count:
            start = self.free_at(start)
            room = self._begins[bisect_right(self._ends, start)] - start
            started = count if room >= count * each else min(count, ceil(room / each))
            start += started * each
            count -= started
        return start

    def wait_of_retries(self, start: float, retries: Sequence[float]) -> float:
        """Return how long the retries are held in all. Each is due so many seconds after `start`."""
        waited = 0.0
        for seconds in retries:
            due = start + seconds + waited
            waited += self.free_at(due) - due
        return waited

    def pass_time(self, ready: float, steady_seconds: float) -> float:
        """Return when a check passes that would otherwise pass at `ready`.

        A pause stops the check. After it, the check must again see no change for `steady_seconds`.
        """
        while (
            self._begins[place := bisect_right(self._ends, ready - steady_seconds + _ROUNDING_SECONDS)]
            <= ready
        ):
            ready = self._ends[place] + steady_seconds
        return ready

    def latest_start(self, node: Node, finish: float, seconds: float) -> float:
        """Return the latest time at which the node can start, if it needs `seconds` and must end by then."""
        if node.polling:  # A check passes only at a probe.
            finish = self._last_free_time(finish)
        start = finish - seconds
        if node.for_each is not None:  # Its items start at any time, so the held time is lost to it.
            for begin, end in reversed(list(zip(self._begins, self._ends, strict=False))):
                if begin < finish and start < end:
                    start -= min(end, finish) - begin
        return self._last_free_time(start)

    def _last_free_time(self, time: float) -> float:
        begin = self._begins[bisect_right(self._ends, time)]
        return begin - _JUST_BEFORE_SECONDS if begin <= time else time


NEVER_HELD = HeldTimes()


class HeldNodes:
    """Gives each node's held times from `start` to `end`. It leaves out the pauses that have no end."""

    def __init__(self, schedule: PauseSchedule, start: float, end: float) -> None:
        self._schedule = schedule
        timed = [pause for pause in schedule.pauses if pause.until is not None]
        self._pauses = timed + schedule.windows_between(start, end) if schedule else []
        self._targets = list(dict.fromkeys(pause.target for pause in self._pauses))
        self._by_targets: dict[tuple[PauseTarget, ...], HeldTimes] = {}
        self._by_name: dict[str, HeldTimes] = {}

    def __bool__(self) -> bool:
        return bool(self._pauses)

    @cached_property
    def ends(self) -> list[float]:
        """Return the times at which any pause ends, in ascending order."""
        return sorted({pause.until for pause in self._pauses if pause.until})

    def of(self, node: Node) -> HeldTimes:
        if not self._pauses:
            return NEVER_HELD
        if node.name not in self._by_name:
            targets = tuple(each for each in self._targets if self._schedule.covers(each, node))
            if targets not in self._by_targets:
                self._by_targets[targets] = HeldTimes([p for p in self._pauses if p.target in targets])
            self._by_name[node.name] = self._by_targets[targets]
        return self._by_name[node.name]


def must_start_something(forecast_input: ForecastInput, instance: Instance) -> bool:
    """Return whether the instance still has to start a task, an item or a probe, which a pause could hold."""
    if instance.state is State.SUCCEEDED or forecast_input.has_no_work(instance):
        return False
    if instance.state is not State.RUNNING or forecast_input.nodes[instance.node_number].polling:
        return True
    items = forecast_input.flow.items.get(instance.key, ())
    return any(item.state not in (State.RUNNING, State.SUCCEEDED) for item in items)


def endless_holds(forecast_input: ForecastInput, keys: Collection[int]) -> dict[int, list[Pause]]:
    """Return what holds each of these instances until a person acts.

    That is a pause with no end, or windows that leave no gap in the whole week.
    """
    schedule = forecast_input.pauses
    now = forecast_input.now
    if not (schedule and schedule.active(now)):
        return {}
    endless = [pause for pause in schedule.pauses if pause.until is None]
    weekly = PauseSchedule(schedule.settings)
    is_in_window = bool(weekly.active(now))
    by_node: dict[int, list[Pause]] = {}
    found = {}
    for instance in map(forecast_input.instance_or_missing, keys):
        if not must_start_something(forecast_input, instance):
            continue
        number = instance.node_number
        if number not in by_node:
            node = forecast_input.nodes[number]
            by_node[number] = [pause for pause in endless if schedule.covers(pause.target, node)]
            if is_in_window and weekly.free_at(node, now) == inf:
                by_node[number] += weekly.holding(node, now)
        if by_node[number]:
            found[instance.key] = by_node[number]
    return found


def pauses_to_simulate(forecast_input: ForecastInput, wanted: Collection[int]) -> PauseSchedule:
    """Return the pauses without those that hold the wanted instances for ever, as if they ended now."""
    schedule = forecast_input.pauses
    lifted = {pause for pauses in endless_holds(forecast_input, wanted).values() for pause in pauses}
    if not lifted:
        return schedule
    gapless = {pause.target.name for pause in lifted if pause.window}
    windows = {name: each for name, each in schedule.settings.maintenance.items() if name not in gapless}
    kept = [pause for pause in schedule.pauses if pause not in lifted]
    return PauseSchedule(replace(schedule.settings, maintenance=windows), kept)


def finish_after_pauses(schedule: PauseSchedule, node: Node, finish: float) -> float:
    """Return when a running attempt ends. A task goes on in a pause, but a check is stopped."""
    if not node.polling:
        return finish
    steady_seconds = node.polling.unchanged_for or 0
    held = HeldNodes(schedule, finish - steady_seconds, finish + WEEK_SECONDS).of(node)
    return held.pass_time(finish, steady_seconds)
