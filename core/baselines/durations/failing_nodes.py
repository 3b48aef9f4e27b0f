"""Finds the nodes that fail clearly more often than they used to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import exp, lgamma

from dawnline.core.model.day_of_runs import DayOfRuns

_FALSE_ALARMS = 0.1  # how many nodes of a report may be there by chance, on average
_FEWEST_NODES = 10  # Fewer nodes are tested as strictly as this many.
_FEWEST_BAD_DAYS = 3  # One or two bad nights are no trend.
_SMALLEST_FACTOR = 2
_RECOVERED_CHANCE = 0.02  # A node has recovered if its latest good runs are less likely than this.


@dataclass(frozen=True, slots=True)
class FailureTrend:
    """Says what share of a node's runs failed at their first attempt, before a day and since."""

    before: float
    now: float
    since: date
    possible_starts: Sequence[date]  # A cause may begin some days before its first failure.


def find_failing_nodes(
    history: Mapping[int, Sequence[DayOfRuns]], first_day: date
) -> dict[int, FailureTrend]:
    """Return the nodes that have become less reliable since `first_day`.

    The evidence that is needed grows with the number of nodes that fail often enough to be tested.
    """
    tested = {
        number: days
        for number, days in history.items()
        if sum(each.failed_runs > 0 for each in days if each.day >= first_day) >= _FEWEST_BAD_DAYS
    }
    trends = {number: _find_rise(days, first_day, len(tested)) for number, days in tested.items()}
    return {number: trend for number, trend in trends.items() if trend}


def _find_rise(days: Sequence[DayOfRuns], first_day: date, nodes_tested: int) -> FailureTrend | None:
    # One outage fails many of an hourly node's runs. So no day counts for more than the third worst.
    limit = sorted(each.failed_runs for each in days)[-_FEWEST_BAD_DAYS]
    failures = [min(each.failed_runs, limit) for each in days]
    runs = [each.runs for each in days]
    bad_days = [index for index, failed in enumerate(failures) if failed]
    last_start = bad_days[-_FEWEST_BAD_DAYS]
    starts = [index for index in bad_days if 0 < index <= last_start and days[index].day >= first_day]
    if not starts:
        return None
    chance, first = min(
        (_chance_of_so_many(sum(failures[start:]), sum(runs[start:]), sum(failures), sum(runs)), start)
        for start in starts
    )
    if chance * max(nodes_tested, _FEWEST_NODES) > _FALSE_ALARMS:
        return None
    end = bad_days[-1] + 1
    share_while_failing = sum(failures[first:end]) / (sum(runs[first:end]) + 1)
    if (1 - share_while_failing) ** sum(runs[end:]) < _RECOVERED_CHANCE:
        return None
    before = _failed_share(days[:first])
    now = _failed_share(days[first:])
    if now < before * _SMALLEST_FACTOR:
        return None
    possible_starts = [days[first].day]
    for index in range(first - 1, 0, -1):
        if failures[index] or (1 - now) ** sum(runs[index:first]) < 0.1:
            break
        possible_starts.insert(0, days[index].day)
    return FailureTrend(before, now, days[first].day, possible_starts)


def _failed_share(days: Sequence[DayOfRuns]) -> float:
    return sum(each.failed_runs for each in days) / sum(each.runs for each in days)


def _chance_of_so_many(recent_failures: int, recent_runs: int, failures: int, runs: int) -> float:
    """Return the chance that at least so many of the failures fall in the recent runs (Fisher's test)."""
    all_ways = _log_ways(runs, failures)
    return sum(
        exp(_log_ways(recent_runs, recent) + _log_ways(runs - recent_runs, failures - recent) - all_ways)
        for recent in range(recent_failures, min(failures, recent_runs) + 1)
    )


def _log_ways(items: int, chosen: int) -> float:
    return lgamma(items + 1) - lgamma(chosen + 1) - lgamma(items - chosen + 1)
