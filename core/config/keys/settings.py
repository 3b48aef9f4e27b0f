"""Declares the keys of dawnline.yaml."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from dawnline.core.common.dates import parse_weekdays
from dawnline.core.common.durations import parse_duration
from dawnline.core.common.env_references import ENV_REFERENCE, check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.common.times_of_day import parse_quiet_hours
from dawnline.core.common.urls import BROKER_SCHEMES, POSTGRES_SCHEMES, parse_url
from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.executor import EXECUTORS, EXECUTORS_WITH_BROKER
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.forms import WrittenAs
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import (
    Count,
    Day,
    Duration,
    Interval,
    Limit,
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
from dawnline.core.model.definitions import DEFAULT_MAX_LOG

_QUIET_HOURS = "Alerts wait until these hours end. Write them like 23:00-07:00, or none."


class CalendarSection(Section):
    """Holds the keys of one calendar."""

    weekdays: Many[Annotated[list[int], parsed_by(parse_weekdays, forms.WEEKDAYS)]] | None = Field(
        default=None, description="The days of the week that are in the calendar. Default: all."
    )
    excepted: Many[Day] = Field(default_factory=list, alias="except", description="Dates that are left out.")
    also: Many[Day] = Field(
        default_factory=list, description="Dates that are in the calendar, on any day of the week."
    )


def _channel_url(text: str) -> str:
    """Check only the URL's form. Importing Apprise is slow, so the full check waits for the first alert."""
    if text.strip().lower() == "none":
        return ""
    if not (ENV_REFERENCE.search(check_references(text)) or re.match(r"\s*\w+://", text)):
        raise UsageError("expected an Apprise URL, like json://host/path, or ${env:NAME}")
    return text


def _percentage(text: str) -> float:
    """Return a percentage as a fraction: `50%` gives 0.5."""
    found = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?)\s*%", text.strip())
    if found is None:
        raise UsageError(f"{text!r} is not a percentage; write it like 50%")
    return float(found[1]) / 100


def _chance(text: str) -> float:
    if not 0 < (share := _percentage(text)) < 1:
        raise UsageError(f"{text!r} must be above 0% and below 100%")
    return share


# The start and the end of the quiet hours, or None if there are none.
QuietHours = Annotated[tuple[int, int] | None, parsed_by(parse_quiet_hours, forms.QUIET_HOURS)]


class ChannelSection(Section):
    """Holds the keys of one channel."""

    never_blank = ("url",)

    url: Annotated[str, parsed_by(_channel_url, forms.CHANNEL_URL)] = Field(
        description="An Apprise URL, or ${env:NAME}. With none, the channel sends nothing."
    )
    quiet_hours: QuietHours = Field(default=None, description=_QUIET_HOURS)


_ChannelOrUrl = Annotated[ChannelSection, short_for("url")]


class AlertsSection(Section):
    """Holds the keys of `alerts`."""

    repeat_every: Duration = Field(default=1800, description="How often an alert is repeated. Default: 30m.")
    repeats: Count = Field(default=3, description="The most times that an alert is repeated. Default: 3.")
    quiet_hours: QuietHours = Field(default=None, description=_QUIET_HOURS)

    @field_validator("repeat_every")
    @classmethod
    def _check_interval(cls, seconds: float) -> float:
        if not seconds:
            raise ValueError("must be longer than 0s; for no repeats, write repeats: 0")
        return seconds


class EscalateSection(Section):
    """Holds the keys of an owner's `escalate`."""

    after: Limit = Field(description="How long an event may wait for somebody to acknowledge or fix it.")
    to: Many[Word] = Field(description="The channels that get the escalation.")

    @field_validator("to")
    @classmethod
    def _check_channels(cls, names: list[str]) -> list[str]:
        if not names:
            raise ValueError("needs at least one channel")
        return names


class OwnerSection(Section):
    """Holds the keys of one owner."""

    notify: Many[Word] = Field(
        default_factory=list, description="The channels that are told of the events of this owner's nodes."
    )
    escalate: EscalateSection | None = Field(
        default=None, description="Who is told when nobody acknowledges or fixes an event in time."
    )


class SlowSection(Section):
    """Holds the keys of a baseline's `slow`."""

    by: Annotated[float, parsed_by(_percentage, forms.PERCENTAGE)] = Field(
        default=0.5, description="A percentage of the usual duration. Default: 50%."
    )
    at_least: Duration = Field(default=300, description="A duration. Default: 5m.")


_CommittedTime = Annotated[str, forms.COMMITTED]


class BaselineSection(Section):
    """Holds the keys of one baseline.

    BaselineReader checks the required keys and parses `committed`, so that each mistake gets its own line.
    """

    model_config = ConfigDict(json_schema_extra={"required": ["nodes", "committed"]})

    nodes: Many[Word] = Field(
        default_factory=list, description="Names or outputs of the nodes that must finish."
    )
    committed: Annotated[Any, WrittenAs(_CommittedTime | dict[str, _CommittedTime])] = Field(
        default=None,
        description='When the nodes must have finished: "06:00", ":40" of every hour, or times by hour.',
    )
    margin: Duration = Field(
        default=900, description="How long before `committed` the alert time is. Default: 15m."
    )
    priority: int = Field(
        default=1,
        ge=1,
        le=8,
        description="The priority of its nodes and their ancestors, from 1 (the default) to 8.",
    )
    notify: Many[Word] = Field(default_factory=list, description="The channels that get its alerts.")
    alert_above: Annotated[float, parsed_by(_chance, forms.PERCENTAGE)] | None = Field(
        default=None, description="Also alert when the chance of being late is above this, such as 30%."
    )
    enabled: bool = Field(default=True, description="false turns the baseline off.")
    slow: SlowSection = Field(
        default_factory=SlowSection,
        description="An instance is slow when it exceeds its usual duration by both `by` and `at_least`.",
    )


def _database_url(text: str) -> str:
    if not ENV_REFERENCE.search(check_references(text)):
        parse_url(text, POSTGRES_SCHEMES)
    return text


def _url_with_scheme(*schemes: str) -> BeforeValidator:
    """Return a validator for a URL that has one of these schemes, or holds a `${env:NAME}`."""

    def check(text: str) -> str:
        if not (ENV_REFERENCE.search(check_references(text)) or text.partition("://")[0] in schemes):
            starts = ", ".join(f"{scheme}://" for scheme in schemes)
            raise UsageError(f"expected a URL that starts with {starts}, or ${{env:NAME}}")
        return text

    return parsed_by(check, forms.URL)


class ExecutorSection(Section):
    """Holds the keys of `executor`."""

    type: Annotated[str, keyword("executor", *EXECUTORS.built_in_names())] = Field(
        default="local", description="Run tasks on the engine's machine, or on Celery workers."
    )
    broker: Annotated[Word, _url_with_scheme(*BROKER_SCHEMES)] | None = Field(
        default=None, description="The URL of Celery's broker."
    )

    @model_validator(mode="after")
    def _check_broker(self) -> Self:
        if (self.type in EXECUTORS_WITH_BROKER) != (self.broker is not None):
            raise ValueError(f"'type: {' or '.join(EXECUTORS_WITH_BROKER)}' and a 'broker' go together")
        return self


class HeartbeatSection(Section):
    """Holds the keys of `heartbeat`."""

    url: Annotated[Word, _url_with_scheme("http", "https")] = Field(
        description="The http or https URL to call."
    )
    every: Interval = Field(default=60, description="The pause between calls, from 1s to 30m. Default: 1m.")


def _at_least_days(days: int) -> BeforeValidator:
    def check(text: str) -> float:
        if (seconds := parse_duration(text)) < days * 86400:
            raise UsageError(f"{text!r} is too short; the minimum is {days}d")
        return seconds

    return parsed_by(check, forms.DURATION)


class RetentionSection(Section):
    """Holds the keys of `retention`."""

    instances: Annotated[float, _at_least_days(7)] | None = Field(
        default=None, description="How long instances are kept. The minimum is 7d."
    )
    logs: Annotated[float, _at_least_days(1)] | None = Field(
        default=None, description="How long logs are kept: at least 1d, and no longer than their instances."
    )
    reports: Annotated[float, _at_least_days(1)] | None = Field(
        default=None,
        description="How long comparison reports are kept: at least 1d, and no longer than their instances.",
    )

    @model_validator(mode="after")
    def _check_not_longer_than_instances(self) -> Self:
        if self.instances and max(self.logs or 0, self.reports or 0) > self.instances:
            raise ValueError("logs and reports cannot be kept for longer than their instances")
        return self


class SettingsFile(Section):
    """Holds the top-level keys of dawnline.yaml."""

    project: Word = Field(description="The project's name.")
    timezone: Zone = Field(
        default="UTC", description="The time zone of every node that does not set its own. Default: UTC."
    )
    database: Annotated[Word, parsed_by(_database_url, forms.URL)] | None = Field(
        default=None,
        description="The URL of a PostgreSQL database for the state. Default: SQLite in .dawnline/.",
    )
    executor: Annotated[ExecutorSection, short_for("type")] = Field(
        default_factory=ExecutorSection,
        description="Where tasks run: local (the default), or celery with a broker.",
    )
    heartbeat: Annotated[HeartbeatSection, short_for("url")] | None = Field(
        default=None,
        description="The URL of a monitoring service. The engine calls it regularly while it is healthy.",
    )
    state_group: Word | None = Field(
        default=None, description="The Unix group whose members may view and operate the project."
    )
    variables: dict[VariableName, str] = Field(
        default_factory=dict, description="Parameters that every node has."
    )
    pools: dict[Word, Slots] = Field(
        default_factory=dict,
        description="How many tasks of each pool run at once. The pool `default` has 8 unless you set it.",
    )
    connections: Annotated[dict[str, dict[str, Any]], WrittenAs(dict[str, ConnectionSection])] = Field(
        default_factory=dict, description="Databases and other outside systems, by name."
    )
    external_tables: Many[Word] = Field(
        default_factory=list,
        description="Tables that SQL reads and no node writes: names, or patterns such as raw.*.",
    )
    calendars: dict[Word, CalendarSection] = Field(
        default_factory=dict, description="Sets of days on which nodes do their work, by name."
    )
    baselines: Annotated[dict[str, Any], WrittenAs(dict[str, BaselineSection])] = Field(
        default_factory=dict, description="Deadlines for nodes, by name."
    )
    channels: Annotated[dict[str, Any], WrittenAs(dict[str, _ChannelOrUrl])] = Field(
        default_factory=dict, description="Where alerts go: an Apprise URL for each name."
    )
    owners: dict[Word, OwnerSection] = Field(
        default_factory=dict, description="Who is told about the nodes of each `owner`, by name."
    )
    alerts: AlertsSection = Field(
        default_factory=AlertsSection, description="How often alerts are repeated, and when they wait."
    )
    retention: Annotated[RetentionSection, short_for("instances")] = Field(
        default_factory=RetentionSection,
        description="How long finished work is kept: one duration, like 90d, or one for each kind.",
    )
    strict_shell: bool = Field(
        default=False, description="true runs shell tasks with -e -o pipefail, unless their node says false."
    )
    max_log: LogSize = Field(
        default=DEFAULT_MAX_LOG,
        description="The size limit of each attempt's log, unless its node sets its own. Default: 1GB.",
    )
    environments: dict[str, Any] = Field(
        default_factory=dict, description="Settings for each environment, such as dev and prod, by name."
    )
