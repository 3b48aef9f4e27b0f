"""How a promise stands: its status, its estimate, and the path that decides it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.finishes import with_finish
from dawnline.core.baselines.forecast import Forecast, needs_person, run_ahead
from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.baselines.scope import scope_of, urgencies_for
from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import UNSUCCESSFUL, State


class Status(StrEnum):
    """Worst first."""

    OVERTIME = "overtime"  # the estimate is after the committed time, blocked or not
    BLOCKED = "blocked"  # something in scope needs a person, or no engine is alive
    ALERT = "alert"  # the estimate is after the alert time
    UNKNOWN = "unknown"  # a duration in scope is not known, and the rest is in time
    SAFE = "safe"
    EMPTY = "empty"  # it has no real instance

    @property
    def place(self) -> int:
        """To sort by."""
        return list(Status).index(self)


SEVERITY = {Status.ALERT: 1, Status.BLOCKED: 2, Status.OVERTIME: 3}  # of those that alert


class Timing(NamedTuple):
    """An instance in scope. Its times are actual as far as it has come, and forecast from there."""

    ready: float  # when its parents are done; its due time if it has none
    due: float
    start: float
    finish: float
    latest_start: float
    latest_finish: float
    usual: float | None

    @property
    def clock_wait(self) -> float:
        return max(0, self.due - self.ready)

    @property
    def slot_wait(self) -> float:
        """For a slot or a lock; of one that has been rerun, for the rerun too."""
        return self.start - max(self.ready, self.due)


class Restating(NamedTuple):
    """A finished promise has instances that are unfinished again. This is how that work stands."""

    estimate: float
    key_instance: int
    blocked_by: list[int]


@dataclass(frozen=True, slots=True)
class Standing:
    promise: Promise
    status: Status
    estimate: float | None  # the earliest possible if `unknown` names nodes; "if rerun now" if blocked
    finished: bool
    key_path: list[int]
    key_instance: int | None
    blocked_by: list[int]
    unknown: list[int]  # the numbers of nodes with neither history nor `expected`
    scope: dict[int, list[int]]
    done: int  # how many in scope have succeeded
    pessimistic: float | None = None
    restating: Restating | None = None


@dataclass(frozen=True, slots=True)
class Assessment:
    scene: Scene
    durations: Durations
    urgencies: Mapping[int, Urgency]
    forecast: Forecast
    standings: list[Standing]

    def timing(self, standing: Standing, key: int) -> Timing:
        instance = _as_it_ends(self.scene, self.forecast, key)
        finish = instance.finished or self.scene.now
        start = finish if instance.started is None else instance.started
        ends = (_finish(self.scene, self.forecast, parent) for parent in standing.scope[key])
        latest_start = self.urgencies[key].latest_start
        known = instance.dry_run or self.durations.of_node(instance.node_number) is not None
        usual = self.durations.of(self.scene.instance_or_missing(key)) if known else None
        ready, due = min(start, max(ends, default=instance.due)), min(start, instance.due)
        if self.scene.instance_or_missing(key).state in (State.WAITING, *UNSUCCESSFUL):
            ready = max(ready, self.scene.now)  # whatever has held it so far, it was not a slot
        return Timing(ready, due, start, finish, latest_start, latest_start + (usual or 0), usual)


def assess(
    scene: Scene,
    promises: Sequence[Promise],
    durations: Durations,
    *,
    rivals: Sequence[Promise] = (),
    served: bool = True,
    pessimistic: bool = False,
) -> Assessment:
    """`rivals` are other days' promises, which rank competing work. `served`: whether an engine is alive."""
    scopes = [scope_of(scene, promise.members) for promise in promises]
    wanted = {key: parents for scope in scopes for key, parents in scope.items()}
    urgencies = urgencies_for(scene, [*promises, *rivals], durations, wanted)
    forecast = run_ahead(scene, durations, urgencies, wanted)
    standings = [
        _by_first_finish(_standing(scene, forecast, durations, urgencies, promise, scope, served), scene)
        for promise, scope in zip(promises, scopes, strict=True)
    ]
    if pessimistic:
        slow = run_ahead(scene, durations.at_worst, urgencies, wanted)
        standings = [_with_pessimistic(standing, scene, slow) for standing in standings]
    return Assessment(scene, durations, urgencies, forecast, standings)


def worst_of(cycles: Sequence[Standing]) -> Standing:
    """Of a baseline's promises on a day: the first of the worst that are unfinished, or else the last."""
    unfinished = [standing for standing in cycles if standing.key_instance is not None]
    if unfinished:
        return min(unfinished, key=lambda standing: standing.status.place)
    real = [standing for standing in cycles if standing.status is not Status.EMPTY]
    return (real or cycles)[-1]


def status_at(finish: float, committed: float, alert_time: float) -> Status:
    return Status.OVERTIME if finish > committed else Status.ALERT if finish > alert_time else Status.SAFE


def _standing(
    scene: Scene,
    forecast: Forecast,
    durations: Durations,
    urgencies: Mapping[int, Urgency],
    promise: Promise,
    scope: dict[int, list[int]],
    served: bool,
) -> Standing:
    if not promise.members:
        return Standing(promise, Status.EMPTY, None, False, [], None, [], [], {}, 0)
    path: list[int] = []
    candidates: Sequence[int] = promise.members
    while candidates:
        # Of two that end together, one that has yet to end, or that did real work, explains more.
        path.append(
            max(candidates, key=lambda key: (_finish(scene, forecast, key), key in forecast.ahead, key))
        )
        candidates = scope[path[-1]]
    path.reverse()
    estimate = _finish(scene, forecast, path[-1])
    unfinished = [key for key in scope if not scene.has_succeeded(key)]
    blocked_by = [
        key for key in unfinished if needs_person(scene.instances.get(key)) or scene.lacks_worker(key)
    ]
    on_path = set(path)
    blocked_by.sort(key=lambda key: (key not in on_path, urgencies[key].latest_start, key))
    real = {each.node_number for each in map(scene.instance_or_missing, unfinished) if not each.dry_run}
    unknown = sorted(number for number in real if durations.of_node(number) is None)
    status = status_at(estimate, promise.committed, promise.alert_time)
    if status is not Status.OVERTIME and unfinished and (blocked_by or not served):
        status = Status.BLOCKED
    elif status is Status.SAFE and unknown:
        status = Status.UNKNOWN
    first = next(iter([*blocked_by, *(key for key in path if not scene.has_succeeded(key))]), None)
    done = len(scope) - len(unfinished)
    return Standing(promise, status, estimate, not unfinished, path, first, blocked_by, unknown, scope, done)


def _by_first_finish(standing: Standing, scene: Scene) -> Standing:
    """Once a promise has finished, judge it by its first finish and not by its instances' present state."""
    promise = with_finish(standing.promise, scene)
    if promise.first_finish is None:
        return standing
    restating = None
    if standing.estimate is not None and standing.key_instance is not None:
        restating = Restating(standing.estimate, standing.key_instance, standing.blocked_by)
    return Standing(
        promise=promise,
        status=status_at(promise.first_finish, promise.committed, promise.alert_time),
        estimate=promise.first_finish,
        finished=True,
        key_path=standing.key_path,
        key_instance=None,
        blocked_by=[],
        unknown=[],
        scope=standing.scope,
        done=len(standing.scope),
        restating=restating,
    )


def _with_pessimistic(standing: Standing, scene: Scene, slow: Forecast) -> Standing:
    if standing.estimate is None or standing.finished:
        return standing
    ends = (_finish(scene, slow, key) for key in standing.promise.members)
    return replace(standing, pessimistic=max(standing.estimate, *ends))


def _as_it_ends(scene: Scene, forecast: Forecast, key: int) -> Instance:
    return forecast.ahead.get(key) or scene.instances[key]


def _finish(scene: Scene, forecast: Forecast, key: int) -> float:
    instance = _as_it_ends(scene, forecast, key)
    assert instance.finished is not None, "nothing in scope stays blocked in a forecast"
    return instance.finished
