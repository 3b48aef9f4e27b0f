"""How a baseline's status looks, in the console and in commands."""

from dawnline.core.baselines.standing import Status

LOOKS = {
    Status.OVERTIME: ("✗", "bold red"),
    Status.BLOCKED: ("■", "bold red"),
    Status.ALERT: ("▲", "bold yellow"),
    Status.UNKNOWN: ("?", "magenta"),
    Status.SAFE: ("✓", "green"),
    Status.EMPTY: ("·", "dim"),
}


def status_badge(status: Status) -> tuple[str, str]:
    """The glyph and the word, with their style."""
    glyph, style = LOOKS[status]
    return f"{glyph} {status}", style
