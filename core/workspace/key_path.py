"""Builds the key path of one promise, and the advice for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast, worst_of
from dawnline.core.baselines.forecast.simulation import needs_person
from dawnline.core.baselines.live.baseline_view import BaselineView, baseline_view_of
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.timings import Timing, read_timings
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import retention
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.advice import AdviceView, advice_for
from dawnline.core.workspace.promise_lookup import carried_over_promises, enabled_baseline, is_served
from dawnline.core.workspace.views import InstanceView, view_of


class KeyPathBar(NamedTuple):
    """Holds one instance in the chart of a key path or a scope."""

    instance: InstanceView  # as it stood at the key path's time; it need not be stored
    timing: Timing
    on_path: bool
    blocking: bool  # it needs a person, so its forecast is "if fixed now"
    hazard: str | None = None  # what threatens it; the text completes "this instance ..."
    rerun: InstanceView | None = None  # its present state, if it was reopened after the promise had finished
    has_own_fault: bool = False  # It has failed, or is frozen or missing. A pause may hold it as well.


@dataclass(frozen=True, slots=True)
class KeyPath:
    """Holds one promise with its key path."""

    at: float
    baseline_view: BaselineView
    without_what_if: BaselineView | None  # the forecast without the what-if; None if no what-if was given
    path: list[KeyPathBar]  # first to last
    scope: list[KeyPathBar]  # in order of start; empty unless `whole` was set
    advice: Sequence[AdviceView] = ()  # empty unless `with_advice` was set
    is_purged: bool = False  # Retention has deleted instances of the promise's day.


class PromiseChoice(NamedTuple):
    """Says which promise to forecast, and as of which time."""

    name: str
    day: date | None
    at: float | None
    hour: int | None


def forecast_key_path(
    forecaster: Forecaster,
    choice: PromiseChoice,
    what_if: tuple[str, ...],
    *,
    whole: bool,
    pessimistic: bool,
    with_advice: bool,
) -> KeyPath:
    """Forecast the key path. `Baselines.key_path` explains the arguments."""
    with forecaster.store.snapshot() as snapshot:
        catalog = snapshot.catalog
        served = is_served(snapshot, choice.at)
        days, assessment, forecast = _assess_choice(
            forecaster, snapshot, choice, pessimistic=pessimistic and not what_if
        )
        without_what_if = None
        if what_if:
            without_what_if = baseline_view_of(forecast, assessment.forecast_input, catalog, served=served)
            position = next(
                index for index, each in enumerate(assessment.promise_forecasts) if each is forecast
            )
            assessment = forecaster.assess(
                snapshot, days, at=choice.at, what_if=what_if, served=served, pessimistic=pessimistic
            )
            forecast = assessment.promise_forecasts[position]
        baseline_view = baseline_view_of(forecast, assessment.forecast_input, catalog, served=served)
        at_first_finish = _at_first_finish(forecaster, snapshot, assessment, forecast)
        shown_assessment, shown = at_first_finish or (assessment, forecast)
        bars = _bars(snapshot, shown_assessment, shown, whole=whole)
        if at_first_finish:
            bars = {key: _with_rerun(bar, assessment, snapshot) for key, bar in bars.items()}
        is_purged = retention.is_purged(snapshot.connection, baseline_view.day)
    path = [bars[key] for key in shown.key_path]
    scope = sorted(bars.values(), key=lambda bar: bar.timing.start) if whole else []
    advice = advice_for(assessment, forecast, baseline_view, catalog) if with_advice and not what_if else []
    return KeyPath(
        assessment.forecast_input.now, baseline_view, without_what_if, path, scope, advice, is_purged
    )


def forecast_advice(forecaster: Forecaster, choice: PromiseChoice) -> list[AdviceView]:
    """Return the actions that would help the chosen promise most."""
    with forecaster.store.snapshot() as snapshot:
        _, assessment, forecast = _assess_choice(forecaster, snapshot, choice, pessimistic=False)
    view = baseline_view_of(
        forecast, assessment.forecast_input, snapshot.catalog, served=is_served(snapshot, choice.at)
    )
    return advice_for(assessment, forecast, view, snapshot.catalog)


def _assess_choice(
    forecaster: Forecaster, snapshot: Snapshot, choice: PromiseChoice, *, pessimistic: bool
) -> tuple[list[date], Assessment, BaselineForecast]:
    """Return the days that the chosen promise may be on, their assessment, and the promise's forecast."""
    name, day, at, hour = choice
    zone = snapshot.catalog.settings.timezone
    baseline = enabled_baseline(snapshot.catalog, name)
    days = [day or day_of(snapshot.now if at is None else at, zone)]
    if day is None and (baseline.name, days[0] - DAY) in carried_over_promises(snapshot, days[0], at):
        days.insert(0, days[0] - DAY)
    served = is_served(snapshot, at)
    assessment = forecaster.assess(snapshot, days, at=at, served=served, pessimistic=pessimistic)
    return days, assessment, _pick_forecast(assessment, baseline.name, hour, zone)


def _bars(
    snapshot: Snapshot, assessment: Assessment, forecast: BaselineForecast, *, whole: bool
) -> dict[int, KeyPathBar]:
    on_path = set(forecast.key_path)
    forecast_input = assessment.forecast_input
    blockers = map(forecast_input.instance_or_missing, (forecast.restating or forecast).blocked_by)
    blocking = {each.loop or each.key for each in blockers}
    hazards = {hazard.key: hazard.text for hazard in reversed(forecast.hazards)}  # The most urgent wins.
    bars = {}
    for key, timing in read_timings(
        snapshot, assessment, forecast, forecast.scope if whole else forecast.key_path
    ).items():
        view = view_of(forecast_input.instance_or_missing(key), snapshot.catalog)
        is_blocking = key in blocking
        hazard = hazards.get(key)
        has_own_fault = is_blocking and (
            hazard is None or needs_person(forecast_input.instances.get(key), forecast_input.nodes)
        )
        bars[key] = KeyPathBar(view, timing, key in on_path, is_blocking, hazard, has_own_fault=has_own_fault)
    return bars


def _at_first_finish(
    forecaster: Forecaster, snapshot: Snapshot, assessment: Assessment, forecast: BaselineForecast
) -> tuple[Assessment, BaselineForecast] | None:
    """Return the promise as it stood at its first finish, if some of its scope has been reopened since."""
    promise = forecast.promise
    forecast_input = assessment.forecast_input
    if promise.first_finish is None:
        return None
    keys = {
        *forecast.scope,
        *(parent for key in forecast.scope for parent in forecast_input.parents.get(key, ())),
    }
    if all((forecast_input.instance_or_missing(key).finished or inf) <= promise.first_finish for key in keys):
        return None
    past = forecaster.assess(snapshot, [promise.day], at=promise.first_finish)
    same = next((each for each in past.promise_forecasts if each.promise.identity == promise.identity), None)
    # If a deploy has given the baseline other nodes, they had not finished by then.
    return (past, same) if same and same.restating is None else None


def _with_rerun(bar: KeyPathBar, assessment: Assessment, snapshot: Snapshot) -> KeyPathBar:
    """Add the instance's present state to its bar, if it has been reopened since."""
    present = assessment.forecast_input.instances.get(bar.instance.key)
    if present is None or present.finished == bar.instance.finished:
        return bar
    return bar._replace(rerun=view_of(present, snapshot.catalog))


def _pick_forecast(assessment: Assessment, name: str, hour: int | None, zone: str) -> BaselineForecast:
    """Return the baseline's forecast for this hour, or its worst one if no hour is given."""
    forecasts = [
        forecast for forecast in assessment.promise_forecasts if forecast.promise.baseline.name == name
    ]
    if hour is not None:
        forecasts = [
            each
            for each in forecasts
            if each.promise.cycle and local_time(each.promise.cycle, zone).hour == hour
        ]
        if not forecasts:
            raise UsageError(f"{name} makes no promise for hour {hour} of that day")
    return worst_of(forecasts)
