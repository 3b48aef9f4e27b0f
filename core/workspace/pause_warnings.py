"""Warns of the promises that a window or a pause will make late."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple
from weakref import WeakKeyDictionary

from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineForecast, BaselineStatus
from dawnline.core.baselines.forecast.pause_days import pause_days
from dawnline.core.baselines.forecast.pause_hazards import name_cause
from dawnline.core.baselines.forecast.promises import wall_time
from dawnline.core.baselines.live.forecast_process import LARGE_PROJECT_NODES
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.common.time_zones import clock_on_day, day_of
from dawnline.core.model.definitions import Project
from dawnline.core.model.pauses import Pause
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.scheduling.pauses import NO_PAUSES, PauseSchedule
from dawnline.core.scheduling.timetable import is_left_out
from dawnline.core.store import pauses, promise_records
from dawnline.core.store.promise_records import WATCHED_DAYS
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.promise_changes import WARNING_TEXTS, plan_forecaster

_REUSE_SECONDS = 3600  # Durations change slowly, so the coming week is forecast again only this often.
_MOST_PREVIEWED_DAYS = 7


class ComingTrouble(NamedTuple):
    """Describes the promise of a coming day that a window, or a pause with an end, puts in trouble."""

    baseline: str
    day: date
    status: BaselineStatus  # `overtime` or `alert`
    estimate: float
    committed: float
    cause: str  # as in "the maintenance of connection crm (sun 02:00-04:00)"
    zone: str

    @property
    def text(self) -> str:
        trouble = "be late" if self.status is BaselineStatus.OVERTIME else "pass its alert time"
        estimate = clock_on_day(self.estimate, self.day, self.zone)
        committed = clock_on_day(self.committed, self.day, self.zone)
        return (
            f"{self.baseline} will {trouble} on {self.day:%a} {self.day} because of {self.cause}:"
            f" estimate {estimate}, committed {committed}."
        )


# A console asks every few seconds. So each forecaster's last answer is kept, with what it depends on.
_last_answers: WeakKeyDictionary[Forecaster, tuple[object, list[ComingTrouble]]] = WeakKeyDictionary()


def coming_troubles(forecaster: Forecaster, snapshot: Snapshot) -> list[ComingTrouble]:
    """Return each baseline's first miss of the coming week that a pause causes, or else its first alert."""
    settings = snapshot.catalog.settings
    timed = [each for each in pauses.in_force(snapshot.connection, snapshot.now) if each.until is not None]
    if not (timed or settings.maintenance):
        return []
    tomorrow = day_of(snapshot.now, settings.timezone) + DAY
    changes = snapshot.catalog.version, snapshot.lease.last_structure_change
    cache_key = changes, timed, tomorrow, snapshot.now // _REUSE_SECONDS
    if forecaster not in _last_answers or _last_answers[forecaster][0] != cache_key:
        worst: dict[str, ComingTrouble] = {}
        for trouble in _troubles(snapshot, timed, tomorrow):
            known = worst.get(trouble.baseline)
            if known is None or SEVERITY[trouble.status] > SEVERITY[known.status]:
                worst[trouble.baseline] = trouble
        _last_answers[forecaster] = cache_key, sorted(worst.values(), key=lambda each: each.committed)
    return _last_answers[forecaster][1]


def _troubles(snapshot: Snapshot, timed: list[Pause], first: date) -> Iterator[ComingTrouble]:
    project = snapshot.catalog.project
    days = pause_days(project, timed, first)
    if not days:
        return
    if len(project.nodes) > LARGE_PROJECT_NODES:
        days = _without_repeats(project, days)
    forecast_on = plan_forecaster(snapshot, project, snapshot.now)
    for day, of_day in days.items():
        forecasts = forecast_on(day, pauses=PauseSchedule(project.settings, timed), days_ahead=1)
        in_trouble = [each for each in forecasts.values() if _severity(each)]
        unpaused = forecast_on(day, pauses=NO_PAUSES, days_ahead=1) if in_trouble else {}
        for forecast in in_trouble:
            promise = forecast.promise
            if _severity(forecast) > _severity(unpaused[promise.baseline.name]):
                is_late = forecast.status is BaselineStatus.OVERTIME
                yield ComingTrouble(
                    promise.baseline.name,
                    day,
                    BaselineStatus.OVERTIME if is_late else BaselineStatus.ALERT,
                    forecast.estimate or 0,
                    promise.committed,
                    name_cause(forecast.hazards, of_day),
                    project.settings.timezone,
                )


def _severity(forecast: BaselineForecast) -> int:
    """Return how late the estimate is, whatever else is wrong: 0 in time, 1 after the alert time, 2 late."""
    promise = forecast.promise
    estimate = forecast.estimate or 0
    if estimate > promise.committed:
        return 2
    return 1 if estimate > promise.alert_time else 0


def _without_repeats(project: Project, days: Mapping[date, list[Pause]]) -> dict[date, list[Pause]]:
    """Keep only the first of the days that have the same pauses at the same times, and the same nodes."""
    first_days: dict[object, date] = {}
    for day, of_day in days.items():
        midnight = wall_time(day, 0, project.settings.timezone)
        times = tuple((each.target, each.began - midnight, (each.until or 0) - midnight) for each in of_day)
        left_out = tuple(name for name, node in project.nodes.items() if is_left_out(node, day))
        first_days.setdefault((times, left_out), day)
    return {day: days[day] for day in first_days.values()}


def warnings_for_new_pause(forecaster: Forecaster, snapshot: Snapshot, pause: Pause) -> list[str]:
    """Return a warning for each baseline that the pause makes worse. It names the worst promise."""
    settings = snapshot.catalog.settings
    if not settings.baselines:
        return []
    zone = settings.timezone
    today = day_of(snapshot.now, zone)
    last_day = (
        min(day_of(pause.until, zone), today + _MOST_PREVIEWED_DAYS * DAY) if pause.until else today + DAY
    )
    records = promise_records.on_days(
        snapshot.connection, list(days_between(today - WATCHED_DAYS * DAY, today))
    )
    days = {*days_between(today, last_day), *(each.day for each in records.values() if each.finished is None)}
    after = forecaster.assess(snapshot, days, new_pause=pause).promise_forecasts
    in_trouble = [each for each in after if each.status in SEVERITY and not each.finished]
    if not in_trouble:
        return []
    before = {each.promise.identity: each for each in forecaster.assess(snapshot, days).promise_forecasts}
    warnings: dict[str, str] = {}
    for forecast in sorted(in_trouble, key=lambda each: (each.status.sort_order, each.promise.committed)):
        promise = forecast.promise
        old = before[promise.identity]
        is_later = (forecast.estimate or 0) > (old.estimate or 0)
        if forecast.status is old.status and not is_later:
            continue
        name = promise.baseline.name
        times = f"committed {clock_on_day(promise.committed, promise.day, zone)}"
        if pause.until is not None:
            times = f"estimate {clock_on_day(forecast.estimate or 0, promise.day, zone)}, {times}"
        text = f"The baseline {name} {WARNING_TEXTS[forecast.status]} on {promise.day}: {times}."
        warnings.setdefault(name, text)
    return list(warnings.values())
