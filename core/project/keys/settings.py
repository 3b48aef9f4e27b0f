"""The keys of dawnline.yaml."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from dawnline.core.errors import UsageError
from dawnline.core.project.dates import parse_weekdays
from dawnline.core.project.definitions import DEFAULT_MAX_LOG
from dawnline.core.project.durations import parse_duration
from dawnline.core.project.keys import forms
from dawnline.core.project.keys.section import Section
from dawnline.core.project.keys.values import (
    Count,
    Day,
    Duration,
    Interval,
    LogSize,
    Many,
    Slots,
    VariableName,
    Word,
    Zone,
    keyword,
    parsed_by,
    short_for,
)
from dawnline.core.project.references import ENV_REFERENCE, check_references
from dawnline.core.project.times_of_day import parse_quiet_hours
from dawnline.core.project.urls import BROKER_SCHEMES, url_settings


class CalendarSection(Section):
    weekdays: Many[Annotated[list[int], parsed_by(parse_weekdays, forms.WEEKDAYS)]] | None = None
    excepted: Many[Day] = Field(default_factory=list, alias="except")
    also: Many[Day] = Field(default_factory=list)


def _channel_url(text: str) -> str:
    """Whether Apprise knows it shows on sending: importing Apprise would slow every command."""
    if not (ENV_REFERENCE.search(check_references(text)) or re.match(r"\s*\w+://", text)):
        raise UsageError("expected an Apprise URL, like json://host/path, or ${env:NAME}")
    return text


def _share(text: str) -> float:
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)\s*%", text.strip())
    if found is None:
        raise UsageError(f"{text!r} is not a percentage; write it like 50%")
    return float(found[1]) / 100


QuietHours = Annotated[tuple[int, int] | None, parsed_by(parse_quiet_hours, forms.QUIET_HOURS)]


class ChannelSection(Section):
    never_blank = ("url",)

    url: Annotated[Word, parsed_by(_channel_url, forms.URL)]
    quiet_hours: QuietHours = None


class AlertsSection(Section):
    repeat_every: Duration = 1800
    repeats: Count = 3
    quiet_hours: QuietHours = None

    @field_validator("repeat_every")
    @classmethod
    def _check_interval(cls, seconds: float) -> float:
        if not seconds:
            raise ValueError("must be longer than 0s; for no repeats, write repeats: 0")
        return seconds


class SlowSection(Section):
    by: Annotated[float, parsed_by(_share, forms.PERCENTAGE)] = 0.5
    at_least: Duration = 300


class BaselineSection(Section):
    nodes: Many[Word] = Field(default_factory=list)
    committed: Any = None  # a time or times by hour, read with their lines by BaselineReader
    margin: Duration = 900
    priority: int = Field(1, ge=1, le=8)
    notify: Many[Word] = Field(default_factory=list)
    enabled: bool = True
    slow: SlowSection = Field(default_factory=SlowSection)


def _database_url(text: str) -> str:
    if not ENV_REFERENCE.search(check_references(text)):
        url_settings(text, "postgres")
    return text


def _url_of(*schemes: str) -> BeforeValidator:
    def check(text: str) -> str:
        if not (ENV_REFERENCE.search(check_references(text)) or text.partition("://")[0] in schemes):
            starts = ", ".join(f"{scheme}://" for scheme in schemes)
            raise UsageError(f"expected a URL that starts with {starts}, or ${{env:NAME}}")
        return text

    return parsed_by(check, forms.URL)


class ExecutorSection(Section):
    type: Annotated[str, keyword("executor", "local", "celery")] = "local"
    broker: Annotated[Word, _url_of(*BROKER_SCHEMES)] | None = None

    @model_validator(mode="after")
    def _check_broker(self) -> Self:
        if (self.type == "celery") != (self.broker is not None):
            raise ValueError("'type: celery' and a 'broker' go together")
        return self


class HeartbeatSection(Section):
    url: Annotated[Word, _url_of("http", "https")]
    every: Interval = 60


def _days(least: int) -> BeforeValidator:
    def check(text: str) -> float:
        if (seconds := parse_duration(text)) < least * 86400:
            raise UsageError(f"{text!r} is too short; the least is {least}d")
        return seconds

    return parsed_by(check, forms.DURATION)


class RetentionSection(Section):
    instances: Annotated[float, _days(7)] | None = None
    logs: Annotated[float, _days(1)] | None = None
    reports: Annotated[float, _days(1)] | None = None

    @model_validator(mode="after")
    def _follow_instances(self) -> Self:
        if self.instances and max(self.logs or 0, self.reports or 0) > self.instances:
            raise ValueError("logs and reports cannot be kept for longer than their instances")
        return self


class SettingsFile(Section):
    """dawnline.yaml"""

    project: Word
    timezone: Zone = "UTC"
    database: Annotated[Word, parsed_by(_database_url, forms.URL)] | None = None
    executor: Annotated[ExecutorSection, short_for("type")] = Field(default_factory=ExecutorSection)
    heartbeat: Annotated[HeartbeatSection, short_for("url")] | None = None
    state_group: Word | None = None
    variables: dict[VariableName, str] = Field(default_factory=dict)
    pools: dict[Word, Slots] = Field(default_factory=dict)
    connections: dict[str, dict[str, Any]] = Field(default_factory=dict)  # read by CONNECTION_TYPES
    calendars: dict[Word, CalendarSection] = Field(default_factory=dict)
    baselines: dict[str, Any] = Field(default_factory=dict)  # each a BaselineSection
    channels: dict[str, Any] = Field(default_factory=dict)  # each a ChannelSection, or just its URL
    alerts: AlertsSection = Field(default_factory=AlertsSection)
    retention: Annotated[RetentionSection, short_for("instances")] = Field(default_factory=RetentionSection)
    max_log: LogSize = DEFAULT_MAX_LOG
