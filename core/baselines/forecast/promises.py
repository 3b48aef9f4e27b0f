"""Lists a baseline's promises on a day: one for the day, or one for each hourly cycle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.common.time_zones import local_time
from dawnline.core.model.definitions import Baseline, Settings
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.states import SkipReason

WHOLE_DAY = 0  # the `cycle` of a promise that is not hourly


@dataclass(frozen=True, slots=True)
class Promise:
    """Holds a baseline on one day, or in one hour if the baseline is hourly."""

    baseline: Baseline
    day: date
    cycle: int  # the instant at which its hour begins, or WHOLE_DAY
    committed: float
    alert_time: float
    # The keys of the instances that must succeed: see `members_among`, and `live/failures_above.py`.
    members: tuple[int, ...]
    first_finish: float | None = None  # decides the status, even if instances are rerun later
    restated: float | None = None  # the latest finish after the first
    found_missed: float | None = None  # the time of a deploy that found the promise late and unfinished

    @property
    def identity(self) -> tuple[str, date, int]:
        return self.baseline.name, self.day, self.cycle


def wall_time(day: date, seconds: float, zone: str) -> float:
    """Return the instant that is `seconds` after the day's midnight by the wall clock, even past 24:00."""
    return (datetime.combine(day, time(), ZoneInfo(zone)) + timedelta(seconds=seconds)).timestamp()


def wall_seconds(day: date, instant: float, zone: str) -> float:
    """Return the wall-clock seconds since the day's midnight. This is the inverse of `wall_time`."""
    return (local_time(instant, zone).replace(tzinfo=None) - datetime.combine(day, time())).total_seconds()


def hour_of(instant: float, zone: str) -> int:
    """Return the instant at which the local hour began."""
    return int(local_time(instant, zone).replace(minute=0, second=0, microsecond=0).timestamp())


def promises_on(
    day: date, settings: Settings, numbers: Mapping[str, int], instances: Iterable[Instance]
) -> list[Promise]:
    """Return the promises of every enabled baseline, given the day's instances."""
    baselines = [baseline for baseline in settings.baselines.values() if baseline.enabled]
    by_node: dict[int, list[Instance]] = {numbers[name]: [] for each in baselines for name in each.nodes}
    for instance in instances:
        if instance.node_number in by_node and instance.day == day and is_scheduled_key(instance.key):
            by_node[instance.node_number].append(instance)
    promises = []
    for baseline in baselines:
        members = [instance for name in baseline.nodes for instance in by_node[numbers[name]]]
        promises += _promises_of(baseline, day, settings.timezone, members)
    return promises


def members_among(instances: Iterable[Instance]) -> tuple[int, ...]:
    """Return the keys of the instances that count for a promise. There are none if all were skipped.

    A skip by a condition counts, because until that was decided, nobody knew that the promise had finished.
    """
    counted = [each for each in instances if each.dry_run in (None, SkipReason.CONDITION)]
    if all(each.dry_run for each in counted):
        return ()
    return tuple(sorted(each.key for each in counted))


def _promises_of(baseline: Baseline, day: date, zone: str, instances: list[Instance]) -> list[Promise]:
    def promise(cycle: int, committed: float, among: Iterable[Instance]) -> Promise:
        return Promise(baseline, day, cycle, committed, committed - baseline.margin, members_among(among))

    if baseline.committed is not None:
        return [promise(WHOLE_DAY, wall_time(day, baseline.committed, zone), instances)]
    cycles: dict[int, list[Instance]] = {}
    for instance in instances:
        cycles.setdefault(hour_of(instance.scheduled, zone), []).append(instance)
    promises = []
    for cycle in sorted(cycles):
        hour = local_time(cycle, zone).hour
        if hour in baseline.hourly:
            # An hour happens twice when the clocks go back. So count from the cycle's start, not midnight.
            committed = cycle + baseline.hourly[hour] - 3600 * hour
            promises.append(promise(cycle, committed, cycles[cycle]))
    # An hourly baseline with no instance in its hours still gets one promise, which is empty.
    return promises or [promise(WHOLE_DAY, wall_time(day, max(baseline.hourly.values()), zone), ())]
