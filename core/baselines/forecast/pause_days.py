"""Finds the coming days on which a window, or a pause with an end, can delay a promise."""

from collections.abc import Iterable
from datetime import date, timedelta

from dawnline.core.baselines.forecast.promises import wall_time
from dawnline.core.model.definitions import Project
from dawnline.core.model.pauses import Pause
from dawnline.core.scheduling.pauses import PauseSchedule

_DAYS_IN_WEEK = 7


def pause_days(project: Project, pauses: Iterable[Pause], first: date) -> dict[date, list[Pause]]:
    """Return the days of the week from `first` on, with what is paused before their last committed time."""
    settings = project.settings
    timed = [pause for pause in pauses if pause.until is not None]
    baselines = [each for each in settings.baselines.values() if each.enabled]
    if not (baselines and (timed or settings.maintenance)):
        return {}
    last_committed = max(max([each.committed or 0, *each.hourly.values()]) for each in baselines)
    zones = {settings.timezone, *(node.timezone for node in project.nodes.values())}
    found = {}
    for day in (first + timedelta(days=offset) for offset in range(_DAYS_IN_WEEK)):
        start = min(wall_time(day, 0, zone) for zone in zones)
        windows = PauseSchedule(settings).windows_between(
            start, wall_time(day, last_committed, settings.timezone)
        )
        if of_day := [pause for pause in timed if (pause.until or 0) > start] + windows:
            found[day] = of_day
    return found
