"""Defines the types with which the keys of project files are declared, such as `Duration` and `Port`.

The YAML reader gives every single value as text. Each type here checks that text and converts it.
"""

import re
from collections.abc import Callable
from datetime import date
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, StringConstraints, TypeAdapter

from dawnline.core.common.dates import parse_date
from dawnline.core.common.durations import parse_duration, parse_offset
from dawnline.core.common.env_references import ENV_REFERENCE, VARIABLE_NAME, check_references, default_of
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import choose, closest_name
from dawnline.core.common.typo_hints import LIST_HINT, LIST_PUNCTUATION
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.forms import OneOrMore, Parsed, ShortFor, TextForm

Item = TypeVar("Item")


def parsed_by(parse: Callable[[str], object], form: TextForm | None = None) -> BeforeValidator:
    """Return a validator that converts text with `parse`. `form` describes the text to editors."""

    def convert(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError("expected a single value, not a list or keys")
        try:
            return parse(value)
        except UsageError as error:
            raise ValueError(str(error)) from None

    return Parsed(convert, form=form or TextForm())


def one_of(choices: type[StrEnum]) -> BeforeValidator:
    """Return a validator that accepts the values of an enum, in any case."""
    return keyword("value", *(choice.value for choice in choices))


def keyword(kind: str, *words: str) -> BeforeValidator:
    """Return a validator that accepts one of the words, in any case. `kind` names them in messages."""
    return parsed_by(lambda text: choose(kind, words, text), forms.keywords(*words))


def short_for(key: str) -> BeforeValidator:
    """Return a validator that reads plain text as a section with only this key."""
    return ShortFor(lambda written: {key: written} if isinstance(written, str) else written, key=key)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


@cache
def _zone(text: str) -> str:
    try:
        ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        # Do not guess for CST or UTC+8: the zone with the closest spelling is hours away.
        cutoff = 1 if len(text) < 5 or re.search("[0-9]", text) else 0.65
        if closest_name(text, _zones(), cutoff) is None:
            raise UsageError(f"unknown time zone {text!r}; write it like Asia/Shanghai or UTC") from None
        return choose("time zone", _zones(), text)
    return text


@cache
def _zones() -> list[str]:
    """List all time zones. This reads the whole zone database, so call it only for an unknown name."""
    return sorted(available_timezones())


def _variable_name(text: str) -> str:
    if not VARIABLE_NAME.fullmatch(text):
        raise UsageError(
            f"{text!r} cannot name an environment variable:"
            " use letters, digits and _, and do not start with a digit"
        )
    return text


def _output(text: str) -> str:
    if LIST_PUNCTUATION.search(text):
        raise UsageError(f"{text!r} is not one name{LIST_HINT}")
    return text


def _file_path(text: str) -> str:
    """Refuse a URL, because it may hold a password or a token, which a deploy would store."""
    if re.search(r"://|\?\w+=", text):  # https://host/file or file?token=x
        raise UsageError("expected the path of a file, not a URL")
    return check_references(text)


def _host(text: str) -> str:
    if re.search(r"://|[@=]", text):  # ftp://host, user@host or host=x
        raise UsageError("expected a host's name or address; a URL goes in 'url'")
    if re.fullmatch(r"[^:]+:\d+", text):  # host:5432
        raise UsageError("give the port in 'port'")
    return check_references(text)


def _port(text: str) -> str:
    number = default_of(text) if ENV_REFERENCE.fullmatch(text) else text
    if number is not None and not (re.fullmatch("[0-9]{1,5}", number) and 0 < int(number) < 65536):
        raise UsageError("expected a number from 1 to 65535")
    return text


def _above_zero(seconds: float) -> float:
    if not seconds:
        raise ValueError("must be longer than 0s; for no limit, leave the key out")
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
        raise UsageError(f"{text!r} is too small; the minimum is 1KB")
    return int(size)


_ZONE_FORM = TextForm("a time zone, like Asia/Shanghai or UTC", r"(posix|right)/\S+", _zones)

Many = Annotated[list[Item], OneOrMore(_as_list)]  # a list, or one item without the list
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Script = Annotated[str, StringConstraints(pattern=r"\S")]  # text that is not blank, kept as it is written
FilePath = Annotated[Word, parsed_by(_file_path)]
Setting = Annotated[Word, parsed_by(check_references)]  # text that may hold ${env:NAME}
Host = Annotated[Word, parsed_by(_host)]
Port = Annotated[Word, parsed_by(_port, forms.PORT)]
Output = Annotated[Word, parsed_by(_output)]
VariableName = Annotated[str, parsed_by(_variable_name, forms.ENVIRONMENT_NAME)]
Zone = Annotated[str, parsed_by(_zone, _ZONE_FORM)]
Day = Annotated[date, parsed_by(parse_date, forms.DATE)]
Duration = Annotated[float, parsed_by(parse_duration, forms.DURATION)]
Limit = Annotated[Duration, AfterValidator(_above_zero)]
Interval = Annotated[float, parsed_by(_interval, forms.DURATION)]  # the time between two probes
Offset = Annotated[int, parsed_by(parse_offset, forms.OFFSET)]
LogSize = Annotated[int, parsed_by(_log_size, forms.SIZE)]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Slots = Annotated[int, Field(ge=1, le=1_000_000)]
