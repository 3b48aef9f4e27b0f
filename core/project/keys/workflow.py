"""The keys of a workflow file."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from dawnline.core.errors import UsageError
from dawnline.core.project.definitions import Catchup, Match, RerunRule
from dawnline.core.project.keys import forms
from dawnline.core.project.keys.compare import CompareSection
from dawnline.core.project.keys.forms import OrElse
from dawnline.core.project.keys.section import Section
from dawnline.core.project.keys.values import (
    Count,
    Day,
    Duration,
    Interval,
    Limit,
    LogSize,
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
    short_for,
)
from dawnline.core.project.times_of_day import is_within_hour, parse_time

TASK_KEYS = ("shell", "python", "sql", "check", "compare")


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
    every: Interval = 300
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
    after: Many[Annotated[AfterSection, short_for("node")]] = Field(default_factory=list)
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
    max_log: LogSize | None = None
    renamed_from: Word | None = None


class WorkflowFile(Section):
    """workflows/**/*.yaml"""

    workflow: Word | None = None
    defaults: NodeSection | None = None
    nodes: dict[str, NodeSection] = Field(default_factory=dict)
