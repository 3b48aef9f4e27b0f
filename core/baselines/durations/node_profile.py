"""Sums up one node's past runs: its usual duration, its calendar and its latest change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import exp, log
from statistics import median

from dawnline.core.baselines.durations.calendar_effects import CalendarEffects, calendar_place, find_effects
from dawnline.core.baselines.durations.level_changes import LevelStep, SteadyGrowth, find_latest_change
from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.timed_run import TimedRun

HISTORY_LENGTH = 10  # how many runs give a usual duration, and how many days give a usual finish
_RECENT_RUNS = 30  # how many runs show a change of level, the noise and the share of retries
_OUTLIER_DISTANCE = 6  # times the median distance of the node's runs, which is about 4 standard deviations
_SMALLEST_OUTLIER = 0.05
_LEAST_ODD_RATIO = 1.2
SHORTEST_SECONDS = 0.1  # A shorter run counts as this long, because zero has no logarithm.


@dataclass(frozen=True, slots=True)
class NodeProfile:
    """Holds what one node's runs say about its next run."""

    zone: str
    usual: float  # seconds, on a day with no calendar effect
    recent: Sequence[TimedRun]
    comparable: Sequence[float]  # each recent run's seconds, without calendar effects and at today's level
    effects: CalendarEffects | None
    change: LevelStep | SteadyGrowth | None

    def factor_at(self, scheduled: int) -> float:
        """Return how many times its usual duration the node takes at this place in the calendar."""
        return exp(self.effects.at(calendar_place(scheduled, self.zone))) if self.effects else 1

    def factor_error_at(self, scheduled: int) -> float:
        """Return the standard error of that factor's logarithm."""
        return self.effects.error_at(calendar_place(scheduled, self.zone)) if self.effects else 0

    @property
    def runs_at_level(self) -> int:
        """Return how many runs the usual duration comes from."""
        first = self.change.first if isinstance(self.change, LevelStep) else 0
        return min(len(self.recent) - first, HISTORY_LENGTH)

    def deviations(self) -> list[float]:
        """Return the logarithm of each recent run's ratio to what the profile expects."""
        usual = max(self.usual, SHORTEST_SECONDS)
        return [log(each / usual) for each in _not_too_short(self.comparable)]

    def adjustments(self, scheduled: int) -> list[str]:
        """Describe what makes this run differ from a plain median, such as "48m on Mondays"."""
        texts = []
        if isinstance(self.change, SteadyGrowth):
            verb = "growing" if self.change.per_run > 0 else "shrinking"
            texts.append(f"{verb} by {abs(exp(self.change.per_run) - 1):.1%} a run")
        elif self.change and len(self.recent) - self.change.first <= HISTORY_LENGTH:
            since = local_time(self.recent[self.change.first].scheduled, self.zone)
            texts.append(f"was {rounded_duration(self.usual / exp(self.change.size))} before {since:%m-%d}")
        if self.effects and (when := self.effects.describe(calendar_place(scheduled, self.zone))):
            texts.append(f"{rounded_duration(self.usual * self.factor_at(scheduled))} {when}")
        return texts


def profile_of(runs: Sequence[TimedRun], zone: str) -> NodeProfile:
    """Return the profile of a node that has at least one run. The runs are given oldest first."""
    places = [calendar_place(run.scheduled, zone) for run in runs]
    seconds = [run.seconds for run in runs]
    logs = list(map(log, _not_too_short(seconds)))
    effects = find_effects(places, logs)
    seconds = seconds[-_RECENT_RUNS:]
    logs = logs[-_RECENT_RUNS:]
    if effects:
        seconds = [
            each / exp(effects.at(place)) for each, place in zip(seconds, places[-_RECENT_RUNS:], strict=True)
        ]
        logs = list(map(log, _not_too_short(seconds)))
    start, change = find_latest_change(logs)
    seconds = seconds[start:]
    at_level = seconds
    if isinstance(change, LevelStep):
        at_level = seconds[change.first :]
        seconds = [each * exp(change.size) for each in seconds[: change.first]] + at_level
    elif change:
        # Each run gets the growth that there will have been by the next run.
        seconds = [each * exp(change.per_run * (len(logs) - index)) for index, each in enumerate(seconds)]
        at_level = seconds
    return NodeProfile(zone, _usual(at_level), runs[-len(seconds) :], seconds, effects, change)


def outlier_limit(distances: Iterable[float]) -> float:
    """Return how far an ordinary run can be from the median, given each run's distance in logarithms."""
    return max(_SMALLEST_OUTLIER, _OUTLIER_DISTANCE * median(distances))


def _usual(seconds: Sequence[float]) -> float:
    """Return the median of the last runs. If half of those are odd by luck, return that of all the runs."""
    latest = median(seconds[-HISTORY_LENGTH:])
    if len(seconds) <= HISTORY_LENGTH:
        return latest
    overall = median(seconds)
    shorter, longer = sorted((latest, overall))
    if shorter < SHORTEST_SECONDS or longer < _LEAST_ODD_RATIO * shorter:
        return latest
    limit = outlier_limit(abs(log(each / overall)) for each in _not_too_short(seconds))
    return overall if abs(log(latest / overall)) > limit else latest


def rounded_duration(seconds: float) -> str:
    """Format an estimate. From five minutes on, it is rounded to whole minutes."""
    return format_duration(round(seconds / 60) * 60 if seconds >= 300 else round(seconds))


def _not_too_short(seconds: Sequence[float]) -> list[float]:
    return [each if each > SHORTEST_SECONDS else SHORTEST_SECONDS for each in seconds]
