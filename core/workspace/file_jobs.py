"""Builds a `Job` from the project's files, with no state, for the commands that try one node."""

import re
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import find_node
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Project
from dawnline.core.model.ids import InstanceReference, instance_id, parse_reference
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import parameter_values
from dawnline.core.scheduling.timetable import Timetable

_TIME_ALONE = re.compile(r"@(?=\d\d?:)")  # matches the `@` in `load@05:00`, which has a time but no day


def job_to_test(root: Path, project: Project, text: str, choose_day: Callable[[date], date | None]) -> Job:
    """Return the job that `text` names. It is `node`, `node@05:00` or an instance's id.

    `choose_day` is given today's date in the node's zone, and returns the day that the user asked for.
    """
    node = project.nodes[find_node(project.nodes, text.strip().partition("@")[0])]
    today = day_of(time.time(), node.timezone)
    chosen = choose_day(today)
    reference = parse_reference(_TIME_ALONE.sub(f"@{chosen or today}T", text))
    if chosen and reference.day not in (None, chosen):
        raise UsageError(f"{text} is not on {chosen}: give the day once")
    day = reference.day or chosen or today
    instants = Timetable(project.nodes).times(node.name, day).instants
    wanted = InstanceReference(node.name, day, reference.clock)
    scheduled = next((instant for instant in instants if wanted.matches(instant, node.timezone)), None)
    if scheduled is None:
        raise UsageError(f"{text} matches no instance on {day}; the node's schedule is {node.schedule.text}")
    values = parameter_values(node, project.settings.variables, scheduled)
    instance = instance_id(node.name, scheduled, node.timezone)
    return Job(root.absolute(), project.settings, node, instance, scheduled, 1, values)
