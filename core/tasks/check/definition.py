"""Defines a check as a deploy stores it. A new field needs a default."""

from dataclasses import dataclass, field
from typing import Literal

from dawnline.core.model.task import PolledTask, Task

DEFAULT_PROBE_SECONDS = 20


@dataclass(frozen=True, slots=True)
class CheckTask(PolledTask, Task):
    """Says what to wait for. One of `path`, `table`, `topic` and `sql` is set. Texts may hold `${name}`."""

    connection: str | None = None  # None for this machine's files
    path: str | None = None
    folder_object: bool = False
    table: str | None = None
    partition: dict[str, str] = field(default_factory=dict)
    topic: str | None = None
    group: str | None = None
    sql: str | None = None
    unchanged_for: float | None = None
    every: float = 300
    max_checks: int | None = None
    until: int | None = None  # seconds after midnight
    lasts: float | None = None  # In a workflow file, this key is called `for`.
    probe_timeout: float = DEFAULT_PROBE_SECONDS
    kind: Literal["check"] = "check"

    @property
    def connections(self) -> tuple[str, ...]:
        return (self.connection,) if self.connection else ()
