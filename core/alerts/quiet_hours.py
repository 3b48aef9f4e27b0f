"""The hours in which a channel gets no messages."""

from dawnline.core.baselines.promises import wall_seconds, wall_time
from dawnline.core.planning.ids import day_of
from dawnline.core.project.definitions import Channel


def end_of_quiet_hours(channel: Channel, now: float, zone: str) -> float:
    """Return when the channel's quiet hours end, or `now` if it is not in them."""
    if channel.quiet_hours is None:
        return now
    start, end = channel.quiet_hours
    today = day_of(now, zone)
    seconds = wall_seconds(today, now, zone)
    if (seconds - start) % 86400 >= (end - start) % 86400:
        return now
    return max(now, wall_time(today, seconds + (end - seconds) % 86400, zone))
