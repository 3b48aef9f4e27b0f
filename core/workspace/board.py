"""Builds the board, which lists the promises of a day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from dawnline.core.baselines.forecast.assessment import Assessment, BaselineStatus
from dawnline.core.baselines.live import last_forecast
from dawnline.core.baselines.live.baseline_view import BaselineView, baseline_view_of
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.baselines.live.past_days import PastDay, PastDays
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import instances, retention
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.pause_warnings import ComingTrouble, coming_troubles
from dawnline.core.workspace.promise_lookup import carried_over_promises, is_served
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

# The engine's last forecast is shown up to this age. It is long because an idle engine rarely forecasts.
_LAST_BOARD_SECONDS = 7200
_RECENT_FAILURE_SECONDS = 12 * 3600  # Yesterday's failure stays on today's board for this long.
_FAILED_STATES = (State.FAILED, State.LOST)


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


def read_last_board(state: ProjectState) -> Board | None:
    """Return today's board from the engine's last forecast, if it has stored a recent one."""
    with state.snapshot() as snapshot:
        at, saved = last_forecast.read(snapshot.connection) or (0, [])
        if snapshot.engine.problem or snapshot.now - at > _LAST_BOARD_SECONDS:
            return None
        today = day_of(snapshot.now, snapshot.catalog.settings.timezone)
        names = snapshot.catalog.settings.baselines
        shown = [each for each in saved if each.name in names and (each.day == today or each.key_instance)]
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


def forecast_board(forecaster: Forecaster, day: date | None, at: float | None, pessimistic: bool) -> Board:
    """Forecast the board. `Baselines.board` explains the arguments."""
    with forecaster.store.snapshot() as snapshot:
        now = snapshot.now if at is None else at
        settings = snapshot.catalog.settings
        board_day = day or day_of(now, settings.timezone)
        if not settings.baselines:
            return Board(board_day, now, [])
        carried_over = carried_over_promises(snapshot, board_day, at) if day is None else set()
        served = is_served(snapshot, at)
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
