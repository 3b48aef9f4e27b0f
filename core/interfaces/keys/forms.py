"""Describes how values may be written in project files, for the JSON Schema that editors use.

A *form* is needed where the Python type does not show it: a duration is a float, but is written as `1h30m`.
The parsers decide what is valid, so a form may allow more than its parser does, but never less.
Each pattern must mean the same in JavaScript, because editors run it.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

from pydantic import BeforeValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema

METADATA_KEY = "dawnline_form"


class Form:
    """Marks a type with its written form. The form is saved in pydantic's metadata for the JSON Schema."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema: Any
        if isinstance(self, BeforeValidator):
            schema = BeforeValidator.__get_pydantic_core_schema__(self, source, handler)
        else:
            schema = dict(handler(source))
        schema["metadata"] = {**schema.get("metadata", {}), METADATA_KEY: self}
        return cast(CoreSchema, schema)


@dataclass(frozen=True)
class WrittenAs(Form):
    """Gives the type that users write, for a field that is read before or after its model is validated."""

    annotation: Any


@dataclass(frozen=True)
class TextForm(Form):
    """Describes a single value. A form with no pattern and no words allows any text."""

    expected: str = ""  # An editor shows this after "Expected".
    pattern: str | None = None  # It must match the whole value, apart from the spaces around it.
    words: Callable[[], Iterable[str]] | None = None  # returns the allowed words, which an editor suggests
    numbers: tuple[float, float] | None = None  # A YAML parser may turn the text into a number in this range.
    examples: tuple[str, ...] = ()
    is_date: bool = False


@dataclass(frozen=True)
class Parsed(Form, BeforeValidator):
    """Accepts only text in the given form."""

    form: TextForm = TextForm()


@dataclass(frozen=True)
class OrElse(Form, BeforeValidator):
    """Accepts the annotated type, or the `other` type."""

    other: Any = str


@dataclass(frozen=True)
class ShortFor(Form, BeforeValidator):
    """Accepts a section, or only the value of its key `key`."""

    key: str = ""


class OneOrMore(Form, BeforeValidator):
    """Accepts a list, or one item without the list."""


def any_case(*words: str) -> str:
    """Return a pattern that matches the words in any case. JSON Schema's patterns have no flags."""
    return "|".join(re.sub("[a-z]", lambda found: f"[{found[0]}{found[0].upper()}]", word) for word in words)


def keywords(*words: str) -> TextForm:
    return TextForm(f"one of {', '.join(words)}", any_case(*words), lambda: words)


_DURATION_PATTERN = rf"([0-9]+(\.[0-9]+)?\s*({any_case('ms', 'd', 'h', 'm', 's')})\s*)+"  # 1h30m
_TIME_PATTERN = "[0-9]{1,2}:[0-5][0-9](:[0-5][0-9])?"  # 04:00 or 04:00:30
_TIME_AS_NUMBER = (60, 48 * 3600)  # YAML 1.1 reads 13:00 as the number 780.
_WEEKDAY = rf"({any_case('mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun')})[a-zA-Z]*"  # mon or Monday
_SCHEDULE_WORD = any_case("daily", "hourly", "every", "weekly", "monthly", "manual")

DURATION = TextForm("a duration, like 90s, 5m, 1h30m or 2d", f"0|{_DURATION_PATTERN}", numbers=(0, 0))
OFFSET = TextForm("an offset, like -24h", rf"[-+]?\s*(0|{_DURATION_PATTERN})", numbers=(0, 0))
SIZE_PATTERN = r"[0-9]{1,15}(\.[0-9]+)?\s*(([kKmMgGtT][iI]?)?[bB])?"  # 500KB or 1.5 GiB
SIZE = TextForm("a size, like 500KB, 10MB or 1GB", SIZE_PATTERN, numbers=(1000, 1e15))
DATE = TextForm(
    "a date, like 2026-03-01 or 20260301",
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d{8}",
    numbers=(1_00_00, 9999_12_31),
    is_date=True,
)
TIME_OF_DAY = TextForm("a time, like 04:00", _TIME_PATTERN, numbers=_TIME_AS_NUMBER)
COMMITTED = TextForm(
    "a time, like 06:00, or :40 for every hour",
    f"{_TIME_PATTERN}|(:[0-5][0-9]){{1,2}}",
    numbers=_TIME_AS_NUMBER,
)
QUIET_HOURS = TextForm(
    "hours like 23:00-07:00, or none",
    rf"{any_case('none')}|{_TIME_PATTERN}\s*[-–]\s*{_TIME_PATTERN}",
    examples=("23:00-07:00", "none"),
)
WEEKDAYS = TextForm(
    "weekdays, like mon or mon-fri",
    rf"{_WEEKDAY}(\s*[-,]\s*{_WEEKDAY})*",
    lambda: ("mon-fri", "mon", "tue", "wed", "thu", "fri", "sat", "sun"),
)
SCHEDULE = TextForm(
    "a schedule, like daily 13:00, hourly, every 15m, weekly mon 03:00, monthly 1 03:00, manual, or cron",
    rf"({_SCHEDULE_WORD})(\s[\s\S]*)?"  # daily 13:00
    r"|@[a-zA-Z]+"  # @hourly
    r"|[^\sa-zA-Z]\S*(\s+\S+){4,6}"  # cron, with five to seven fields
    r"|[\s\S]*[^\x00-\x7f][\s\S]*",  # any text that is not ASCII, as the parser accepts full-width characters
    examples=("daily 02:00", "hourly", "every 15m", "weekly mon 03:00", "monthly 1 03:00", "manual"),
)
PERCENTAGE = TextForm("a percentage, like 50%", r"[0-9.]+\s*%")
THRESHOLD = TextForm(
    "exact, a number like 0.01, or a percentage like 0.1%",
    rf"{any_case('exact')}|[0-9.]+([eE][-+]?[0-9]+)?\s*%?",
    numbers=(0, 1e300),
    examples=("exact", "0.1%"),
)
PORT = TextForm(
    "a number from 1 to 65535, or ${env:NAME}", r"[0-9]{1,5}|\$\{env:\w+(:-[0-9]{1,5})?\}", numbers=(1, 65535)
)
URL = TextForm("a URL, or ${env:NAME}", r"[\s\S]*(://|\$\{env:)[\s\S]*")
CHANNEL_URL = TextForm("a URL, ${env:NAME} or none", f"{URL.pattern}|{any_case('none')}")
ENVIRONMENT_NAME = TextForm("letters, digits and _, not starting with a digit", "[A-Za-z_][A-Za-z0-9_]*")
NODE_NAME = TextForm("a name with no whitespace and none of @ / = :", r"[^\s@/=:]+")
