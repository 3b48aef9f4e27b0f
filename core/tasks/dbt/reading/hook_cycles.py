"""Groups the nodes of a dbt project by their cycle. Each group runs the project's hooks once."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from dawnline.core.common.errors import UsageError
from dawnline.core.config.schedules import parse_schedule

Member = TypeVar("Member")

_ONE_TIME_OF_DAY = re.compile(r"(\d+) (\d+)(?: \S+){3}")  # a cron expression with one minute and one hour


class HookCycle(NamedTuple, Generic[Member]):
    """Holds the nodes that share one run of the hooks."""

    suffix: str  # for the names of the nodes that run the hooks
    schedule: str
    is_daily: bool  # whether its nodes run at most once a day, maybe at different times
    members: list[Member]


def cycles_of(schedules: Mapping[Member, str], default: str, workflow: str) -> list[HookCycle[Member]]:
    """Take the schedule of each node. Those that run at most once a day are one cycle."""
    nodes_by_schedule = defaultdict(list)
    for node, schedule in schedules.items():
        nodes_by_schedule[schedule].append(node)
    times = {schedule: time for schedule in nodes_by_schedule if (time := _time_of_day(schedule, workflow))}
    cycles = []
    if times:
        hour, minute = min(times.values())
        schedule = next(iter(times)) if len(times) == 1 else f"daily {hour:02}:{minute:02}"
        nodes = [node for each in times for node in nodes_by_schedule[each]]
        cycles.append(HookCycle("" if _time_of_day(default, workflow) else "_daily", schedule, True, nodes))
    for schedule, nodes in nodes_by_schedule.items():
        if schedule not in times:
            suffix = "" if schedule == default else "_" + re.sub(r"\W+", "_", schedule).strip("_")
            cycles.append(HookCycle(suffix, schedule, False, nodes))
    return cycles


def _time_of_day(schedule: str, workflow: str) -> tuple[int, int] | None:
    """Return the hour and the minute, if the schedule has only one time on a day."""
    with suppress(UsageError):  # The node that has this schedule reports the mistake.
        if found := _ONE_TIME_OF_DAY.fullmatch(parse_schedule(schedule, workflow).cron or ""):
            return int(found[2]), int(found[1])
    return None
