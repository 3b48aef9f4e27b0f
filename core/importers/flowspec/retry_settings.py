"""Converts a DataWorks node's rerun rule, retries, timeout and priority."""

from collections.abc import Callable
from typing import Any

from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.readable_schedules import exact_duration

_RERUN_RULES = {
    **dict.fromkeys(("", "allowed", "allallowed"), ""),
    "failureallowed": "after_failure",
    **dict.fromkeys(("denied", "alldenied"), "never"),
}
_SECONDS_PER_UNIT = {"": 3600, "day": 86400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
_DEFAULT_RETRY_DELAY_MS = 180_000
_LONGEST_TIMEOUT = 3660 * 86400
_MAX_PLAUSIBLE_HOURS = 24  # A larger timeout with no unit may mean seconds, so it gets a warning.


def attempt_keys(settings: Fields, warn: Callable[[str], None]) -> dict[str, Any]:
    """Return these settings as Dawnline's keys. An empty or False value is not written to the file.

    The result is hashed to recognize the node in a later import, so its exact values must not change.
    """
    rule = _RERUN_RULES.get(settings.word("rerunMode"))
    unit_seconds = _SECONDS_PER_UNIT.get(settings.word("timeoutUnit").rstrip("s"))
    if rule is None:
        raise UsageError("'rerunMode' should be Allowed, FailureAllowed or Denied")
    if unit_seconds is None:
        raise UsageError("'timeoutUnit' should be HOURS, MINUTES or SECONDS")
    keys: dict[str, Any] = {"rerun": rule}
    retries = int(settings.number("rerunTimes"))
    if retries > 0 and rule == "never":
        warn("may never run twice, so its rerunTimes is left out")
    elif retries > 0:
        delay_ms = (
            settings.number("rerunInterval") if settings.text("rerunInterval") else _DEFAULT_RETRY_DELAY_MS
        )
        keys["retries"] = retries
        keys["retry_delay"] = exact_duration(delay_ms / 1000) if delay_ms > 0 else False
    keys |= _timeout_key(settings, unit_seconds, warn)
    priority = int(settings.number("priority"))
    if priority > 1:
        keys["priority"] = min(priority, 8)
        if priority > 8:
            warn(f"has priority 8, the highest, in place of {priority}")
    return keys


def _timeout_key(settings: Fields, unit_seconds: float, warn: Callable[[str], None]) -> dict[str, str]:
    """Convert the timeout.

    A timeout with no unit is read as hours. FlowSpec's reference says seconds, but its samples have values
    such as 3 and 4.
    """
    amount = settings.number("timeout")
    seconds = amount * unit_seconds
    if seconds <= 0:
        return {}
    may_be_seconds = not settings.word("timeoutUnit") and amount > _MAX_PLAUSIBLE_HOURS
    advice = f"; if it means seconds, write `timeout: {exact_duration(amount)}`" if may_be_seconds else ""
    hours = f"{seconds / 3600:,.0f} hours"
    if seconds > _LONGEST_TIMEOUT:
        warn(f"has no timeout, because {hours} is too long{advice}")
        return {}
    if may_be_seconds:
        warn(f"has a timeout with no timeoutUnit, which was read as {hours}{advice}")
    return {"timeout": exact_duration(seconds)}
