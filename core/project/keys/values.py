"""The kinds of value in project files, each converted from text."""

import re
from collections.abc import Callable
from datetime import date
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, StringConstraints, TypeAdapter

from dawnline.core.errors import UsageError
from dawnline.core.project.dates import parse_date
from dawnline.core.project.durations import parse_duration, parse_offset
from dawnline.core.project.keys import forms
from dawnline.core.project.keys.forms import OneOrMore, Parsed, ShortFor, Text
from dawnline.core.project.names import choose, likely
from dawnline.core.project.references import ENV_REFERENCE, VARIABLE_NAME, check_references
from dawnline.core.project.slips import LIST_HINT, LIST_SIGNS

Item = TypeVar("Item")


def parsed_by(parse: Callable[[str], object], form: Text | None = None) -> BeforeValidator:
    def convert(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError("expected a single value, not a list or keys")
        try:
            return parse(value)
        except UsageError as error:
            raise ValueError(str(error)) from None

    return Parsed(convert, form=form or Text())


def one_of(choices: type[StrEnum]) -> BeforeValidator:
    return keyword("value", *(choice.value for choice in choices))


def keyword(kind: str, *words: str) -> BeforeValidator:
    return parsed_by(lambda text: choose(kind, words, text), forms.keywords(*words))


def short_for(key: str) -> BeforeValidator:
    return ShortFor(lambda written: {key: written} if isinstance(written, str) else written, key=key)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


@cache
def _zone(text: str) -> str:
    try:
        ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        # What is nearest to CST or UTC+8 in spelling is hours away from it.
        cutoff = 1 if len(text) < 5 or re.search("[0-9]", text) else 0.65
        if likely(text, _zones(), cutoff) is None:
            raise UsageError(f"unknown time zone {text!r}; write it like Asia/Shanghai or UTC") from None
        return choose("time zone", _zones(), text)
    return text


@cache
def _zones() -> list[str]:
    """Listing them reads the whole zone database, so it waits until a name is not found."""
    return sorted(available_timezones())


def _variable_name(text: str) -> str:
    if not VARIABLE_NAME.fullmatch(text):
        raise UsageError(
            f"{text!r} cannot name an environment variable: use letters, digits and _, and no digit first"
        )
    return text


def _output(text: str) -> str:
    if LIST_SIGNS.search(text):
        raise UsageError(f"{text!r} is not one name{LIST_HINT}")
    return text


def _file_path(text: str) -> str:
    """A URL may hold a password or a token, and a deploy would store it."""
    if re.search(r"://|\?\w+=", text):
        raise UsageError("expected the path of a file, not a URL")
    return check_references(text)


def _host(text: str) -> str:
    if re.search(r"://|[@=]", text):
        raise UsageError("expected a host's name or address; a URL goes in 'url'")
    if re.fullmatch(r"[^:]+:\d+", text):
        raise UsageError("give the port in 'port'")
    return check_references(text)


def _port(text: str) -> str:
    if not (ENV_REFERENCE.fullmatch(text) or (re.fullmatch("[0-9]{1,5}", text) and 0 < int(text) < 65536)):
        raise UsageError("expected a number from 1 to 65535")
    return text


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("must be longer than 0s; leave it out for none")
    return seconds


def _interval(text: str) -> float:
    seconds = parse_duration(text)
    if not 1 <= seconds <= 1800:
        raise UsageError(f"{text!r} is not from 1s to 30m")
    return seconds


def _log_size(text: str) -> int:
    if not re.fullmatch(forms.SIZE_PATTERN, text.strip()):
        raise UsageError(f"{text!r} is not a size; write it like 500KB, 10MB or 1GB")
    size = TypeAdapter(ByteSize).validate_python(text.strip())
    if size < 1000:
        raise UsageError(f"{text!r} is too small; the least is 1KB")
    return int(size)


_ZONE_FORM = Text("a time zone, like Asia/Shanghai or UTC", r"(posix|right)/\S+", _zones)

Many = Annotated[list[Item], OneOrMore(_as_list)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Script = Annotated[str, StringConstraints(pattern=r"\S")]
FilePath = Annotated[Word, parsed_by(_file_path)]
Setting = Annotated[Word, parsed_by(check_references)]
Host = Annotated[Word, parsed_by(_host)]
Port = Annotated[Word, parsed_by(_port, forms.PORT)]
Output = Annotated[Word, parsed_by(_output)]
VariableName = Annotated[str, parsed_by(_variable_name, forms.ENVIRONMENT_NAME)]
Zone = Annotated[str, parsed_by(_zone, _ZONE_FORM)]
Day = Annotated[date, parsed_by(parse_date, forms.DATE)]
Duration = Annotated[float, parsed_by(parse_duration, forms.DURATION)]
Limit = Annotated[Duration, AfterValidator(_above_zero)]
Interval = Annotated[float, parsed_by(_interval, forms.DURATION)]
Offset = Annotated[int, parsed_by(parse_offset, forms.OFFSET)]
LogSize = Annotated[int, parsed_by(_log_size, forms.SIZE)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Slots = Annotated[int, Field(ge=1, le=1_000_000)]
