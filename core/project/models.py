"""The keys of the two kinds of project file."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from dawnline.core.errors import UsageError
from dawnline.core.project import forms
from dawnline.core.project.compare_keys import CompareSection
from dawnline.core.project.dates import parse_weekdays
from dawnline.core.project.definitions import Catchup, Match, RerunRule
from dawnline.core.project.durations import parse_duration
from dawnline.core.project.forms import OrElse, ShortFor
from dawnline.core.project.references import ENV_REFERENCE, check_references
from dawnline.core.project.section import Section
from dawnline.core.project.times_of_day import is_within_hour, parse_quiet_hours, parse_time
from dawnline.core.project.urls import BROKER_SCHEMES, url_settings
from dawnline.core.project.values import (
    Count,
    Day,
    Duration,
    Limit,
    Many,
    Offset,
    Output,
    Script,
    Slots,
    VariableName,
    Word,
    Zone,
    keyword,
    one_of,
    parsed_by,
)

TASK_KEYS = ("shell", "python", "sql", "check", "compare")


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


def _interval(text: str) -> float:
    seconds = parse_duration(text)
    if not 1 <= seconds <= 1800:
        raise UsageError(f"{text!r} is not from 1s to 30m")
    return seconds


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
    every: Annotated[float, parsed_by(_interval, forms.DURATION)] = 60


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


def _short_for(key: str) -> BeforeValidator:
    return ShortFor(lambda written: {key: written} if isinstance(written, str) else written, key=key)


class SettingsFile(Section):
    """dawnline.yaml"""

    project: Word
    timezone: Zone = "UTC"
    database: Annotated[Word, parsed_by(_database_url, forms.URL)] | None = None
    executor: Annotated[ExecutorSection, _short_for("type")] = Field(default_factory=ExecutorSection)
    heartbeat: Annotated[HeartbeatSection, _short_for("url")] | None = None
    state_group: Word | None = None
    variables: dict[VariableName, str] = Field(default_factory=dict)
    pools: dict[Word, Slots] = Field(default_factory=dict)
    connections: dict[str, dict[str, Any]] = Field(default_factory=dict)  # read by CONNECTION_TYPES
    calendars: dict[Word, CalendarSection] = Field(default_factory=dict)
    baselines: dict[str, Any] = Field(default_factory=dict)  # each a BaselineSection
    channels: dict[str, Any] = Field(default_factory=dict)  # each a ChannelSection, or just its URL
    alerts: AlertsSection = Field(default_factory=AlertsSection)
    retention: Annotated[RetentionSection, _short_for("instances")] = Field(default_factory=RetentionSection)


class SqlSection(Section):
    connection: Word | None = None
    file: Word | None = None
    text: Script | None = None
    parse: bool = True
    dialect: Word | None = None


def _time_of_day(text: str) -> int:
    if is_within_hour(text) or (seconds := parse_time(text)) >= 86400:
        raise UsageError(f"{text!r} is not a time of day; write it like 04:00, or give a length with 'for'")
    return seconds


def _as_partition(written: Any) -> Any:
    """DataWorks writes one as `dt=20260301/hh=02`."""
    pairs = [part.split("=", 1) for part in re.split("[/,]", written)] if isinstance(written, str) else [[]]
    return (
        {key.strip(): value.strip(" '") for key, value in pairs}
        if all(len(p) == 2 for p in pairs)
        else written
    )


class CheckSection(Section):
    """Its fields are those of CheckTask."""

    never_blank = ("path", "table", "topic", "group", "sql")

    connection: Word | None = None
    path: Word | None = None
    folder_object: bool = False
    table: Word | None = None
    partition: Annotated[dict[Word, Word], OrElse(_as_partition, other=str)] = Field(
        default_factory=dict, min_length=1
    )
    topic: Word | None = None
    group: Word | None = None
    sql: Script | None = None
    unchanged_for: Limit | None = None
    every: Annotated[float, parsed_by(_interval, forms.DURATION)] = 300
    max_checks: Slots | None = None
    until: Annotated[int, parsed_by(_time_of_day, forms.TIME_OF_DAY)] | None = None
    lasts: Limit | None = Field(None, alias="for")
    probe_timeout: Limit = 20


class AfterSection(Section):
    node: Word
    match: Annotated[Match, keyword("value", "all", "nearest")] | None = None
    start: Offset | None = Field(None, alias="from")
    end: Offset | None = Field(None, alias="to")

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.start is None:
            if self.end is not None:
                raise ValueError("'to' needs 'from'")
        elif self.match:
            raise ValueError("give either 'match' or a range with 'from' and 'to', not both")
        elif self.start > (self.end or 0):
            raise ValueError("'from' is later than 'to'; an offset into the past is negative, like -24h")
        return self


class NodeSection(Section):
    never_blank = TASK_KEYS

    shell: Script | None = None
    python: Word | None = None
    sql: SqlSection | None = None
    check: CheckSection | None = None
    compare: CompareSection | None = None
    schedule: Word = "daily"
    timezone: Zone | None = None
    calendar: Word | None = None
    valid_from: Day | None = None
    valid_until: Day | None = None
    catchup: Annotated[Catchup, one_of(Catchup)] = Catchup.ALL
    paused: bool = False
    after: Many[Annotated[AfterSection, _short_for("node")]] = Field(default_factory=list)
    previous: Many[Word] = Field(default_factory=list)
    outputs: Many[Output] = Field(default_factory=list)
    params: dict[VariableName, str] = Field(default_factory=dict)
    env: dict[VariableName, str] = Field(default_factory=dict)
    rerun: Annotated[RerunRule, one_of(RerunRule)] = RerunRule.ALWAYS
    retries: Count = 0
    retry_delay: Duration = 0
    timeout: Limit | None = None
    pool: Word = "default"
    priority: int = Field(1, ge=1, le=8)
    max_parallel: Slots | None = None
    uses: Many[Word] = Field(default_factory=list)
    expected: Duration | None = None
    owner: Word | None = None
    description: Word | None = None
    notify: Many[Word] = Field(default_factory=list)


class WorkflowFile(Section):
    """workflows/**/*.yaml"""

    workflow: Word | None = None
    defaults: NodeSection | None = None
    nodes: dict[str, NodeSection] = Field(default_factory=dict)
