"""Provides the board, which lists the promises of a day, and the key path of one baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast, BaselineStatus, worst_of
from dawnline.core.baselines.forecast.simulation import needs_person
from dawnline.core.baselines.live import last_forecast
from dawnline.core.baselines.live.baseline_view import BaselineView, baseline_view_of
from dawnline.core.baselines.live.forecast_process import ForecastProcess
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.baselines.live.past_days import PastDay, PastDays
from dawnline.core.baselines.live.timings import Timing, read_timings
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.model.definitions import Baseline
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.store import instances, promise_records, retention
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.promise_records import WATCHED_DAYS
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.advice import AdviceView, advice_for
from dawnline.core.workspace.pause_warnings import ComingTrouble, coming_troubles
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["BaselineView", "Baselines", "Board", "BoardRow", "KeyPath", "KeyPathBar", "enabled_baseline"]

# The engine's last forecast is shown up to this age. It is long because an idle engine rarely forecasts.
_LAST_BOARD_SECONDS = 7200
_RECENT_FAILURE_SECONDS = 12 * 3600  # Yesterday's failure stays on today's board for this long.
_FAILED_STATES = (State.FAILED, State.LOST)
_BY_HAND = (AttemptCause.RUN, AttemptCause.BACKFILL)


@dataclass(frozen=True, slots=True)
class BoardRow:
    """Holds one promise on the board."""

    baseline_view: BaselineView
    usual_finish: float | None
    past: list[PastDay]  # the 14 days before it, oldest first
    key_instance: InstanceView | None  # as it stood at the board's time; it need not be stored
    coming: ComingTrouble | None = None  # what a window or a pause will do to its baseline in the next week


@dataclass(frozen=True, slots=True)
class Board:
    """Lists the promises of one day."""

    day: date
    at: float  # the time that it was computed for
    rows: list[BoardRow]  # worst first, and the unfinished before the finished
    is_partial: bool = False  # True for a quick board from `last_board`, which the full board will replace
    other_failures: Sequence[InstanceView] = ()  # failed or lost instances that no promise depends on
    is_purged: bool = False  # Retention has deleted instances of the day.
    coming: Sequence[ComingTrouble] = ()  # what windows and pauses will do in the next week; only for today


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


class _PromiseChoice(NamedTuple):
    """Says which promise to forecast, and as of which time."""

    name: str
    day: date | None
    at: float | None
    hour: int | None


class Baselines:
    """Answers questions about baselines. Large forecasts run in a child process, unless `alone` is set."""

    def __init__(self, state: ProjectState, *, in_process: bool = False) -> None:
        self._state = state
        self._forecast_process = ForecastProcess(state, in_process=in_process)
        # Advice takes several forecasts. It has its own process, so that the board never waits for it.
        self._advice_process = ForecastProcess(state, in_process=in_process)

    def last_board(self) -> Board | None:
        """Return today's board from the engine's last forecast, with no history.

        Only large projects have one.
        """
        with self._state.snapshot() as snapshot:
            at, saved = last_forecast.read(snapshot.connection) or (0, [])
            if snapshot.engine.problem or snapshot.now - at > _LAST_BOARD_SECONDS:
                return None
            today = day_of(snapshot.now, snapshot.catalog.settings.timezone)
            names = snapshot.catalog.settings.baselines
            shown = [
                each for each in saved if each.name in names and (each.day == today or each.key_instance)
            ]
            keys = [each.instance_to_watch.key for each in shown if each.instance_to_watch]
            views = {
                key: view_of(instance, snapshot.catalog)
                for key, instance in instances.by_keys(snapshot.connection, keys).items()
            }
        rows = []
        for each in shown:
            watched = each.instance_to_watch
            rows.append(BoardRow(each, None, [], views.get(watched.key) if watched else None))
        return Board(today, at, _worst_first(rows), is_partial=True) if rows else None

    def board(self, day: date | None = None, at: float | None = None, *, pessimistic: bool = True) -> Board:
        """Return the day's board. With no day, it has today's promises and recent unfinished ones.

        With `at`, it uses only what was known at that time. `pessimistic` costs a second simulation.
        """
        return self._forecast_process.call(_board, day, at, pessimistic)

    def key_path(
        self,
        name: str,
        day: date | None = None,
        at: float | None = None,
        *,
        hour: int | None = None,
        what_if: Sequence[str] = (),
        whole: bool = False,
        pessimistic: bool = True,
        with_advice: bool = False,
    ) -> KeyPath:
        """Return a baseline's key path.

        For an hourly baseline with no `hour`, it takes the worst unfinished cycle, or else the last one.
        With `whole`, the result also has a bar for each instance in the scope. A what-if gets no advice.
        """
        choice = _PromiseChoice(name, day, at, hour)
        return self._forecast_process.call(
            _key_path, choice, tuple(what_if), whole=whole, pessimistic=pessimistic, with_advice=with_advice
        )

    def advice(self, name: str, day: date | None = None, *, hour: int | None = None) -> list[AdviceView]:
        """Return the actions that would help a promise most. The promise is chosen as in `key_path`."""
        return self._advice_process.call(_advice, _PromiseChoice(name, day, None, hour))

    def close(self) -> None:
        self._forecast_process.close()
        self._advice_process.close()


def enabled_baseline(catalog: Catalog, name: str) -> Baseline:
    """Return the baseline that the user means. Raises UsageError if it is unknown or not enabled."""
    baseline = catalog.settings.baselines[choose("baseline", catalog.settings.baselines, name)]
    if not baseline.enabled:
        raise UsageError(f"the baseline {baseline.name} is not enabled")
    return baseline


def _board(forecaster: Forecaster, day: date | None, at: float | None, pessimistic: bool) -> Board:
    with forecaster.store.snapshot() as snapshot:
        now = snapshot.now if at is None else at
        settings = snapshot.catalog.settings
        board_day = day or day_of(now, settings.timezone)
        if not settings.baselines:
            return Board(board_day, now, [])
        carried_over = _carried_over(snapshot, board_day, at) if day is None else set()
        served = _is_served(snapshot, at)
        days = {board_day, *(earlier_day for _, earlier_day in carried_over)}
        assessment = forecaster.assess(snapshot, days, at=at, served=served, pessimistic=pessimistic)
        past_days = {each: PastDays(snapshot, each, now) for each in days}
        is_today = at is None and board_day == day_of(now, settings.timezone)
        coming = coming_troubles(forecaster, snapshot) if is_today else []
        rows = []
        for forecast in assessment.promise_forecasts:
            promise = forecast.promise
            is_carried_over = (promise.baseline.name, promise.day) in carried_over and forecast.key_instance
            if promise.day != board_day and not is_carried_over:
                continue
            baseline_view = baseline_view_of(
                forecast, assessment.forecast_input, snapshot.catalog, served=served
            )
            view = None
            if watched := baseline_view.instance_to_watch:
                view = view_of(assessment.forecast_input.instance_or_missing(watched.key), snapshot.catalog)
            past = past_days[promise.day]
            trouble = next((each for each in coming if each.baseline == promise.baseline.name), None)
            rows.append(
                BoardRow(baseline_view, past.usual_finish(promise), past.days(promise), view, trouble)
            )
        failures = _other_failures(snapshot, assessment, board_day) if at is None else []
        is_purged = retention.is_purged(snapshot.connection, board_day)
    return Board(
        board_day, now, _worst_first(rows), other_failures=failures, is_purged=is_purged, coming=coming
    )


def _other_failures(snapshot: Snapshot, assessment: Assessment, day: date) -> list[InstanceView]:
    """Return the day's failures outside every scope, and the recent ones of nearby days, newest first."""
    catalog = snapshot.catalog
    failed = instances.matching(
        snapshot.connection, days=[day - DAY, day], states=_FAILED_STATES, triggered=True
    )
    if day == day_of(snapshot.now, catalog.settings.timezone):
        failed += _failures_of_next_day(snapshot, day + DAY)
    recent_since = snapshot.now - _RECENT_FAILURE_SECONDS
    others = [
        each
        for each in failed
        if (each.day == day or (each.finished or 0) > recent_since)
        and each.cause is not AttemptCause.IMPORT
        and not any(each.key in forecast.scope for forecast in assessment.promise_forecasts)
    ]
    others.sort(key=lambda each: -(each.finished or 0))
    return [view_of(each, catalog) for each in others]


def _failures_of_next_day(snapshot: Snapshot, day: date) -> list[Instance]:
    """Return the failures of nodes in a time zone where this day has begun, if no baseline needs the node."""
    catalog = snapshot.catalog
    failed = instances.matching(snapshot.connection, days=[day], states=_FAILED_STATES)
    if not failed:
        return []
    baselines = [each for each in catalog.settings.baselines.values() if each.enabled]
    needed = {name for baseline in baselines for name in nodes_in_scope(catalog, baseline)}
    return [each for each in failed if catalog.entries[each.node_number].name not in needed]


def _worst_first(rows: list[BoardRow]) -> list[BoardRow]:
    def order(row: BoardRow) -> tuple[bool, bool, int, bool, float]:
        view = row.baseline_view
        is_empty = view.status is BaselineStatus.EMPTY
        return is_empty, view.finished, view.status.sort_order, not view.is_uncertain, view.committed

    return sorted(rows, key=order)


def _carried_over(snapshot: Snapshot, day: date, at: float | None) -> set[tuple[str, date]]:
    """Return the baseline name and day of each earlier promise that belongs on the board of `day`.

    Such a promise is unfinished, or its committed time is on `day`.
    """
    earlier_days = list(days_between(day - WATCHED_DAYS * DAY, day - DAY))
    records = promise_records.on_days(snapshot.connection, earlier_days).values()
    found = {
        (record.baseline, record.day)
        for record in records
        if record.finished is None or (at and record.finished > at)
    }
    catalog = snapshot.catalog
    for baseline in catalog.settings.baselines.values():
        # A committed time of 24:00 or later means that yesterday's promise is due today.
        if max([baseline.committed or 0, *baseline.hourly.values()]) >= DAY.total_seconds():
            nodes = [catalog.numbers[name] for name in baseline.nodes]
            if instances.matching(snapshot.connection, days=[day - DAY], nodes=nodes):
                found.add((baseline.name, day - DAY))
    recorded = {record.baseline for record in records if record.day == day - DAY}
    return found | {(name, day - DAY) for name in _unfinished_on(snapshot, day - DAY, at) - recorded}


def _unfinished_on(snapshot: Snapshot, day: date, at: float | None) -> set[str]:
    """Return the baselines with unfinished work of this day, judged by instances instead of records.

    A day has no records if it was imported, or if no engine watched it. Imported work is never under way now.
    """
    catalog = snapshot.catalog

    def is_promised(member: Instance) -> bool:
        return member.scheduled >= catalog.entries[member.node_number].since

    if at is not None:
        past = PastDays(snapshot, day + DAY, at, since=day)
        return {
            promise.baseline.name
            for promise, finished in past.outcomes(day)
            if finished is None
            and any(
                is_promised(member) or member.cause not in _BY_HAND
                for member in map(past.members.__getitem__, promise.members)
            )
        }
    baselines = catalog.settings.baselines.values()
    nodes = {catalog.numbers[name] for baseline in baselines for name in baseline.nodes}
    unfinished = {
        catalog.entries[member.node_number].name
        for member in instances.matching(snapshot.connection, days=[day], nodes=nodes)
        if member.state is not State.SUCCEEDED
        and member.cause is not AttemptCause.IMPORT
        and is_promised(member)
    }
    return {baseline.name for baseline in baselines if unfinished.intersection(baseline.nodes)}


def _assess_choice(
    forecaster: Forecaster, snapshot: Snapshot, choice: _PromiseChoice, *, pessimistic: bool
) -> tuple[list[date], Assessment, BaselineForecast]:
    """Return the days that the chosen promise may be on, their assessment, and the promise's forecast."""
    name, day, at, hour = choice
    zone = snapshot.catalog.settings.timezone
    baseline = enabled_baseline(snapshot.catalog, name)
    days = [day or day_of(snapshot.now if at is None else at, zone)]
    if day is None and (baseline.name, days[0] - DAY) in _carried_over(snapshot, days[0], at):
        days.insert(0, days[0] - DAY)
    served = _is_served(snapshot, at)
    assessment = forecaster.assess(snapshot, days, at=at, served=served, pessimistic=pessimistic)
    return days, assessment, _pick_forecast(assessment, baseline.name, hour, zone)


def _advice(forecaster: Forecaster, choice: _PromiseChoice) -> list[AdviceView]:
    with forecaster.store.snapshot() as snapshot:
        _, assessment, forecast = _assess_choice(forecaster, snapshot, choice, pessimistic=False)
    view = baseline_view_of(
        forecast, assessment.forecast_input, snapshot.catalog, served=_is_served(snapshot, choice.at)
    )
    return advice_for(assessment, forecast, view, snapshot.catalog)


def _key_path(
    forecaster: Forecaster,
    choice: _PromiseChoice,
    what_if: tuple[str, ...],
    *,
    whole: bool,
    pessimistic: bool,
    with_advice: bool,
) -> KeyPath:
    with forecaster.store.snapshot() as snapshot:
        catalog = snapshot.catalog
        served = _is_served(snapshot, choice.at)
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


def _is_served(snapshot: Snapshot, at: float | None) -> bool:
    """Return whether to forecast as if an engine is alive. For another time than now, assume that it is."""
    return at is not None or snapshot.engine.problem is None
