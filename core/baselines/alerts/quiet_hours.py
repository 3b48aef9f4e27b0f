"""Computes the end of the hours in which a channel gets no messages."""

from dawnline.core.baselines.forecast.promises import wall_seconds, wall_time
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Channel

_DAY_SECONDS = 86400


def end_of_quiet_hours(channel: Channel, now: float, zone: str) -> float:
    """Return when the channel's quiet hours end, or `now` if it is not in them."""
    if channel.quiet_hours is None:
        return now
    start, end = channel.quiet_hours
    today = day_of(now, zone)
    seconds = wall_seconds(today, now, zone)
    # Quiet hours can cross midnight, so each difference is taken modulo one day.
    since_start = (seconds - start) % _DAY_SECONDS
    length = (end - start) % _DAY_SECONDS
    if since_start >= length:
        return now
    until_end = (end - seconds) % _DAY_SECONDS
    return max(now, wall_time(today, seconds + until_end, zone))
