"""Defines how a baseline's status looks, in the console and in commands."""

from typing import TYPE_CHECKING

from dawnline.core.baselines.forecast.assessment import BaselineStatus

if TYPE_CHECKING:
    from dawnline.core.workspace.baselines import BaselineView

LOOKS = {  # the sign and the style of each status
    BaselineStatus.OVERTIME: ("✗", "bold red"),
    BaselineStatus.BLOCKED: ("■", "bold red"),
    BaselineStatus.ALERT: ("▲", "bold yellow"),
    BaselineStatus.UNKNOWN: ("?", "magenta"),
    BaselineStatus.SAFE: ("✓", "green"),
    BaselineStatus.EMPTY: ("·", "dim"),
}
UNCERTAIN_BADGE = ("△ uncertain", "bold yellow")  # The stored status is `safe`.
_LIKELY = 0.5
_NOTABLE = 0.05


def status_badge(status: BaselineStatus) -> tuple[str, str]:
    """Return the status's sign and word, and their style."""
    glyph, style = LOOKS[status]
    return f"{glyph} {status}", style


def promise_badge(promise: "BaselineView") -> tuple[str, str]:
    """Return the badge of a promise's status. A safe promise that may well be late does not look safe."""
    return UNCERTAIN_BADGE if promise.is_uncertain else status_badge(promise.status)


def is_chance_worrying(promise: "BaselineView") -> bool:
    """Return whether the chance of being late is high enough to be highlighted."""
    if promise.status is BaselineStatus.SAFE:
        return promise.is_uncertain
    return (promise.chance_late or 0) >= _NOTABLE


def chance_badge(promise: "BaselineView") -> tuple[str, str]:
    """Return the chance of being late and its style. The text is empty if there is no chance to show."""
    if is_chance_worrying(promise):
        return promise.chance_text, "bold red" if (promise.chance_late or 0) > _LIKELY else "bold yellow"
    return promise.chance_text, "dim" if promise.status is BaselineStatus.SAFE else ""


def range_text(promise: "BaselineView", separator: str = "–") -> str:
    """Return when 8 nights in 10 finish, such as "05:20–06:10". It is empty if there is no range to show."""
    if promise.finish_range is None or promise.finished:
        return ""
    earliest = promise.clock(promise.finish_range.p10)
    latest = promise.clock(promise.finish_range.p90)
    return "" if earliest == latest else f"{earliest}{separator}{latest}"
