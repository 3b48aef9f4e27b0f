"""Converts the time zone names of crontabs, of Java and of this machine to names in the zone database."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dawnline.core.common.errors import UsageError
from dawnline.core.interfaces.keys.values import Zone

_JAVA_OFFSET = re.compile(r"(?:GMT|UTC)?([+-])([0-9]{1,2})(?::?([0-9]{2}))?")  # GMT+8 or +05:30
# The zone database has fixed offsets only for whole hours. These zones keep one offset all year.
_BY_OFFSET = {
    "+3:30": "Asia/Tehran",
    "+4:30": "Asia/Kabul",
    "+5:30": "Asia/Kolkata",
    "+5:45": "Asia/Kathmandu",
    "+6:30": "Asia/Yangon",
    "+9:30": "Australia/Darwin",
}


def read_zone(text: str) -> str:
    try:
        return str(TypeAdapter(Zone).validate_python(text))
    except ValidationError as error:
        raise UsageError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def read_java_zone(text: str) -> str:
    """Read a zone as Java names it. Java's GMT+8 is Etc/GMT-8 in the zone database."""
    found = _JAVA_OFFSET.fullmatch(text)
    if not found:
        return read_zone(text)
    sign = found[1]
    hours = int(found[2])
    minutes = found[3] or "00"
    if minutes != "00" or hours > (14 if sign == "+" else 12):
        return read_zone(_BY_OFFSET.get(f"{sign}{hours}:{minutes}", text))
    return f"Etc/GMT{'-' if sign == '+' else '+'}{hours}" if hours else "UTC"


def machine_zone() -> str | None:
    """Return this machine's zone, or None if the zone database has no name for it."""
    for text in _machine_settings():
        with suppress(UsageError):
            # Keep only the name from a path such as /usr/share/zoneinfo/Asia/Tokyo.
            zone = read_zone(re.sub(r"^:|.*zoneinfo[^/]*/(?:posix/)?", "", text))
            return "UTC" if zone == "Etc/UTC" else zone
    return None


def _machine_settings() -> Iterator[str]:
    """Yield the texts that may name this machine's zone, the most reliable first."""
    variable = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if variable != "/etc/localtime":
        yield variable or "UTC"
        return
    with suppress(OSError):
        yield os.readlink("/etc/localtime")
    with suppress(OSError):
        yield Path("/etc/timezone").read_text("ascii", "replace").strip()
