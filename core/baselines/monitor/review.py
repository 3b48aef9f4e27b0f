"""Reviews the baselines: finds what is wrong now, and the status of each promise. It only reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from math import inf

from dawnline.core.baselines.forecast.assessment import (
    SEVERITY,
    Assessment,
    BaselineForecast,
    BaselineStatus,
    worst_of,
)
from dawnline.core.baselines.forecast.events import Event, EventKind, Observation
from dawnline.core.baselines.live.baseline_view import BaselineView, baseline_view_of
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.monitor.loop_errors import LoopErrors
from dawnline.core.baselines.monitor.polling_checks import PollingChecks
from dawnline.core.baselines.monitor.recipients import has_own_recipients
from dawnline.core.baselines.monitor.slow_instances import slow_instances
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.scheduling.wait_reasons import how_it_ended
from dawnline.core.store import events, instances, promise_records
from dawnline.core.store.promise_records import WATCHED_DAYS, PromiseRecord
from dawnline.core.store.snapshot import Snapshot

_ERROR_STATES = (State.FAILED, State.LOST)
_RECENT_SECONDS = 86400  # A failure that is older than this does not count as new.
_MIN_RECOVERY_SECONDS = 120  # To recover, an estimate must be at least this long before the alert time.
_BLOCKED_REVIEW_SECONDS = 120
_RECOVERY_SHARE_OF_CHANCE = 2 / 3  # With `alert_above: 30%`, the chance must fall to 20% to recover.


@dataclass(slots=True)
class Review:
    """Holds the result of one review."""

    change_number: int
    at: float
    is_running: bool  # whether any instance is running, so that time alone can change a status
    # If no instance is running, then no status changes and no message is due before this time.
    steady_until: float = inf
    next_escalation: float = inf
    observations: list[Observation] = field(default_factory=list)
    # This has the worst promise of each baseline on each day.
    views: dict[tuple[str, date], BaselineView] = field(default_factory=dict)
    records_to_save: list[PromiseRecord] = field(default_factory=list)
    records_to_delete: list[PromiseRecord] = field(default_factory=list)


def review(forecaster: Forecaster, since: int, *, served: bool) -> Review:
    """Review the state. `since` is the change number of the last review.

    `served` says whether an engine serves the schedule. If not, an estimate causes no alert message.
    """
    with forecaster.store.snapshot() as snapshot:
        connection = snapshot.connection
        all_running = instances.matching(connection, states=[State.RUNNING], triggered=True)
        running = [each for each in all_running if each.backfill is None]
        new_failures = [
            instance
            for instance in instances.matching(
                connection, states=_ERROR_STATES, changed_after=since, triggered=True
            )
            if instance.cause is not AttemptCause.IMPORT
            and snapshot.now - (instance.finished or 0) < _RECENT_SECONDS
        ]
        checks = PollingChecks(snapshot)
        loops = LoopErrors(snapshot, all_running)
        with_errors = [*new_failures, *checks.failing, *loops.failing]
        result = Review(snapshot.lease.change_number, snapshot.now, bool(running))
        assessed: set[date] = set()
        assessment = None
        if snapshot.catalog.settings.baselines:
            busy_days = {each.day for each in (*running, *with_errors)}
            assessed, assessment = _assess(forecaster, snapshot, busy_days, result, served)
        result.observations += slow_instances(forecaster, snapshot, running, assessment)
        observed = {(each.kind, each.instance) for each in result.observations}
        outside_scopes = [
            each
            for each in with_errors
            if has_own_recipients(snapshot.catalog, each.node_number)
            and (EventKind.ERROR, each.key) not in observed
        ]
        result.observations += [_error_observation(instance, ()) for instance in outside_scopes]
        observed.update((EventKind.ERROR, instance.key) for instance in outside_scopes)
        live = [event for event in events.open_events(connection) if event.kind is not EventKind.BASELINE]
        result.observations += _continuing_problems(
            snapshot, [event for event in live if (event.kind, event.instance) not in observed], assessed
        )
        result.observations = list(loops.applied_to(checks.applied_to(result.observations, live), live))
    return result


def _assess(
    forecaster: Forecaster, snapshot: Snapshot, busy_days: set[date], result: Review, served: bool
) -> tuple[set[date], Assessment]:
    """Forecast today, `busy_days` and days with an open promise. Fill in `result`."""
    today = day_of(snapshot.now, snapshot.catalog.settings.timezone)
    records = promise_records.on_days(
        snapshot.connection, list(days_between(today - WATCHED_DAYS * DAY, today))
    )
    still_open = (
        each.day for each in records.values() if each.finished is None or each.committed > snapshot.now
    )
    days = {today, *busy_days, *still_open}
    assessment = forecaster.assess(snapshot, days, served=served)
    result.steady_until = min(result.steady_until, _steady_with_pauses(assessment))
    cycles: dict[tuple[str, date], list[BaselineForecast]] = {}
    # Only today's promises, and promises that are recorded as unfinished, can have an event.
    watched = set()
    for forecast in assessment.promise_forecasts:
        promise = forecast.promise
        result.steady_until = min(result.steady_until, snapshot.now + _steady_seconds(forecast))
        cycles.setdefault((promise.baseline.name, promise.day), []).append(forecast)
        record = records.pop(promise.identity, None)
        if promise.day == today or (record and record.finished is None):
            watched.add((promise.baseline.name, promise.day))
        elif record is None:
            continue
        if forecast.status is BaselineStatus.EMPTY:
            if record:
                result.records_to_delete.append(record)
        elif (latest := PromiseRecord.of(promise, forecast.status)) != record:
            result.records_to_save.append(latest)
    # The records that are left belong to promises that do not exist any more.
    result.records_to_delete += [record for record in records.values() if record.finished is None]
    for (name, day), promise_forecasts in cycles.items():
        worst = worst_of(promise_forecasts)
        view = baseline_view_of(worst, assessment.forecast_input, snapshot.catalog, served=served)
        result.views[name, day] = view
        in_trouble = not worst.finished and worst.status in SEVERITY
        if (name, day) in watched and (in_trouble or any(map(_is_borderline, promise_forecasts))):
            key = worst.key_instance
            if key is not None:  # An event about an item belongs to its loop.
                key = assessment.forecast_input.instance_or_missing(key).loop or key
            observation = Observation(
                EventKind.BASELINE,
                day,
                key,
                (name,),
                view.headline,
                status=worst.status,
                recovering=not (in_trouble and served),
            )
            result.observations.append(observation)
    result.observations += _errors_in_scope(assessment)
    return days, assessment


def _steady_seconds(forecast: BaselineForecast) -> float:
    """Return the seconds for which time alone cannot change the status.

    An estimate moves no faster than the clock. So an estimate of 05:10 needs at least 20 minutes to pass
    an alert time of 05:30.
    """
    if forecast.finished or forecast.estimate is None:
        return inf
    promise = forecast.promise
    distances = [promise.alert_time - forecast.estimate, promise.committed - forecast.estimate]
    if promise.baseline.alert_above and forecast.odds:
        distances.append(promise.committed - forecast.odds.finish_by(1 - promise.baseline.alert_above))
    return min((distance for distance in distances if distance >= 0), default=inf)


def _steady_with_pauses(assessment: Assessment) -> float:
    """Return the time until which no pause or window can change a status.

    The estimate of a blocked promise moves with the clock, so it can run into a window and jump by hours.
    """
    pauses = assessment.forecast_input.pauses
    now = assessment.forecast_input.now
    if not pauses:
        return inf
    is_blocked = any(forecast.blocked_by for forecast in assessment.promise_forecasts)
    return min(pauses.next_change(now), now + _BLOCKED_REVIEW_SECONDS if is_blocked else inf)


def _is_borderline(forecast: BaselineForecast) -> bool:
    """Return whether the estimate is too late to count as a recovery, although the status may be `safe`.

    With an alert time of 05:30 and a margin of 30 minutes, an estimate after 05:24 is too late.
    """
    if forecast.finished or forecast.estimate is None:
        return False
    promise = forecast.promise
    alert_above = promise.baseline.alert_above
    if alert_above and (forecast.chance_late or 0) > alert_above * _RECOVERY_SHARE_OF_CHANCE:
        return True
    return forecast.estimate > promise.alert_time - max(_MIN_RECOVERY_SECONDS, promise.baseline.margin / 5)


def _errors_in_scope(assessment: Assessment) -> Iterator[Observation]:
    """Yield the errors in each promise's scope."""
    forecast_input = assessment.forecast_input
    # This maps an instance's key to baseline names. The inner dict is an ordered set.
    possible_errors: dict[int, dict[str, None]] = {}
    started_not_succeeded = {
        key
        for key, each in forecast_input.instances.items()
        if each.attempts and each.state is not State.SUCCEEDED
    }
    for forecast in assessment.promise_forecasts:
        for key in started_not_succeeded & forecast.scope.keys():
            possible_errors.setdefault(key, {})[forecast.promise.baseline.name] = None
    for key, names in sorted(possible_errors.items()):
        yield _error_observation(forecast_input.instances[key], tuple(names))


def _error_observation(instance: Instance, baselines: tuple[str, ...]) -> Observation:
    """Return the observation of an error. During a rerun the error stays open, until the rerun succeeds."""
    recovering = instance.state not in _ERROR_STATES
    text = "" if recovering else how_it_ended(instance)
    return Observation(
        EventKind.ERROR, instance.day, instance.key, baselines, text, instance.attempts, None, recovering
    )


def _continuing_problems(
    snapshot: Snapshot, unobserved: list[Event], assessed: set[date]
) -> Iterator[Observation]:
    """Yield an observation for each unobserved event whose problem continues, so that it stays open.

    `assessed` has the days that this review has forecast.
    """
    stored = instances.by_keys(
        snapshot.connection, [event.instance for event in unobserved if event.instance]
    )
    for event in unobserved:
        instance = stored.get(event.instance or 0)
        if instance is None or instance.state is State.SUCCEEDED:
            continue
        if event.kind is EventKind.SLOW:
            if instance.state is State.RUNNING and instance.attempts == event.attempt:
                yield Observation(event.kind, event.day, instance.key, (), "", recovering=True)
        elif (
            not event.baselines
            or event.day not in assessed
            or has_own_recipients(snapshot.catalog, instance.node_number)
        ):
            yield _error_observation(instance, event.baselines)
