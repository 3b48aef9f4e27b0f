"""A node's rerun rule, retries, timeout and priority."""

from collections.abc import Callable
from typing import Any

from dawnline.core.errors import UsageError
from dawnline.core.project.importers.flowspec.fields import Fields
from dawnline.core.project.importers.friendly import exact_duration

_RULES = {
    **dict.fromkeys(("", "allowed", "allallowed"), ""),
    "failureallowed": "after_failure",
    **dict.fromkeys(("denied", "alldenied"), "never"),
}
_UNITS = {"": 3600, "day": 86400, "hour": 3600, "minute": 60, "second": 1, "millisecond": 0.001}
_USUAL_INTERVAL = 180_000
_LONGEST = 3660 * 86400
_MOST_LIKELY_HOURS = 24


def attempt_keys(settings: Fields, warn: Callable[[str], None]) -> dict[str, Any]:
    rule, unit = _RULES.get(settings.word("rerunMode")), _UNITS.get(settings.word("timeoutUnit").rstrip("s"))
    if rule is None:
        raise UsageError("'rerunMode' should be Allowed, FailureAllowed or Denied")
    if unit is None:
        raise UsageError("'timeoutUnit' should be HOURS, MINUTES or SECONDS")
    keys: dict[str, Any] = {"rerun": rule}
    if (retries := int(settings.number("rerunTimes"))) > 0 and rule == "never":
        warn("may never run twice, so its rerunTimes is left out")
    elif retries > 0:
        interval = settings.number("rerunInterval") if settings.text("rerunInterval") else _USUAL_INTERVAL
        keys |= {"retries": retries, "retry_delay": interval > 0 and exact_duration(interval / 1000)}
    keys |= _timeout_key(settings, unit, warn)
    if (priority := int(settings.number("priority"))) > 1:
        keys["priority"] = min(priority, 8)
        if priority > 8:
            warn(f"has priority 8, the highest, in place of {priority}")
    return keys


def _timeout_key(settings: Fields, unit: float, warn: Callable[[str], None]) -> dict[str, str]:
    """FlowSpec's reference gives `timeout` in seconds, but its sample files have values such as 3 and 4."""
    amount = settings.number("timeout")
    seconds = amount * unit
    if seconds <= 0:
        return {}
    may_be_seconds = not settings.word("timeoutUnit") and amount > _MOST_LIKELY_HOURS
    advice = f"; if it means seconds, write `timeout: {exact_duration(amount)}`" if may_be_seconds else ""
    hours = f"{seconds / 3600:,.0f} hours"
    if seconds > _LONGEST:
        warn(f"has no timeout, because {hours} is too long{advice}")
        return {}
    if may_be_seconds:
        warn(f"has a timeout with no timeoutUnit, which was read as {hours}{advice}")
    return {"timeout": exact_duration(seconds)}
