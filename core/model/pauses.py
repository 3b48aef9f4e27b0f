"""Defines a pause: a period in which the tasks of some nodes do not start."""

from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.common.command_hints import command_for_id, command_line
from dawnline.core.common.names import fold
from dawnline.core.common.time_zones import local_time

_DAYS_WITH_WEEKDAY = 6  # Up to this many days ahead, the name of the weekday identifies a day.


class PauseScope(StrEnum):
    """Says what kind of thing is paused."""

    ALL = "all"
    CONNECTION = "connection"
    POOL = "pool"
    WORKFLOW = "workflow"
    NODE = "node"  # Only with an end. Without one, a node's instances are frozen instead.


@dataclass(frozen=True, slots=True)
class PauseTarget:
    """Names the thing that is paused."""

    scope: PauseScope
    name: str = ""  # empty for ALL

    def __str__(self) -> str:
        return "everything" if self.scope is PauseScope.ALL else f"{self.scope} {self.name}"

    def is_same(self, other: "PauseTarget") -> bool:
        return self.scope is other.scope and fold(self.name) == fold(other.name)

    @property
    def resume_command(self) -> str:
        if self.scope is PauseScope.NODE:
            return command_for_id("resume", self.name)
        if self.scope is PauseScope.ALL:
            return command_line("resume", "--all")
        return command_line("resume", f"--{self.scope}", self.name)


@dataclass(frozen=True, slots=True)
class Pause:
    """Describes a person's pause, or one occurrence of a connection's maintenance window."""

    target: PauseTarget
    began: float
    until: float | None  # None if it lasts until somebody resumes it
    user: str | None = None  # None for a window
    message: str | None = None
    window: str | None = None  # the window as it is written, such as "sun 02:00-04:00"
    id: int | None = None  # the number of its row; None for a window
    resumed: float | None = None  # when a person ended it, or replaced it with another pause

    def describe(self, zone: str, now: float) -> str:
        """Return a text such as "connection crm is paused by ana until 04:00"."""
        end = describe_end(self.until, zone, now)
        if self.window:
            return f"{self._headline(now)} for maintenance {end} ({self.window})"
        text = f"{self.target} is paused by {self.user} {end}"
        return f"{text} ({self.message})" if self.message else text

    def describe_briefly(self, zone: str, now: float) -> str:
        """Return a text such as "connection crm is paused until 04:00"."""
        return f"{self._headline(now)} {describe_end(self.until, zone, now)}"

    def _headline(self, now: float) -> str:
        is_coming = self.window is not None and now < self.began
        return f"{self.target} {'will be' if is_coming else 'is'} paused"


def describe_end(until: float | None, zone: str, now: float) -> str:
    """Return "until 04:00", "until Sun 04:00", "until 2026-03-20 04:00" or "until it is resumed"."""
    if until is None:
        return "until it is resumed"
    end = local_time(until, zone)
    clock = f"{end:%H:%M:%S}" if end.second and until - now < 3600 else f"{end:%H:%M}"
    days = (end.date() - local_time(now, zone).date()).days
    if days == 0:
        return f"until {clock}"
    return f"until {end:%a} {clock}" if 0 < days <= _DAYS_WITH_WEEKDAY else f"until {end.date()} {clock}"
