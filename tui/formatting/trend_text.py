"""Describes a trend in words, for `trends` and for the History screen."""

from datetime import date
from typing import TYPE_CHECKING

from dawnline.core.baselines.durations.node_profile import rounded_duration
from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import one_line, shortened
from dawnline.core.common.wording import count

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend

_LONGEST_MESSAGE = 60


def duration_change(trend: "Trend") -> str:
    """Return a text such as "20m → 41m" or "20m → 41m, growing by 45s a day". It is empty if none applies."""
    if trend.slower is None:
        return ""
    text = short_change(trend)
    if trend.growth_per_day:
        text += f", growing by {format_duration(trend.growth_per_day)} a day"
    return text


def failure_change(trend: "Trend") -> str:
    if trend.failing is None:
        return ""
    before = f"{trend.failing.before:.0%}"
    if trend.slower and trend.failing.since != trend.since:
        before += f" before {trend.failing.since:%m-%d}"
    return f"fails in {trend.failing.now:.0%} of runs (was {before})"


def changes(trend: "Trend") -> str:
    return "; ".join(filter(None, (duration_change(trend), failure_change(trend))))


def size_of(trend: "Trend") -> str:
    """Return the change in a few cells, such as "▲2.1×" or "✗40%"."""
    if trend.slower:
        factor = trend.slower.now / trend.slower.before
        return f"▲{factor:.1f}×" if factor < 9.95 else f"▲{factor:.0f}×"
    return f"✗{trend.failing.now:.0%}" if trend.failing else ""


def deploy_sentence(trend: "Trend") -> str:
    if trend.deploy is None:
        return ""
    version = trend.deploy.version
    message = shortened(one_line(version.message or ""), _LONGEST_MESSAGE)
    origin = f"{one_line(version.author)}: {message}" if message else one_line(version.author)
    effect = "changed this node" if trend.deploy.changed_node else "did not change this node's task"
    return f"It began with deploy {version.number} ({origin}), which {effect}."


def miss_sentences(trend: "Trend", today: date) -> list[str]:
    sentences = []
    for miss in trend.misses:
        name = one_line(miss.baseline)
        days = (miss.day - today).days
        when = "tomorrow" if days == 1 else f"in {count(days, 'day')}"
        if miss.is_already:
            sentences.append(f"At this duration, {name} is missed even on an ordinary night.")
        else:
            sentences.append(f"At this rate, {name} will be missed from {miss.day} ({when}).")
    return sentences


def short_change(trend: "Trend") -> str:
    """Return the words that follow `size_of`."""
    if trend.slower:
        return f"{rounded_duration(trend.slower.before)} → {rounded_duration(trend.slower.now)}"
    return "of runs fail"


def style_of(trend: "Trend") -> str:
    return "bold red" if trend.misses or trend.failing else "bold yellow"
