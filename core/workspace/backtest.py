"""Judges a baseline's forecast against the project's own past nights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil, gcd, inf
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineForecast, BaselineStatus
from dawnline.core.baselines.forecast.promises import wall_seconds
from dawnline.core.baselines.live.replay import PastNight, Replay
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.times_of_day import LAST_HOUR
from dawnline.core.model.definitions import Baseline
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import retention
from dawnline.core.workspace.promise_lookup import enabled_baseline
from dawnline.core.workspace.state import ProjectState

SHARES = (0.0, 0.25, 0.5, 0.75, 0.9)  # A night is forecast when these shares of it have passed.
KEPT_PERCENT = 95
_MOST_HOURLY_REPLAYS = 120
_MOST_OTHER_MISSES = 120  # This many misses are replayed besides the sample of hours.
# The search for the start of a miss's alert ends at this precision, or after this many forecasts.
_SEARCH_PRECISION_SECONDS = 60
_MOST_SEARCH_STEPS = 8
_RANGE_TOLERANCE_SECONDS = 1  # Runs that never vary give a range with no width.


class PointScore(NamedTuple):
    """Sums up the forecasts that were made at one share of each night. Errors are in seconds."""

    share: float
    forecasts: int
    median_error: float
    p90_error: float
    bias: float  # the median of estimate minus finish; it is negative if the forecast is too optimistic
    range_held: float  # the share of the nights that finished within the range


class CalledMiss(NamedTuple):
    """Holds a missed promise, and the time from which its status gave an alert without a break."""

    night: PastNight
    called: float | None  # None if there was no alert before the committed time

    @property
    def late_by(self) -> int | None:
        finish = self.night.finish
        return None if finish is None else ceil(finish - self.night.promise.committed)

    @property
    def warning(self) -> float:
        """Return how long before the committed time the alert began."""
        return 0 if self.called is None else self.night.promise.committed - self.called


class FalseAlarm(NamedTuple):
    """Holds a kept promise, and its first forecast whose status was worse than its result."""

    night: PastNight
    at: float
    status: BaselineStatus
    estimate: float | None


@dataclass(frozen=True, slots=True)
class Backtest:
    """Holds the result of a backtest."""

    baseline: Baseline
    zone: str
    first_day: date
    last_day: date
    deleted_days: int  # how many of the days retention has deleted
    nights: Sequence[PastNight]
    replayed: int  # how many nights the errors are from; an hourly baseline may have too many
    points: Sequence[PointScore]
    misses: Sequence[CalledMiss]
    false_alarms: Sequence[FalseAlarm]

    @property
    def missed(self) -> int:
        return sum(night.is_missed for night in self.nights)

    @property
    def range_held(self) -> float | None:
        forecasts = sum(point.forecasts for point in self.points)
        held = sum(point.range_held * point.forecasts for point in self.points)
        return held / forecasts if forecasts else None

    @property
    def suggested_seconds(self) -> int | None:
        """Return the earliest committed time that 95% of the nights would have kept, to the minute.

        It counts from midnight, or from the hour of an hourly promise. It is None if there is no such time.
        """
        finishes = sorted(map(self._finish_seconds, self.nights))
        needed = finishes[ceil(len(finishes) * KEPT_PERCENT / 100) - 1] if finishes else inf
        return None if needed == inf else max(0, ceil(needed / 60) * 60)

    @property
    def suggested_committed(self) -> str | None:
        """Return that time as `committed` takes it, such as "06:10" or ":40". It is None if too late."""
        if self.suggested_seconds is None:
            return None
        hours, minutes = divmod(self.suggested_seconds // 60, 60)
        if self.baseline.committed is not None:
            return None if hours > LAST_HOUR else f"{hours:02}:{minutes:02}"
        return None if hours else f":{minutes:02}"

    def _finish_seconds(self, night: PastNight) -> float:
        if night.finish is None:
            return inf
        if night.promise.cycle:
            return night.finish - night.promise.cycle
        return wall_seconds(night.promise.day, night.finish, self.zone)


def run_backtest(
    state: ProjectState, name: str, days: int, report: Callable[[int, int], None] = lambda done, total: None
) -> Backtest:
    """Replay the last `days` days of a baseline's history. `report` is told how many nights are done."""
    with state.snapshot() as snapshot:
        baseline = enabled_baseline(snapshot.catalog, name)
        zone = snapshot.catalog.settings.timezone
        replay = Replay(state, snapshot, baseline)
        today = day_of(snapshot.now, zone)
        last_day = min(today, replay.last_day_with_runs() or today)
        if last_day == today and not any(replay.nights_between(today, today)):
            last_day -= DAY
        first_day = last_day - (days - 1) * DAY
        nights = list(replay.nights_between(first_day, last_day))
        sample = nights if baseline.committed is not None else _sample(nights)
        sampled = {night.promise.identity for night in sample}
        other_misses = [each for each in nights if each.is_missed and each.promise.identity not in sampled]
        chosen = [*sample, *other_misses[-_MOST_OTHER_MISSES:]]
        chosen.sort(key=lambda night: (night.promise.day, night.promise.cycle))
        scores = _Scores(replay)
        if chosen:
            replay.read_runs_from(min(night.start for night in chosen))
        for done, night in enumerate(chosen):
            report(done, len(chosen))
            scores.add(night, is_sampled=night.promise.identity in sampled)
        deleted = len(retention.purged_days(snapshot.connection, first_day, last_day))
    return Backtest(
        baseline=baseline,
        zone=zone,
        first_day=first_day,
        last_day=last_day,
        deleted_days=deleted,
        nights=nights,
        replayed=len(sample),
        points=scores.points(),
        misses=scores.misses,
        false_alarms=scores.false_alarms,
    )


def _sample(nights: list[PastNight]) -> list[PastNight]:
    """Return evenly spaced promises of an hourly baseline. The step is chosen to reach every hour."""
    step = max(1, ceil(len(nights) / _MOST_HOURLY_REPLAYS))
    while gcd(step, 24) > 1:
        step += 1
    return nights[::step]


class _Scores:
    """Forecasts one night after another, and collects the results."""

    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._errors: dict[float, list[float]] = {share: [] for share in SHARES}
        self._held = dict.fromkeys(SHARES, 0)
        self.misses: list[CalledMiss] = []
        self.false_alarms: list[FalseAlarm] = []

    def add(self, night: PastNight, *, is_sampled: bool) -> None:
        """Replay a night. A miss from outside the sample is left out of the errors, to avoid a bias."""
        length = (night.finish or night.promise.committed) - night.start
        forecasts = {}
        for share in SHARES if length > 0 else ():
            at = night.start + share * length
            if forecast := self._replay.forecast(night, at):
                forecasts[at] = forecast
                if is_sampled:
                    self._score(share, forecast, night)
        if night.is_missed:
            self.misses.append(CalledMiss(night, self._start_of_alert(night, forecasts)))
        elif wrong := [at for at, forecast in forecasts.items() if _is_false_alarm(forecast, night)]:
            first = forecasts[wrong[0]]
            self.false_alarms.append(FalseAlarm(night, wrong[0], first.status, first.estimate))

    def points(self) -> list[PointScore]:
        points = []
        for share, errors in self._errors.items():
            if errors:
                sizes = sorted(map(abs, errors))
                p90 = sizes[ceil(len(sizes) * 9 / 10) - 1]
                held = self._held[share] / len(errors)
                points.append(PointScore(share, len(errors), median(sizes), p90, median(errors), held))
        return points

    def _score(self, share: float, forecast: BaselineForecast, night: PastNight) -> None:
        """Count the forecast, unless it had no range because a duration was unknown."""
        if night.finish is None or forecast.odds is None or forecast.unknown or forecast.finished:
            return
        earliest, estimate, latest = forecast.odds.finish_range
        self._errors[share].append(estimate - night.finish)
        if earliest - _RANGE_TOLERANCE_SECONDS <= night.finish <= latest + _RANGE_TOLERANCE_SECONDS:
            self._held[share] += 1

    def _start_of_alert(self, night: PastNight, forecasts: dict[float, BaselineForecast]) -> float | None:
        """Search between the last forecast that gave no alert and the next one, which did."""
        committed = night.promise.committed
        times = [at for at in forecasts if at < committed]
        calm = max((at for at in times if forecasts[at].status not in SEVERITY), default=None)
        if calm is None:
            return min(times, default=None)
        called = min((at for at in times if at > calm), default=committed)
        for _ in range(_MOST_SEARCH_STEPS):
            if called - calm <= _SEARCH_PRECISION_SECONDS:
                break
            middle = (calm + called) / 2
            forecast = self._replay.forecast(night, middle)
            if forecast and forecast.status in SEVERITY:
                called = middle
            else:
                calm = middle
        return called if called < committed else None


def _is_false_alarm(forecast: BaselineForecast, night: PastNight) -> bool:
    """Return whether a kept promise was called `overtime`, or `alert` although it ended as `safe`.

    `blocked` is never false, because the promise did need a person.
    """
    if forecast.status is BaselineStatus.ALERT:
        return (night.finish or inf) <= night.promise.alert_time
    return forecast.status is BaselineStatus.OVERTIME
