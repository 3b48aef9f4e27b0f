"""How a value may be written, where its type does not say. It is for the JSON Schema; parsers decide.

A form may allow more than its parser does, and never less. Patterns must mean the same in JavaScript.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BeforeValidator


@dataclass(frozen=True, slots=True)
class Text:
    """A single value. With neither a pattern nor words, any."""

    expected: str = ""  # for an editor's message
    pattern: str | None = None  # of the whole value, less the spaces around it
    words: Callable[[], Iterable[str]] | None = None
    numbers: tuple[float, float] | None = None  # the least and the most that YAML may make of it
    examples: tuple[str, ...] = ()
    is_date: bool = False


@dataclass(frozen=True)
class Parsed(BeforeValidator):
    """It takes text in this form, and nothing else."""

    form: Text = Text()


@dataclass(frozen=True)
class OrElse(BeforeValidator):
    """It takes the annotated type, or else this one."""

    other: Any = str


@dataclass(frozen=True)
class ShortFor(BeforeValidator):
    """It takes a section, or else the value of this key alone."""

    key: str = ""


class OneOrMore(BeforeValidator):
    """It takes a list, or else one item."""


def any_case(*words: str) -> str:
    """JSON Schema's patterns have no flags."""
    return "|".join(re.sub("[a-z]", lambda found: f"[{found[0]}{found[0].upper()}]", word) for word in words)


def keywords(*words: str) -> Text:
    return Text(f"one of {', '.join(words)}", any_case(*words), lambda: words)


_LENGTH = rf"([0-9]+(\.[0-9]+)?\s*({any_case('ms', 'd', 'h', 'm', 's')})\s*)+"
_CLOCK = "[0-9]{1,2}:[0-5][0-9](:[0-5][0-9])?"
_SEXAGESIMAL = (60, 48 * 3600)  # YAML 1.1 reads 13:00 as 780
_WEEKDAY = rf"({any_case('mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun')})[a-zA-Z]*"
_FRIENDLY = any_case("daily", "hourly", "every", "weekly", "monthly", "manual")

DURATION = Text("a duration, like 90s, 5m, 1h30m or 2d", f"0|{_LENGTH}", numbers=(0, 0))
OFFSET = Text("an offset, like -24h", rf"[-+]?\s*(0|{_LENGTH})", numbers=(0, 0))
SIZE_PATTERN = r"[0-9]{1,15}(\.[0-9]+)?\s*(([kKmMgGtT][iI]?)?[bB])?"
SIZE = Text("a size, like 500KB, 10MB or 1GB", SIZE_PATTERN, numbers=(1000, 1e15))
DATE = Text(
    "a date, like 2026-03-01 or 20260301",
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d{8}",
    numbers=(1_00_00, 9999_12_31),
    is_date=True,
)
TIME_OF_DAY = Text("a time, like 04:00", _CLOCK, numbers=_SEXAGESIMAL)
COMMITTED = Text(
    "a time, like 06:00, or :40 for every hour", f"{_CLOCK}|(:[0-5][0-9]){{1,2}}", numbers=_SEXAGESIMAL
)
QUIET_HOURS = Text(
    "hours like 23:00-07:00, or none",
    rf"{any_case('none')}|{_CLOCK}\s*[-–]\s*{_CLOCK}",
    examples=("23:00-07:00", "none"),
)
WEEKDAYS = Text(
    "weekdays, like mon or mon-fri",
    rf"{_WEEKDAY}(\s*[-,]\s*{_WEEKDAY})*",
    lambda: ("mon-fri", "mon", "tue", "wed", "thu", "fri", "sat", "sun"),
)
SCHEDULE = Text(
    "a schedule, like daily 13:00, hourly, every 15m, weekly mon 03:00, monthly 1 03:00, manual, or cron",
    # Full-width signs are read as plain ones, so text that has any is left to the parser.
    rf"({_FRIENDLY})(\s[\s\S]*)?|@[a-zA-Z]+|[^\sa-zA-Z]\S*(\s+\S+){{4,6}}|[\s\S]*[^\x00-\x7f][\s\S]*",
    examples=("daily 02:00", "hourly", "every 15m", "weekly mon 03:00", "monthly 1 03:00", "manual"),
)
PERCENTAGE = Text("a percentage, like 50%", r"[0-9.]+\s*%")
THRESHOLD = Text(
    "exact, a number like 0.01, or a share like 0.1%",
    rf"{any_case('exact')}|[0-9.]+([eE][-+]?[0-9]+)?\s*%?",
    numbers=(0, 1e300),
    examples=("exact", "0.1%"),
)
PORT = Text("a number from 1 to 65535, or ${env:NAME}", r"[0-9]{1,5}|\$\{env:\w+\}", numbers=(1, 65535))
URL = Text("a URL, or ${env:NAME}", r"[\s\S]*(://|\$\{env:)[\s\S]*")
ENVIRONMENT_NAME = Text("letters, digits and _, and no digit first", "[A-Za-z_][A-Za-z0-9_]*")
NODE_NAME = Text("a name with no whitespace and none of @ / = :", r"[^\s@/=:]+")
