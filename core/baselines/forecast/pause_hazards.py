"""Says how pauses and windows affect one promise: what they block, what they delay, and what they may."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.hazards import Hazard, HazardKind
from dawnline.core.baselines.forecast.held_times import must_start_something
from dawnline.core.baselines.forecast.possible_nights import PossibleNights
from dawnline.core.baselines.forecast.promise_scope import PromiseScope, latest_times
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.common.time_zones import clock_on_day
from dawnline.core.model.pauses import Pause
from dawnline.core.model.states import State

_NEAR_SECONDS = 3600  # A window is mentioned if this delay, or the baseline's margin, would run into it.


class NearMiss(NamedTuple):
    """Describes a window that the promise gets ahead of, and that would otherwise make it late."""

    spare: float  # the delay that the promise can take
    hazard: Hazard | None  # None if the window is too far away to mention


def name_of(pause: Pause) -> str:
    """Return "the maintenance of connection crm (sun 02:00-04:00)" or "ana's pause of pool heavy"."""
    if pause.window:
        return f"the maintenance of {pause.target} ({pause.window})"
    return f"{pause.user}'s pause of {pause.target}"


def name_cause(hazards: Sequence[Hazard], of_day: Sequence[Pause]) -> str:
    """Name the pauses that the key path waits for. If it waits only behind held work, name the day's."""
    causes = [hazard.pause for hazard in hazards if hazard.pause] or of_day
    return " and ".join(dict.fromkeys(map(name_of, causes)))


def blocking_hazards(forecast_input: ForecastInput, holds: Mapping[int, Sequence[Pause]]) -> list[Hazard]:
    """Return a hazard for each instance and each pause that holds it until a person acts."""
    zone = forecast_input.pauses.settings.timezone
    hazards = []
    for key, pauses in holds.items():
        for pause in pauses:
            if pause.window:
                text = f"can never start: the windows of its connections leave no gap ({pause.window})"
            else:
                text = f"is held: {pause.describe(zone, forecast_input.now)}"
            hazards.append(Hazard(key, HazardKind.BLOCKS, text, pause))
    return hazards


def delays_on_path(
    forecast_input: ForecastInput, nights: PossibleNights, promise: Promise, path: Sequence[int]
) -> Iterator[Hazard]:
    """Yield a hazard for each pause or window that an instance on the key path waits for."""
    zone = forecast_input.pauses.settings.timezone
    for key in path:
        instance = forecast_input.instance_or_missing(key)
        node = forecast_input.nodes[instance.node_number]
        typical = nights.typical(key)
        for pause in nights.held_retries.get(key, ()):
            assert pause.until is not None
            until = clock_on_day(pause.until, promise.day, zone)
            text = f"will probably need a retry, which waits until {until} for {name_of(pause)}"
            yield Hazard(key, HazardKind.DELAYS, text, pause)
        if typical is None or typical.dry_run or not must_start_something(forecast_input, instance):
            continue
        has_later_starts = node.polling or node.for_each is not None
        last_start = typical.finished if has_later_starts else typical.started
        for pause in nights.held.of(node).between(nights.typical_ready(key), last_start or 0):
            assert pause.until is not None
            text = f"waits until {clock_on_day(pause.until, promise.day, zone)} for {name_of(pause)}"
            yield Hazard(key, HazardKind.DELAYS, text, pause)


def near_miss(
    forecast_input: ForecastInput,
    nights: PossibleNights,
    durations: Durations,
    promise: Promise,
    scope: PromiseScope,
) -> NearMiss | None:
    """Return the smallest delay that lets a window make the promise late, or None if no window can."""
    seconds = {key: durations.of(forecast_input.instance_or_missing(key)) for key in scope}
    deadlines = dict.fromkeys(promise.members, promise.committed)
    found = []
    for key, (start, finish) in latest_times(forecast_input, scope, deadlines, seconds, nights.held).items():
        instance = forecast_input.instance_or_missing(key)
        node = forecast_input.nodes[instance.node_number]
        if start >= finish - seconds[key] or not must_start_something(forecast_input, instance):
            continue
        typical = nights.typical(key)
        if typical is None or typical.dry_run or typical.started is None or typical.finished is None:
            continue
        # For a running loop or check, only the work that is left can be delayed.
        begins = typical.finished - seconds[key] if instance.state is State.RUNNING else typical.started
        windows = [pause for pause in nights.held.of(node).between(start, finish) if pause.window]
        if windows and begins <= start:
            found.append((start - begins, key, windows[0]))
    if not found:
        return None
    spare, key, window = min(found, key=lambda each: each[:2])
    if spare > max(_NEAR_SECONDS, promise.baseline.margin):
        return NearMiss(spare, None)
    began = clock_on_day(window.began, promise.day, forecast_input.pauses.settings.timezone)
    node = forecast_input.nodes[forecast_input.instance_or_missing(key).node_number]
    must = "pass" if node.polling else "start" if node.for_each is None else "start its items"
    text = f"must {must} before {began}, or {name_of(window)} will make {promise.baseline.name} late"
    return NearMiss(spare, Hazard(key, HazardKind.DELAYS, text, window))
