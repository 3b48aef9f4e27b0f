"""Writes the titles of alert messages, short enough for a phone's notification and for every service."""

from collections.abc import Sequence

from dawnline.core.common.plain_text import one_line, shortened
from dawnline.core.model.definitions import Settings

TITLE_WIDTH = 120
ESCALATION_PREFIX = "Escalation: "
_MIN_REASON_WIDTH = 30


def title_label(settings: Settings) -> str:
    """Return how each title begins. It names the environment, so that nobody mistakes dev for production."""
    if settings.environment:
        return f"[{settings.project}] [{settings.environment}] "
    return f"[{settings.project}] "


def title_of(
    settings: Settings,
    headlines: Sequence[str],
    reason: str | None = None,
    suffix: str = "",
    prefix: str = "",
) -> str:
    """Return `[project] headline: reason; other headlines`. If it is too long, the reason is cut first."""
    first, *others = headlines or ["a baseline needs attention"]
    start = f"{title_label(settings)}{prefix}{first}"
    end = "".join(f"; {headline}" for headline in others)
    width = TITLE_WIDTH - len(suffix)
    if reason:
        room = width - len(start) - len(end) - len(": ")
        start += f": {_shortened_inside(one_line(reason), max(room, _MIN_REASON_WIDTH))}"
    if len(start) + len(end) > width:
        end = shortened(end, max(width - len(start), width // 3))
    return shortened(start, width - len(end)) + end + suffix


def _shortened_inside(text: str, width: int) -> str:
    """Cut the middle of the text, because an error often starts with its kind and ends with its cause."""
    if len(text) <= width:
        return text
    end_width = width // 2
    return shortened(text, width - end_width) + text[-end_width:]
