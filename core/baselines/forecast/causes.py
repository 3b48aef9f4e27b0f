"""Lists the causes of the difference between a night's finish and the usual finish.

The usual finish is an average of some earlier nights. So tonight is compared with each of them, and the
results are averaged. A wait that is there on every night makes no difference, and so it is no cause.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.forecast.night_comparison import (
    CauseKind,
    NightComparison,
    Shares,
    Success,
    TimeSpentSource,
    limit_shares,
)


class Cause(NamedTuple):
    """Holds one instance's share of the delay. It is negative if the instance saved time."""

    key: int
    seconds: float
    activity: CauseKind  # what took more or less time; it is never FASTER
    took: float  # how long that took tonight
    usual: float | None = None  # how long it took on the usual nights; None if they did not wait for it
    only_on: date | None = None  # If most nights do not show the difference, `usual` is from this night.
    # On this many usual nights, its node was skipped although it ran tonight, or the reverse.
    other_nights: int = 0

    @property
    def kind(self) -> CauseKind:
        is_gain = self.seconds < 0 and self.activity is not CauseKind.SCHEDULE
        return CauseKind.FASTER if is_gain else self.activity


def causes_against(
    nights: Mapping[date, NightComparison], last: int, finished: float, usual_finish: float
) -> list[Cause]:
    """Return the causes, largest first. `last` is the key of the instance at which the comparisons began."""
    # Times are printed to the microsecond, and the causes must add up to the printed difference.
    delay = (
        datetime.fromtimestamp(finished, UTC) - datetime.fromtimestamp(usual_finish, UTC)
    ).total_seconds()
    shares: Shares = {}
    shares_by_night = {day: comparison.shares() for day, comparison in nights.items()}
    for of_night in shares_by_night.values():
        for name, seconds in of_night.items():
            shares[name] = shares.get(name, 0) + seconds / len(nights)
    limit_shares(shares, delay, last)
    rounded = _in_whole_seconds(_with_one_gain_each(shares) or {(last, CauseKind.SLOW): 0}, delay)
    causes = [_cause(*name, seconds, nights) for name, seconds in rounded.items() if seconds]
    return largest_first([_with_unusual_schedule(cause, shares_by_night) for cause in causes])


def split_by_calendar(
    causes: list[Cause],
    nights: Mapping[date, NightComparison],
    is_skipped: Callable[[int, date | None], bool],
    expected: Callable[[int], float | None],
) -> list[Cause]:
    """Give the kind SCHEDULE to the usual duration of a node that runs only on some days.

    `is_skipped` says whether an instance's node is skipped on a usual night, or tonight for None.
    """
    by_name = {(cause.key, cause.activity): cause for cause in causes}
    for cause in causes:
        key = cause.key
        if cause.activity not in (CauseKind.SLOW, CauseKind.CHECK):
            continue
        like_nights = [each for day, each in nights.items() if is_skipped(key, day) == is_skipped(key, None)]
        if len(like_nights) == len(nights) or (cause.seconds < 0) != is_skipped(key, None):
            continue
        earlier = (each.compared[key][1] for each in like_nights if key in each.compared)
        durations = [each.seconds.get(cause.activity, 0) for each in earlier if each]
        usual = median(durations) if durations else expected(key)
        excess = 0 if usual is None else max(0, min(round(cause.took - usual), int(cause.seconds)))
        by_name[key, cause.activity] = cause._replace(seconds=excess, usual=usual, only_on=None)
        known = by_name.get((key, CauseKind.SCHEDULE))
        seconds = round(cause.seconds - excess + (known.seconds if known else 0), 6)
        by_name[key, CauseKind.SCHEDULE] = Cause(
            key, seconds, CauseKind.SCHEDULE, cause.took, other_nights=len(nights) - len(like_nights)
        )
    return largest_first([cause for cause in by_name.values() if cause.seconds])


def causes_alone(
    last: Success, read: TimeSpentSource, expected: Callable[[int], float | None]
) -> list[Cause]:
    """Return the time that the key path lost, for a night that has no earlier night to compare with.

    Running counts only beyond the time that `expected` gives for the instance's key.
    """
    causes = []
    success: Success | None = last
    while success:
        spent = read([success])[success]
        usual = expected(spent.key)
        for activity, took in spent.seconds.items():
            if activity in (CauseKind.SLOW, CauseKind.CHECK) and usual is not None:
                causes.append(Cause(spent.key, round(took - usual), activity, took, usual))
            elif activity is not CauseKind.SLOW:
                causes.append(Cause(spent.key, round(took), activity, took))
        success = spent.last_parent
    return largest_first([cause for cause in causes if cause.seconds > 0])


def largest_first(causes: list[Cause]) -> list[Cause]:
    return sorted(causes, key=lambda cause: (-cause.seconds, cause.key, cause.kind))


def _with_one_gain_each(shares: Shares) -> Shares:
    """Add each instance's gains to its largest gain, because they all have the kind FASTER."""
    joined: Shares = {}
    largest_gains: dict[int, CauseKind] = {}
    for (key, activity), seconds in sorted(shares.items(), key=lambda item: item[1]):
        is_gain = seconds < 0 and activity is not CauseKind.SCHEDULE
        name = key, largest_gains.setdefault(key, activity) if is_gain else activity
        joined[name] = joined.get(name, 0) + seconds
    return joined


def _in_whole_seconds(shares: Shares, delay: float) -> Shares:
    """Round the shares. The largest one takes what is left of the delay, so the sum stays exact."""
    largest = max(shares, key=lambda name: abs(shares[name]))
    rounded: Shares = {name: round(seconds) for name, seconds in shares.items() if name != largest}
    rest = round(delay - sum(rounded.values()), 6)
    rounded[largest] = int(rest) if rest.is_integer() else rest
    return rounded


def _with_unusual_schedule(cause: Cause, shares_by_night: Mapping[date, Shares]) -> Cause:
    """Name the night if only a few had other start times than tonight, as when the clocks changed."""
    if cause.activity is not CauseKind.SCHEDULE:
        return cause
    days = [
        day
        for day, shares in shares_by_night.items()
        if any(kind is CauseKind.SCHEDULE and abs(seconds) >= 1 for (_, kind), seconds in shares.items())
    ]
    if not days or len(days) >= len(shares_by_night) / 2:
        return cause
    name = cause.key, cause.activity
    return cause._replace(only_on=max(days, key=lambda day: abs(shares_by_night[day].get(name, 0))))


def _cause(key: int, activity: CauseKind, seconds: float, nights: Mapping[date, NightComparison]) -> Cause:
    took = 0.0
    earlier_seconds = {}
    for day, comparison in nights.items():
        if key in comparison.compared:
            tonight, earlier = comparison.compared[key]
            took = tonight.seconds.get(activity, 0)
            if earlier:
                earlier_seconds[day] = earlier.seconds.get(activity, 0)
    if not earlier_seconds or activity is CauseKind.SCHEDULE:
        return Cause(key, seconds, activity, took)
    usual = median(earlier_seconds.values())
    if len(earlier_seconds) > len(nights) / 2 and (took - usual) / seconds >= 0.5:
        return Cause(key, seconds, activity, took, usual)
    day = max(earlier_seconds, key=lambda each: (took - earlier_seconds[each]) / seconds)
    return Cause(key, seconds, activity, took, earlier_seconds[day], day)
