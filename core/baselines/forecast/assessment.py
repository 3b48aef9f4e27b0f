"""Computes each promise's status, its estimated finish, and the key path that decides it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from dawnline.core.baselines.forecast.branching_nights import BranchingNights
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.finishes import with_finish
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.hazards import Hazard, HazardKind, hazards_of, items_needing_person
from dawnline.core.baselines.forecast.held_times import endless_holds
from dawnline.core.baselines.forecast.odds import Odds
from dawnline.core.baselines.forecast.pause_hazards import blocking_hazards, delays_on_path, near_miss
from dawnline.core.baselines.forecast.possible_nights import PossibleNights
from dawnline.core.baselines.forecast.promise_scope import (
    PromiseScope,
    alert_times,
    held_before,
    latest_times,
    scope_of,
    urgencies_for,
)
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.baselines.forecast.simulation import SimulatedDay, needs_person, simulate
from dawnline.core.baselines.forecast.tonight import describe_tonight, with_tonight
from dawnline.core.baselines.forecast.unknown_durations import UnknownDurations
from dawnline.core.model.definitions import RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import Pause
from dawnline.core.scheduling.dispatcher import Urgency

_MOST_NAMED_ITEMS = 50  # `blocked_by` has at most this many items of one loop.


class BaselineStatus(StrEnum):
    """Says how a promise stands. The worst status comes first."""

    OVERTIME = "overtime"  # the estimate is after the committed time, blocked or not
    BLOCKED = "blocked"  # something in scope needs a person, or no engine is alive
    # The estimate is after the alert time, the chance of being late is too high, or an overdue instance may
    # reach its limit.
    ALERT = "alert"
    UNKNOWN = "unknown"  # a duration that matters is not known; otherwise the promise is safe
    SAFE = "safe"
    EMPTY = "empty"  # it has no instance, or only skipped ones

    @property
    def sort_order(self) -> int:
        """Return the position for sorting, in which the worst status comes first."""
        return list(BaselineStatus).index(self)


# Only these statuses cause alert messages. A higher number is worse.
SEVERITY = {BaselineStatus.ALERT: 1, BaselineStatus.BLOCKED: 2, BaselineStatus.OVERTIME: 3}


class Restating(NamedTuple):
    """Describes the work of a finished promise that is unfinished again, after a rerun."""

    estimate: float
    key_instance: int
    blocked_by: list[int]


@dataclass(frozen=True, slots=True)
class BaselineForecast:
    """Holds the forecast for one promise."""

    promise: Promise
    status: BaselineStatus
    # The estimate counts unknown durations as zero, and assumes that whatever blocks it is fixed now.
    estimate: float | None
    finished: bool
    key_path: list[int]  # instance keys, from the first ancestor to the last member
    key_instance: int | None
    blocked_by: list[int]  # the keys of the instances that need a person
    unknown: list[int]  # the numbers of nodes with neither history nor `expected`
    scope: PromiseScope
    done: int  # how many instances in the scope have succeeded
    pessimistic: float | None = None  # the estimate if every node is as slow as its slow runs
    restating: Restating | None = None
    hazards: Sequence[Hazard] = ()  # the most urgent first
    odds: Odds | None = None  # Its middle finish is the estimate. An empty promise has none.
    slowdowns: Sequence[str] = ()  # one sentence for each slowdown that the forecast assumes
    spare_before_window: float | None = None  # the least delay that lets a window make it late
    held_by_pause: int = 0  # The last so many of `blocked_by` need nothing but a `resume`.
    without_list: Sequence[int] = ()  # those of `unknown` that are loops whose list is not known yet

    @property
    def pauses_to_resume(self) -> list[Pause]:
        """Return the pauses with no end that hold its work, the most urgent first."""
        pauses = (hazard.pause for hazard in self.hazards if hazard.pause)
        return list(dict.fromkeys(pause for pause in pauses if pause.until is None))

    @property
    def chance_late(self) -> float | None:
        """Return the chance of finishing after the committed time, or None if nobody can tell."""
        if self.odds is None or (self.unknown and self.status is not BaselineStatus.OVERTIME):
            return None
        return self.odds.chance_after(self.promise.committed)


@dataclass(frozen=True, slots=True)
class Assessment:
    """Holds the forecasts for some promises, and the data that they were computed from."""

    forecast_input: ForecastInput
    durations: Durations
    urgencies: Mapping[int, Urgency]
    simulated: SimulatedDay
    nights: BranchingNights
    promise_forecasts: list[BaselineForecast]
    rivals: Sequence[Promise]

    def latest_times(self) -> dict[int, tuple[float, float]]:
        """Return how late each instance in a scope may start and finish.

        Unlike `urgencies`, this knows the calendar and people's pauses.
        """
        forecast_input = self.forecast_input
        promises = [*(each.promise for each in self.promise_forecasts), *self.rivals]
        scopes = {key: parents for each in self.promise_forecasts for key, parents in each.scope.items()}
        deadlines = alert_times(promises)
        scope = scope_of(forecast_input, deadlines, scopes)
        seconds = {key: self.durations.of(forecast_input.instance_or_missing(key)) for key in scope}
        held = held_before(self.simulated.pauses, deadlines)
        return latest_times(forecast_input, scope, deadlines, seconds, held)


def assess(
    forecast_input: ForecastInput,
    promises: Sequence[Promise],
    durations: Durations,
    *,
    rivals: Sequence[Promise] = (),
    served: bool = True,
    pessimistic: bool = False,
) -> Assessment:
    """Forecast the promises.

    `rivals` are the promises of other days. They are not forecast, but they give a priority to the work that
    competes for slots. `served` says whether an engine is alive. `pessimistic` adds a second estimate, from
    each node's slow runs.
    """
    scopes = [scope_of(forecast_input, promise.members) for promise in promises]
    all_scopes = {key: parents for scope in scopes for key, parents in scope.items()}
    urgencies = urgencies_for(forecast_input, [*promises, *rivals], durations.for_ranking, all_scopes)
    durations = with_tonight(durations, forecast_input).with_loops(forecast_input)
    simulated = simulate(forecast_input, durations, urgencies, all_scopes)
    nights = BranchingNights(forecast_input, simulated, durations, urgencies, all_scopes)
    hazards = hazards_of(forecast_input, simulated, durations, all_scopes)
    unknown_durations = UnknownDurations(forecast_input, simulated, durations, urgencies, all_scopes)
    holds = _blocking_holds(forecast_input, nights, all_scopes)
    loops_without_list = {
        forecast_input.instances[key].node_number for key, loop in durations.loops.items() if loop.has_no_list
    }
    promise_forecasts = []
    for promise, scope in zip(promises, scopes, strict=True):
        forecast = _forecast_promise(
            forecast_input, nights, durations, urgencies, hazards, holds, promise, scope, served
        )
        forecast = _judged_by_first_finish(forecast, forecast_input)
        forecast = _with_unknown_durations(forecast, unknown_durations)
        if without_list := [number for number in forecast.unknown if number in loops_without_list]:
            forecast = replace(forecast, without_list=without_list)
        promise_forecasts.append(forecast)
    if pessimistic:
        for branched in nights.inputs:
            slow_day = simulate(branched, durations.slow, urgencies, all_scopes)
            promise_forecasts = [_with_pessimistic(each, branched, slow_day) for each in promise_forecasts]
    return Assessment(forecast_input, durations, urgencies, simulated, nights, promise_forecasts, rivals)


def worst_of(cycles: Sequence[BaselineForecast]) -> BaselineForecast:
    """Pick one of a baseline's promises on a day: the worst unfinished one, or else the last one.

    If several are equally bad, the first is picked.
    """
    unfinished = [forecast for forecast in cycles if forecast.key_instance is not None]
    if unfinished:
        return min(unfinished, key=lambda forecast: forecast.status.sort_order)
    not_empty = [forecast for forecast in cycles if forecast.status is not BaselineStatus.EMPTY]
    return (not_empty or cycles)[-1]


def status_at(finish: float, committed: float, alert_time: float) -> BaselineStatus:
    """Return the status that this finishing time gives, if nothing else is wrong."""
    if finish > committed:
        return BaselineStatus.OVERTIME
    return BaselineStatus.ALERT if finish > alert_time else BaselineStatus.SAFE


def _blocking_holds(
    forecast_input: ForecastInput, nights: BranchingNights, scope: PromiseScope
) -> dict[int, list[Pause]]:
    """Return what holds each instance until a person acts. A pause does not hold a skip, except a loop's."""

    def is_held(key: int) -> bool:
        node = forecast_input.nodes[forecast_input.instance_or_missing(key).node_number]
        return node.for_each is not None or not nights.is_always_skipped(key)

    return {key: pauses for key, pauses in endless_holds(forecast_input, scope).items() if is_held(key)}


def _key_path(
    forecast_input: ForecastInput, nights: PossibleNights, promise: Promise, scope: PromiseScope
) -> list[int]:
    """Start at the member that finishes last, and go up through the parents that finish last."""

    def finish_order(key: int) -> tuple[float, bool, int]:
        # If two instances have the same finishing time, prefer the one that has not finished yet.
        return nights.typical_finish(key), not forecast_input.has_succeeded(key), key

    path = [max(promise.members, key=finish_order)]
    while parents := scope[path[-1]]:
        path.append(max(parents, key=finish_order))
    return path[::-1]


def _forecast_promise(
    forecast_input: ForecastInput,
    nights: BranchingNights,
    durations: Durations,
    urgencies: Mapping[int, Urgency],
    hazards: Mapping[int, Hazard],
    holds: Mapping[int, Sequence[Pause]],
    promise: Promise,
    scope: PromiseScope,
    served: bool,
) -> BaselineForecast:
    if not promise.members:
        return _empty(promise)
    typical = nights.typical_for(promise.members)
    path = _key_path(forecast_input, typical, promise, scope)
    odds = Odds(nights.finishes_of_all(promise.members))
    estimate = odds.finish_range.p50
    unfinished = [key for key in scope if not forecast_input.has_succeeded(key)]
    on_path = set(path)

    def most_urgent_first(key: int) -> tuple[bool, float, int]:
        return key not in on_path, urgencies[key].latest_start, key

    hazards_in_scope = [hazards[key] for key in sorted(hazards.keys() & scope.keys(), key=most_urgent_first)]
    blocking = [hazard for hazard in hazards_in_scope if hazard.kind is HazardKind.BLOCKS]
    risks = [hazard for hazard in hazards_in_scope if hazard.kind is HazardKind.RISKS]
    blocked_by = sorted(
        (key for key in unfinished if needs_person(forecast_input.instances.get(key), forecast_input.nodes)),
        key=most_urgent_first,
    )
    blocked_by += [key for hazard in blocking for key in _blocking_keys(forecast_input, hazard)]
    with_other_faults = len(blocked_by)
    if held := sorted(holds.keys() & scope.keys(), key=most_urgent_first):
        blocked_by = list(dict.fromkeys([*blocked_by, *held]))
        blocking += blocking_hazards(forecast_input, {key: holds[key] for key in held})
    if not blocked_by and _is_sure_to_be_skipped(forecast_input, nights, promise, unfinished):
        return _empty(promise)
    unknown = sorted(
        {
            each.node_number
            for each in map(forecast_input.instance_or_missing, unfinished)
            if not (durations.is_known(each) or nights.is_always_skipped(each.key))
        }
    )
    status = status_at(estimate, promise.committed, promise.alert_time)
    if status is not BaselineStatus.OVERTIME and unfinished and (blocked_by or not served):
        status = BaselineStatus.BLOCKED
    elif status is BaselineStatus.SAFE and (risks or _is_too_likely_late(promise, odds)):
        status = BaselineStatus.ALERT
    elif status is BaselineStatus.SAFE and unknown:
        status = BaselineStatus.UNKNOWN
    is_resumable = not any(pause.window for key in held for pause in holds[key])
    others = [each for each in hazards_in_scope if each.kind is HazardKind.UNKNOWN]
    miss = None
    if typical.held and unfinished:
        others += delays_on_path(forecast_input, typical, promise, path)
        if status is not BaselineStatus.OVERTIME:
            miss = near_miss(forecast_input, typical, durations, promise, scope)
        if miss and miss.hazard:
            others.append(miss.hazard)
    on_path_unfinished = (key for key in path if not forecast_input.has_succeeded(key))
    key_instance = next(chain(blocked_by, (risk.key for risk in risks), on_path_unfinished), None)
    return BaselineForecast(
        promise=promise,
        status=status,
        estimate=estimate,
        finished=not unfinished,
        key_path=path,
        key_instance=key_instance,
        blocked_by=blocked_by,
        unknown=unknown,
        scope=scope,
        done=len(scope) - len(unfinished),
        hazards=[*blocking, *risks, *others],
        odds=odds,
        slowdowns=describe_tonight(durations, promise.day),
        spare_before_window=miss.spare if miss else None,
        held_by_pause=len(blocked_by) - with_other_faults if is_resumable else 0,
    )


def _empty(promise: Promise) -> BaselineForecast:
    return BaselineForecast(promise, BaselineStatus.EMPTY, None, False, [], None, [], [], {}, 0)


def _blocking_keys(forecast_input: ForecastInput, hazard: Hazard) -> list[int]:
    """Return the key of the hazard's instance. For a running loop, prefer the items that need a person."""
    items = items_needing_person(forecast_input, hazard.key)
    return [item.key for item in items[:_MOST_NAMED_ITEMS]] or [hazard.key]


def _is_sure_to_be_skipped(
    forecast_input: ForecastInput, nights: BranchingNights, promise: Promise, unfinished: Sequence[int]
) -> bool:
    """Return whether conditions will skip all members, by outcomes that are known and not only guessed."""

    def will_be_skipped(member: Instance) -> bool:
        if forecast_input.has_succeeded(member.key):
            return member.dry_run is not None
        return member.dry_run is None and nights.is_always_skipped(member.key)  # A what-if does not count.

    def is_guessed(instance: Instance) -> bool:
        needs_failure = forecast_input.nodes[instance.node_number].run_if is RunIf.ANY_FAILED
        return needs_failure or instance.key in forecast_input.flow.guessed

    if not all(will_be_skipped(forecast_input.instances[key]) for key in promise.members):
        return False
    return not any(is_guessed(forecast_input.instance_or_missing(key)) for key in unfinished)


def _is_too_likely_late(promise: Promise, odds: Odds) -> bool:
    limit = promise.baseline.alert_above
    return limit is not None and odds.chance_after(promise.committed) > limit


def _with_unknown_durations(
    forecast: BaselineForecast, unknown_durations: UnknownDurations
) -> BaselineForecast:
    """Change a safe promise to `unknown` if work of unknown length could make it wait too long."""
    if forecast.finished or forecast.status is not BaselineStatus.SAFE:
        return forecast
    numbers, hazards = unknown_durations.threats_to(forecast.promise, forecast.scope)
    if not numbers:
        return forecast
    return replace(
        forecast, status=BaselineStatus.UNKNOWN, unknown=numbers, hazards=[*hazards, *forecast.hazards]
    )


def _judged_by_first_finish(forecast: BaselineForecast, forecast_input: ForecastInput) -> BaselineForecast:
    """Once a promise has finished, judge it by its first finish and not by its instances' present state."""
    promise = with_finish(forecast.promise, forecast_input)
    if promise.first_finish is None:
        return forecast
    restating = None
    if forecast.estimate is not None and forecast.key_instance is not None:
        restating = Restating(forecast.estimate, forecast.key_instance, forecast.blocked_by)
    return BaselineForecast(
        promise=promise,
        status=status_at(promise.first_finish, promise.committed, promise.alert_time),
        estimate=promise.first_finish,
        finished=True,
        key_path=forecast.key_path,
        key_instance=None,
        blocked_by=[],
        unknown=[],
        scope=forecast.scope,
        done=len(forecast.scope),
        restating=restating,
        hazards=forecast.hazards,
        odds=Odds([promise.first_finish]),
    )


def _with_pessimistic(
    forecast: BaselineForecast, forecast_input: ForecastInput, slow: SimulatedDay
) -> BaselineForecast:
    if forecast.estimate is None or forecast.finished:
        return forecast
    ends = (_finish_time(forecast_input, slow, key) for key in forecast.promise.members)
    return replace(forecast, pessimistic=max(forecast.pessimistic or forecast.estimate, *ends))


def _finish_time(forecast_input: ForecastInput, simulated: SimulatedDay, key: int) -> float:
    """Return when the instance finished, or when the simulation finishes it."""
    instance = simulated.predicted.get(key) or forecast_input.instances[key]
    assert instance.finished is not None, "nothing in scope stays blocked in a forecast"
    return instance.finished
