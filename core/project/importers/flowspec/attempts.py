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
    if 0 < (timeout := settings.number("timeout") * unit) <= _LONGEST:
        keys["timeout"] = exact_duration(timeout)
    if (priority := int(settings.number("priority"))) > 1:
        keys["priority"] = min(priority, 8)
        if priority > 8:
            warn(f"has priority 8, the highest, in place of {priority}")
    return keys
