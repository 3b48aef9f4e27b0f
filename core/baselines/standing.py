"""How a promise stands: its status, its estimate, and the path that decides it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.finishes import with_finish
from dawnline.core.baselines.forecast import Forecast, needs_person, run_ahead
from dawnline.core.baselines.hazards import Hazard, HazardKind, hazards_of
from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.baselines.scope import scope_of, urgencies_for
from dawnline.core.baselines.unknown_rivals import UnknownRivals
from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.dispatch.instance import Instance


class Status(StrEnum):
    """Worst first."""

    OVERTIME = "overtime"  # the estimate is after the committed time, blocked or not
    BLOCKED = "blocked"  # something in scope needs a person, or no engine is alive
    ALERT = "alert"  # the estimate is after the alert time, or an overdue instance may reach its limit
    UNKNOWN = "unknown"  # a duration that matters is not known, and the rest is in time
    SAFE = "safe"
    EMPTY = "empty"  # it has no real instance

    @property
    def place(self) -> int:
        """To sort by."""
        return list(Status).index(self)


SEVERITY = {Status.ALERT: 1, Status.BLOCKED: 2, Status.OVERTIME: 3}  # of those that alert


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
    hazards: Sequence[Hazard] = ()  # the most pressing first


@dataclass(frozen=True, slots=True)
class Assessment:
    scene: Scene
    durations: Durations
    urgencies: Mapping[int, Urgency]
    forecast: Forecast
    standings: list[Standing]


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
    hazards = hazards_of(scene, forecast, durations, wanted)
    rivals_of_unknown_length = UnknownRivals(scene, forecast, durations, urgencies, wanted)
    standings = []
    for promise, scope in zip(promises, scopes, strict=True):
        standing = _standing(scene, forecast, durations, urgencies, hazards, promise, scope, served)
        standing = _by_first_finish(standing, scene)
        standings.append(_with_unknown_rivals(standing, rivals_of_unknown_length))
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
    hazards: Mapping[int, Hazard],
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
    on_path = set(path)

    def urgency(key: int) -> tuple[bool, float, int]:
        return key not in on_path, urgencies[key].latest_start, key

    found = [hazards[key] for key in sorted(hazards.keys() & scope.keys(), key=urgency)]
    blocking = [hazard for hazard in found if hazard.kind is HazardKind.BLOCKS]
    risks = [hazard for hazard in found if hazard.kind is HazardKind.RISKS]
    blocked_by = sorted((key for key in unfinished if needs_person(scene.instances.get(key))), key=urgency)
    blocked_by += [hazard.key for hazard in blocking]
    real = {each.node_number for each in map(scene.instance_or_missing, unfinished) if not each.dry_run}
    unknown = sorted(number for number in real if durations.of_node(number) is None)
    status = status_at(estimate, promise.committed, promise.alert_time)
    if status is not Status.OVERTIME and unfinished and (blocked_by or not served):
        status = Status.BLOCKED
    elif status is Status.SAFE and risks:
        status = Status.ALERT
    elif status is Status.SAFE and unknown:
        status = Status.UNKNOWN
    on_path_unfinished = (key for key in path if not scene.has_succeeded(key))
    return Standing(
        promise=promise,
        status=status,
        estimate=estimate,
        finished=not unfinished,
        key_path=path,
        key_instance=next(chain(blocked_by, (risk.key for risk in risks), on_path_unfinished), None),
        blocked_by=blocked_by,
        unknown=unknown,
        scope=scope,
        done=len(scope) - len(unfinished),
        hazards=[*blocking, *risks],
    )


def _with_unknown_rivals(standing: Standing, rivals: UnknownRivals) -> Standing:
    if standing.finished or standing.status is not Status.SAFE:
        return standing
    numbers, hazards = rivals.ahead_of(standing.promise, standing.scope)
    return replace(standing, status=Status.UNKNOWN, unknown=numbers, hazards=hazards) if numbers else standing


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
        hazards=standing.hazards,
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
