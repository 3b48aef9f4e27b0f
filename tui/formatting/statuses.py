"""Defines how a baseline's status looks, in the console and in commands."""

from dawnline.core.baselines.forecast.assessment import BaselineStatus

LOOKS = {  # the sign and the style of each status
    BaselineStatus.OVERTIME: ("✗", "bold red"),
    BaselineStatus.BLOCKED: ("■", "bold red"),
    BaselineStatus.ALERT: ("▲", "bold yellow"),
    BaselineStatus.UNKNOWN: ("?", "magenta"),
    BaselineStatus.SAFE: ("✓", "green"),
    BaselineStatus.EMPTY: ("·", "dim"),
}


def status_badge(status: BaselineStatus) -> tuple[str, str]:
    """Return the status's sign and word, and their style."""
    glyph, style = LOOKS[status]
    return f"{glyph} {status}", style
