"""Converts a node's rerun rule, retries, timeout and priority."""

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
_DEFAULT_INTERVAL_MS = 180_000
_LONGEST_TIMEOUT = 3660 * 86400
_MAX_PLAUSIBLE_HOURS = 24


def attempt_keys(settings: Fields, warn: Callable[[str], None]) -> dict[str, Any]:
    """Return the node's keys. They are hashed into its mark, so their exact values must not change."""
    rule = _RERUN_RULES.get(settings.word("rerunMode"))
    unit = _SECONDS_PER_UNIT.get(settings.word("timeoutUnit").rstrip("s"))
    if rule is None:
        raise UsageError("'rerunMode' should be Allowed, FailureAllowed or Denied")
    if unit is None:
        raise UsageError("'timeoutUnit' should be HOURS, MINUTES or SECONDS")
    keys: dict[str, Any] = {"rerun": rule}
    retries = int(settings.number("rerunTimes"))
    if retries > 0 and rule == "never":
        warn("may never run twice, so its rerunTimes is left out")
    elif retries > 0:
        interval = (
            settings.number("rerunInterval") if settings.text("rerunInterval") else _DEFAULT_INTERVAL_MS
        )
        keys["retries"] = retries
        keys["retry_delay"] = exact_duration(interval / 1000) if interval > 0 else False  # False is left out.
    keys |= _timeout_key(settings, unit, warn)
    priority = int(settings.number("priority"))
    if priority > 1:
        keys["priority"] = min(priority, 8)
        if priority > 8:
            warn(f"has priority 8, the highest, in place of {priority}")
    return keys


def _timeout_key(settings: Fields, unit: float, warn: Callable[[str], None]) -> dict[str, str]:
    """Convert the timeout.

    A timeout with no unit is read as hours. FlowSpec's reference says seconds, but its samples have values
    such as 3 and 4.
    """
    amount = settings.number("timeout")
    seconds = amount * unit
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
