"""Converts a DataWorks node's trigger to the keys that say when it runs, such as `schedule`."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.dates import parse_date
from dawnline.core.common.errors import UsageError
from dawnline.core.config.schedules import parse_schedule
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.readable_schedules import cron_field, exact_duration, readable_schedule
from dawnline.core.importers.zones import read_java_zone

DEFAULT_ZONE = "Asia/Shanghai"  # This is DataWorks' default.
_INSTANT_IN_YEAR_9999 = 253380000000  # Python has no dates after that year.


def trigger_of(node: SpecNode) -> Fields:
    return node.fields.part("trigger").over(node.workflow.fields.part("trigger"))


def zone_of(node: SpecNode) -> str | None:
    written = trigger_of(node).text("timezone", "timeZone")
    return read_java_zone(written) if written else None


def recurrence_of(node: SpecNode) -> str:
    """Return `normal`, `pause` or `skip`. Pausing or skipping a workflow applies to all of its nodes."""
    holders = (node.fields, node.workflow.fields)
    layers = [each.over(each.part("trigger"), each.part("strategy")) for each in holders]
    words = [layer.word("recurrence", "recurrenceType") or "normal" for layer in layers]
    if set(words) - {"normal", "pause", "skip", "noneauto"}:
        raise UsageError("'recurrence' should be Normal, Pause or Skip")
    return next((word for word in ("pause", "skip") if word in words), "normal")


def schedule_keys(node: SpecNode, zone: str, warn: Callable[[str], None]) -> dict[str, Any]:
    trigger = trigger_of(node)
    kind = trigger.word("type").removesuffix("trigger")
    is_manual = node.workflow.is_manual or node.document.header.word("kind").startswith("manual")
    if is_manual or kind == "manual" or node.fields.word("recurrence") == "noneauto":
        return {"schedule": "manual", "timezone": zone}
    if kind not in ("", "scheduler") or node.workflow.document.header.word("kind") == "triggerworkflow":
        warn("is started by an event, not by the clock, so it is manual")
        return {"schedule": "manual", "timezone": zone}
    keys: dict[str, Any] = {"timezone": zone}
    if cron := " ".join(unicodedata.normalize("NFKC", trigger.text("cron")).split()):
        delay = int(trigger.number("delaySeconds"))
        delayed = _delayed(cron, delay) if delay > 0 else cron
        keys["schedule"] = readable_schedule(delayed or cron)
        if delayed is None:
            warn(f"starts without its delay of {exact_duration(delay)}, which its schedule cannot express")
    start = _day(trigger, "startTime", zone)
    end = _day(trigger, "endTime", zone)
    # DataWorks writes the years 1970 and 9999 for "no start" and "no end".
    if start and start.year > 1970:
        keys["valid_from"] = start.isoformat()
    if end and end.year < 9999:
        keys["valid_until"] = end.isoformat()
        if start and start > end:
            raise UsageError("its 'endTime' is before its 'startTime'")
    if trigger.text("calendarId") not in ("", "0"):
        keys["paused"] = True
        warn(f"is paused, as its calendar {trigger.text('calendarId')} is not in the export")
    return keys


def skipping_schedule(schedule: str, node: str) -> str | None:
    """Return a schedule that keeps the times of day, but matches only days in 1970.

    Dawnline then skips every instance. Return None for a manual schedule, which has no times.
    """
    cron = parse_schedule(schedule, node).cron
    if cron is None:
        return None
    fields = cron.split()
    if len(fields) == 5:
        fields.insert(0, "0")  # Only the form with seconds can have a year.
    return " ".join([*fields[:3], "* * ? 1970"])


def _delayed(cron: str, delay: int) -> str | None:
    """Return the expression with its times `delay` seconds later, or None if cron cannot express that."""
    times = [time + delay for time in parse_cron(cron).times]
    seconds = {time % 60 for time in times}
    minutes = {time // 60 % 60 for time in times}
    hours = {time // 3600 for time in times}
    # Cron fires at every combination of its seconds, minutes and hours, and cannot pass midnight.
    if times[-1] >= 86400 or len(seconds) * len(minutes) * len(hours) != len(times):
        return None
    fields = cron.split()
    time_fields = [
        cron_field(seconds, range(60)),
        cron_field(minutes, range(60)),
        cron_field(hours, range(24)),
    ]
    day_fields = fields[2:] if len(fields) == 5 else fields[3:]
    return " ".join([*time_fields, *day_fields])


def _day(trigger: Fields, key: str, zone: str) -> date | None:
    text = trigger.text(key)
    if re.fullmatch(r"0|[0-9]{12,15}", text):  # milliseconds since 1970
        return datetime.fromtimestamp(min(int(text) / 1000, _INSTANT_IN_YEAR_9999), ZoneInfo(zone)).date()
    try:
        return parse_date(re.split(r"[ T]", text)[0]) if text else None
    except UsageError:
        raise UsageError(f"{key!r} should be like 2026-03-01 00:00:00, not {text!r}") from None
