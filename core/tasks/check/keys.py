"""Defines the keys under a node's `check`."""

import re
from typing import Annotated, Any

from pydantic import Field

from dawnline.core.common.errors import UsageError
from dawnline.core.common.times_of_day import is_within_hour, parse_time
from dawnline.core.interfaces.keys import forms
from dawnline.core.interfaces.keys.forms import OrElse
from dawnline.core.interfaces.keys.section import Section
from dawnline.core.interfaces.keys.values import (
    Interval,
    Limit,
    Script,
    Slots,
    Word,
    parsed_by,
)
from dawnline.core.tasks.check.definition import DEFAULT_PROBE_SECONDS


def _time_of_day(text: str) -> int:
    """Return the seconds after midnight. The time must be before 24:00."""
    if is_within_hour(text) or (seconds := parse_time(text)) >= 86400:
        raise UsageError(f"{text!r} is not a time of day; write it like 04:00, or give a length with 'for'")
    return seconds


def _as_partition(written: Any) -> Any:
    """Accept a partition as DataWorks writes it, such as `dt=20260301/hh=02`."""
    if not isinstance(written, str):
        return written
    pairs = [part.split("=", 1) for part in re.split("[/,]", written)]
    if any(len(pair) != 2 for pair in pairs):
        return written
    return {key.strip(): value.strip(" '") for key, value in pairs}


class CheckSection(Section):
    """Says what a check waits for, and for how long. It has the same fields as CheckTask."""

    never_blank = ("path", "table", "topic", "group", "sql")

    connection: Word | None = Field(
        None, description="A connection in dawnline.yaml. Default: this machine's files."
    )
    path: Word | None = Field(None, description="The file to wait for, or a folder if it ends in /.")
    folder_object: bool = Field(False, description="In an object store, wait for the folder's own object.")
    table: Word | None = Field(None, description="The table whose `partition` to wait for.")
    partition: Annotated[dict[Word, Word], OrElse(_as_partition, other=str)] = Field(
        default_factory=dict, min_length=1, description='Its columns and values, like {dt: "${bizdate}"}.'
    )
    topic: Word | None = Field(None, description="The Kafka topic that `group` must have caught up on.")
    group: Word | None = Field(None, description="The consumer group.")
    sql: Script | None = Field(None, description="A query whose first value must be true.")
    unchanged_for: Limit | None = Field(
        None, description="The file or partition must also stay unchanged for this long."
    )
    every: Interval = Field(300, description="The pause between probes, from 1s to 30m. Default: 5m.")
    max_checks: Slots | None = Field(None, description="Give up after this many probes.")
    until: Annotated[int, parsed_by(_time_of_day, forms.TIME_OF_DAY)] | None = Field(
        None, description="Give up at this time of day."
    )
    lasts: Limit | None = Field(
        None,
        alias="for",
        description="Give up this long after the start. The default and the maximum are 24h.",
    )
    probe_timeout: Limit = Field(
        DEFAULT_PROBE_SECONDS, description="The time limit of one probe. Default: 20s."
    )
