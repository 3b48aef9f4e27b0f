"""A baseline's promises on a day: one, or one for each hourly cycle."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from dawnline.core.dispatch.instance import Instance
from dawnline.core.project.definitions import Baseline, Settings
from dawnline.core.project.wall_clock import local_time

WHOLE_DAY = 0


@dataclass(frozen=True, slots=True)
class Promise:
    baseline: Baseline
    day: date
    cycle: int  # the instant at which its hour begins, or WHOLE_DAY
    committed: float
    alert_time: float
    members: tuple[int, ...]  # the keys of its real instances
    first_finish: float | None = None  # it decides the status, whatever runs again later
    restated: float | None = None  # the latest finish after the first
    found_missed: float | None = None  # when a deploy found it unfinished after its committed time

    @property
    def identity(self) -> tuple[str, date, int]:
        return self.baseline.name, self.day, self.cycle


def wall_time(day: date, seconds: float, zone: str) -> float:
    """So long after the day's midnight by the wall clock, which may be on the next day."""
    return (datetime.combine(day, time(), ZoneInfo(zone)) + timedelta(seconds=seconds)).timestamp()


def wall_seconds(day: date, instant: float, zone: str) -> float:
    """The inverse of `wall_time`."""
    return (local_time(instant, zone).replace(tzinfo=None) - datetime.combine(day, time())).total_seconds()


def hour_of(instant: float, zone: str) -> int:
    return int(local_time(instant, zone).replace(minute=0, second=0, microsecond=0).timestamp())


def promises_on(
    day: date, settings: Settings, numbers: Mapping[str, int], instances: Iterable[Instance]
) -> list[Promise]:
    """Of every enabled baseline, given the day's instances."""
    baselines = [baseline for baseline in settings.baselines.values() if baseline.enabled]
    by_node: dict[int, list[Instance]] = {numbers[name]: [] for each in baselines for name in each.nodes}
    for instance in instances:
        if instance.node_number in by_node and instance.day == day:
            by_node[instance.node_number].append(instance)
    return [
        promise
        for baseline in baselines
        for promise in _of_one(
            baseline,
            day,
            settings.timezone,
            [each for name in baseline.nodes for each in by_node[numbers[name]]],
        )
    ]


def _of_one(baseline: Baseline, day: date, zone: str, instances: list[Instance]) -> list[Promise]:
    def promise(cycle: int, committed: float, among: Iterable[Instance]) -> Promise:
        members = tuple(sorted(instance.key for instance in among if not instance.dry_run))
        return Promise(baseline, day, cycle, committed, committed - baseline.margin, members)

    if baseline.committed is not None:
        return [promise(WHOLE_DAY, wall_time(day, baseline.committed, zone), instances)]
    cycles: dict[int, list[Instance]] = {}
    for instance in instances:
        cycles.setdefault(hour_of(instance.scheduled, zone), []).append(instance)
    found = []
    for cycle in sorted(cycles):
        hour = local_time(cycle, zone).hour
        if hour in baseline.hourly:
            # Counted from the cycle's start, so that both passes of a repeated hour get their own.
            found.append(promise(cycle, cycle + baseline.hourly[hour] - 3600 * hour, cycles[cycle]))
    return found or [promise(WHOLE_DAY, wall_time(day, max(baseline.hourly.values()), zone), ())]
