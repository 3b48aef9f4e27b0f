"""Describes pauses and maintenance windows in a few words."""

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.pauses import Pause, PauseScope, describe_end


def who_and_end(pause: Pause, zone: str, now: float) -> str:
    """Return "by ana until 04:00", "by ana until resumed" or "for maintenance until 04:00"."""
    who = "for maintenance" if pause.window else one_line(f"by {pause.user}")
    end = "until resumed" if pause.until is None else describe_end(pause.until, zone, now)
    return f"{who} {end}"


def paused_note(pause: Pause) -> Text:
    """Return the note of an instance that this pause holds. The header says by whom, and until when."""
    target = pause.target
    name = target.name if target.scope is PauseScope.CONNECTION else str(target)
    return Text(one_line(f"paused: {name}"), "bold yellow")


def window_times(window: Pause, zone: str) -> str:
    """Return when one occurrence of a window begins and ends, such as "Sun 03-15 02:00 until 04:00"."""
    return f"{local_time(window.began, zone):%a %m-%d %H:%M} {describe_end(window.until, zone, window.began)}"
