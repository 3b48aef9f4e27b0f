"""Validated definitions: what the files mean, with defaults applied and references resolved.

A deploy stores these as JSON, so they are a stored format: a new field needs a default, and
nothing is renamed without a migration. They hold no secret: `${env:NAME}` stays as written.
Durations are seconds. Node names are spelt as declared wherever they appear.
"""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Literal

from dawnline.core.project.compare_definitions import CompareTask

SQL_READS = "SQL reads"  # how the origin of an inferred edge begins
DEFAULT_MAX_LOG = 1_000_000_000


class RerunRule(StrEnum):
    ALWAYS = "always"
    AFTER_FAILURE = "after_failure"
    NEVER = "never"


class Catchup(StrEnum):
    """Which of the instances missed during downtime really run."""

    ALL = "all"
    LATEST = "latest"
    NONE = "none"


class Match(StrEnum):
    """Which of a parent's instances a child instance waits for."""

    AUTO = "auto"  # follows from the two schedules
    ALL = "all"
    NEAREST = "nearest"
    RANGE = "range"


@dataclass(frozen=True, slots=True)
class Schedule:
    text: str  # the friendly form, such as "daily 02:00"
    cron: str | None  # five fields, or six or seven with seconds first; None for a manual node

    @property
    def manual(self) -> bool:
        return self.cron is None


@dataclass(frozen=True, slots=True)
class Calendar:
    name: str
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # Monday is 0
    excepted: tuple[date, ...] = ()
    also: tuple[date, ...] = ()


@dataclass(frozen=True, slots=True)
class Dependency:
    """A same-cycle edge to a parent node."""

    node: str
    origin: str  # where the edge came from, for people: "after", "after shop.a", "SQL reads shop.b"
    match: Match = Match.AUTO
    offsets: tuple[int, int] | None = None  # for RANGE: from the child's time, both ends included


@dataclass(frozen=True, slots=True)
class Lock:
    """A database file that a task needs: alone if it writes, beside other readers if not."""

    file: str
    exclusive: bool = True


@dataclass(frozen=True, slots=True)
class ShellTask:
    command: str
    kind: Literal["shell"] = "shell"


@dataclass(frozen=True, slots=True)
class PythonTask:
    file: str
    text: str
    kind: Literal["python"] = "python"


@dataclass(frozen=True, slots=True)
class SqlTask:
    connection: str
    text: str
    file: str | None = None
    kind: Literal["sql"] = "sql"


@dataclass(frozen=True, slots=True)
class CheckTask:
    """One of `path`, `table`, `topic` and `sql` is set. Its texts may hold `${name}`."""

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
    lasts: float | None = None  # written `for`
    probe_timeout: float = 20
    kind: Literal["check"] = "check"


Task = ShellTask | PythonTask | SqlTask | CheckTask | CompareTask


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    workflow: str
    schedule: Schedule
    task: Task | None = None  # None for a virtual node
    timezone: str = "UTC"
    calendar: Calendar | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    catchup: Catchup = Catchup.ALL
    paused: bool = False
    after: tuple[Dependency, ...] = ()
    previous: tuple[str, ...] = ()  # previous-cycle parents; `self` and `children` are spelt out
    outputs: tuple[str, ...] = ()  # those declared, then the tables that its SQL writes
    inputs: tuple[str, ...] = ()  # outputs of other nodes that its SQL reads or its `after` names
    external: tuple[str, ...] = ()  # tables that its SQL reads and no node outputs
    params: dict[str, str] = field(default_factory=dict)  # expressions, in the order declared
    env: dict[str, str] = field(default_factory=dict)
    rerun: RerunRule = RerunRule.ALWAYS
    retries: int = 0
    retry_delay: float = 0
    timeout: float | None = None
    pool: str = "default"
    priority: int = 1
    max_parallel: int | None = None
    locks: tuple[Lock, ...] = ()
    expected: float | None = None
    owner: str | None = None
    description: str | None = None
    notify: tuple[str, ...] = ()  # the channels that hear of its failures
    max_log: int = DEFAULT_MAX_LOG  # the most bytes that one attempt's log keeps
    renamed_from: str | None = None  # the node whose state and history it takes over
    place: str = field(default="", compare=False)  # "workflows/sales.yaml:12"

    @property
    def kind(self) -> str:
        return self.task.kind if self.task else "virtual"

    @property
    def connections(self) -> tuple[str, ...]:
        """Those that its task names."""
        if isinstance(self.task, CompareTask):
            return self.task.connections
        name = getattr(self.task, "connection", None)
        return (name,) if name else ()

    @property
    def takes_slot(self) -> bool:
        return self.kind not in ("virtual", "check")


@dataclass(frozen=True, slots=True)
class Connection:
    name: str
    type: str
    settings: dict[str, str]


@dataclass(frozen=True, slots=True)
class Baseline:
    """A promise that some nodes finish by a time. Times are seconds after the day's midnight."""

    name: str
    nodes: tuple[str, ...]
    committed: int | None = None  # None if it is hourly
    hourly: dict[int, int] = field(default_factory=dict)  # the committed time of each hour's cycle
    margin: float = 900
    priority: int = 1
    notify: tuple[str, ...] = ()
    enabled: bool = True
    slow_by: float = 0.5  # a share of the usual duration
    slow_at_least: float = 300


@dataclass(frozen=True, slots=True)
class Channel:
    name: str
    url: str  # a reference, never the secret itself
    quiet_hours: tuple[int, int] | None = None  # from and until, in seconds after midnight


@dataclass(frozen=True, slots=True)
class AlertRules:
    repeat_every: float = 1800
    repeats: int = 3  # after the first message


@dataclass(frozen=True, slots=True)
class Retention:
    """How long each is kept. None is for good."""

    instances: float | None = None
    logs: float | None = None
    reports: float | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    """What dawnline.yaml says."""

    project: str
    timezone: str = "UTC"
    state_group: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    pools: dict[str, int] = field(default_factory=lambda: {"default": 8})
    connections: dict[str, Connection] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    channels: dict[str, Channel] = field(default_factory=dict)
    alerts: AlertRules = AlertRules()
    broker: str | None = None  # Celery's; without one, tasks run on the engine's machine
    heartbeat: str | None = None  # the URL to call
    heartbeat_every: float = 60
    retention: Retention = Retention()
    max_log: int = DEFAULT_MAX_LOG  # for nodes that have no limit of their own


@dataclass(frozen=True, slots=True)
class Project:
    settings: Settings
    nodes: dict[str, Node]  # by name, in the order of the files
    warnings: tuple[str, ...] = field(default=(), compare=False)  # from reading the files; not stored
