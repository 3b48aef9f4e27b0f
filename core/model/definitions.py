"""Defines what a project's files mean, once defaults are applied and references are resolved.

A deploy stores these as JSON, so they are a stored format: a new field needs a default, and
nothing is renamed without a migration. They hold no secret: `${env:NAME}` stays as written.
Durations are seconds. Node names are spelt as declared wherever they appear.
"""

import math
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Annotated

from dawnline.core.common.errors import Mistake
from dawnline.core.common.folder_copy import FolderCopy
from dawnline.core.model.task import VIRTUAL, PolledTask, Task
from dawnline.core.model.task_json import NotStored, StoredByKind

SQL_READS = "SQL reads"  # how the origin of an inferred edge begins
READS_RESULT = "reads its result"  # This begins the origin of an edge that comes from a `${result:...}`.
DEFAULT_MAX_LOG = 1_000_000_000
_LONGEST_RETRY_DELAY = 3660 * 86400  # This is also the longest duration that a file can give.


class RerunRule(StrEnum):
    """Says when an instance may run again."""

    ALWAYS = "always"
    AFTER_FAILURE = "after_failure"
    NEVER = "never"


class RetryReason(StrEnum):
    """Names the endings of an attempt that can lead to a retry."""

    FAILURE = "failure"
    TIMEOUT = "timeout"


class Catchup(StrEnum):
    """Says which of the instances that were missed during downtime really run."""

    ALL = "all"
    LATEST = "latest"
    NONE = "none"


class Match(StrEnum):
    """Says which of a parent's instances a child instance waits for."""

    AUTO = "auto"  # follows from the two schedules
    ALL = "all"
    NEAREST = "nearest"
    RANGE = "range"


class RunIf(StrEnum):
    """Says what must have happened to an instance's parents for it to run."""

    ALL_SUCCEEDED = "all_succeeded"
    ALL_RAN = "all_ran"
    NONE_FAILED = "none_failed"
    ALL_DONE = "all_done"
    ANY_FAILED = "any_failed"

    @property
    def is_cleanup(self) -> bool:
        """Whether the instance can run after a failure above it."""
        return self in _CLEANUP_RULES


_CLEANUP_RULES = frozenset({RunIf.ALL_DONE, RunIf.ANY_FAILED})


@dataclass(frozen=True, slots=True)
class WhenCondition:
    """Holds a node's `when`. It holds if the value is one of the texts, or with `negated`, if it is none."""

    value: str  # an expression
    texts: tuple[str, ...]
    negated: bool = False

    @property
    def requirement(self) -> str:
        """Return a text such as "is 'full' or 'fast'"."""
        return f"{'is not' if self.negated else 'is'} {' or '.join(map(repr, self.texts))}"


@dataclass(frozen=True, slots=True)
class Schedule:
    """Says at which times a node has instances."""

    text: str  # the friendly form, such as "daily 02:00"
    cron: str | None  # five fields, or six or seven with seconds first; None for a manual node

    @property
    def manual(self) -> bool:
        return self.cron is None


@dataclass(frozen=True, slots=True)
class Calendar:
    """Lists the days on which a node really runs. On other days, its instances are skipped."""

    name: str
    weekdays: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # Monday is 0
    excepted: tuple[date, ...] = ()  # days on which it never runs
    also: tuple[date, ...] = ()  # extra days on which it runs, whatever their weekday


@dataclass(frozen=True, slots=True)
class Dependency:
    """Joins a node to one parent in the same cycle."""

    node: str
    origin: str  # where the edge came from, for people: "after", "after shop.a", "SQL reads shop.b"
    match: Match = Match.AUTO
    offsets: tuple[int, int] | None = None  # for RANGE: seconds from the child's time, both ends included


@dataclass(frozen=True, slots=True)
class Lock:
    """Names a database file that a task needs. A writer needs it alone, but readers can share it."""

    file: str
    exclusive: bool = True


@dataclass(frozen=True, slots=True)
class Node:
    """Defines a named piece of work, with its schedule and its parents."""

    name: str
    workflow: str
    schedule: Schedule
    task: Annotated[Task | None, StoredByKind()] = None  # None for a virtual node
    timezone: str = "UTC"
    calendar: Calendar | None = None
    valid_from: date | None = None
    valid_until: date | None = None
    catchup: Catchup = Catchup.ALL
    paused: bool = False
    after: tuple[Dependency, ...] = ()
    previous: tuple[str, ...] = ()  # previous-cycle parents; `self` and `children` become node names
    outputs: tuple[str, ...] = ()  # those declared, then the tables that its SQL writes
    inputs: tuple[str, ...] = ()  # outputs of other nodes that its SQL reads or its `after` names
    external: tuple[str, ...] = ()  # tables that its SQL reads and no node outputs
    params: dict[str, str] = field(default_factory=dict)  # expressions, in the order declared
    env: dict[str, str] = field(default_factory=dict)
    rerun: RerunRule = RerunRule.ALWAYS
    retries: int = 0
    retry_delay: float = 0  # before the first retry; see `delay_before_retry`
    retry_on: tuple[RetryReason, ...] = (RetryReason.FAILURE,)
    retry_backoff: float = 1
    max_retry_delay: float | None = None
    strict_shell: bool = False  # whether its shell task runs with `-e -o pipefail`
    timeout: float | None = None
    pool: str = "default"
    priority: int = 1
    max_parallel: int | None = None
    locks: tuple[Lock, ...] = ()
    uses: tuple[str, ...] = ()  # the connections that its `uses` names; see `Settings.records_uses`
    runs_on: str | None = None  # the connection on which its task runs, if not on this machine
    expected: float | None = None  # the duration that the user expects
    owner: str | None = None
    description: str | None = None
    notify: tuple[str, ...] = ()  # the channels that are told of its events
    max_log: int = DEFAULT_MAX_LOG  # the most bytes that one attempt's log keeps
    renamed_from: str | None = None  # the node whose state and history it takes over
    when: WhenCondition | None = None
    run_if: RunIf = RunIf.ALL_SUCCEEDED
    for_each: tuple[str, ...] | None = None  # expressions; one that is only a result gives all its values
    reads_results: bool = False  # whether any of its expressions refers to a result
    webhook_token: str | None = None  # a reference, never the secret itself
    place: str = field(default="", compare=False)  # "workflows/sales.yaml:12"

    @property
    def kind(self) -> str:
        return self.task.kind if self.task else VIRTUAL

    @property
    def connections(self) -> tuple[str, ...]:
        """Return the names of the connections that its task uses, or runs on."""
        used = self.task.connections if self.task else ()
        return (*used, self.runs_on) if self.runs_on else used

    @property
    def takes_slot(self) -> bool:
        """Return whether an attempt runs as a process, and so takes a slot in a pool."""
        return self.task is not None and not isinstance(self.task, PolledTask)

    @property
    def polling(self) -> PolledTask | None:
        """Return the task if the engine polls it. It says how often to probe, and when to give up."""
        return self.task if isinstance(self.task, PolledTask) else None

    @property
    def expressions_outside_params(self) -> list[str]:
        """Return the expressions in `env`, `for_each` and `when`. Each may use a param or a result."""
        texts = [*self.env.values(), *(self.for_each or ())]
        if self.when:
            texts.append(self.when.value)
        return texts

    def delay_before_retry(self, retries_used: int) -> float:
        """Return how long the next retry waits, after this many earlier retries."""
        longest = self.max_retry_delay or _LONGEST_RETRY_DELAY
        try:
            return min(longest, self.retry_delay * math.pow(self.retry_backoff, retries_used))
        except OverflowError:
            return longest if self.retry_delay else 0


@dataclass(frozen=True, slots=True)
class Connection:
    """Holds the settings for one outside system, as text and with references in place of secrets."""

    name: str
    type: str
    settings: dict[str, str]


@dataclass(frozen=True, slots=True)
class MaintenanceWindow:
    """Says when a connection is paused every week. Times are seconds after the first day's midnight."""

    text: str  # as it is written, such as "sun 02:00-04:00"
    weekdays: tuple[int, ...]  # the days on which it begins; Monday is 0
    start: int
    end: int  # It is on a later day if the window crosses midnight.


@dataclass(frozen=True, slots=True)
class Baseline:
    """Sets a deadline for some nodes. Times are seconds after the day's midnight."""

    name: str
    nodes: tuple[str, ...]
    committed: int | None = None  # None if it is hourly
    hourly: dict[int, int] = field(default_factory=dict)  # the committed time of each hour's cycle
    margin: float = 900
    priority: int = 1
    notify: tuple[str, ...] = ()
    enabled: bool = True
    # A task is slow when it exceeds its usual duration by this share (0.5 is 50%) and by this many seconds.
    slow_by: float = 0.5
    slow_at_least: float = 300
    alert_above: float | None = None  # the chance of being late above which the status is `alert`


@dataclass(frozen=True, slots=True)
class Channel:
    """Says where alert messages are sent."""

    name: str
    url: str  # a reference, never the secret itself
    quiet_hours: tuple[int, int] | None = None  # from and until, in seconds after midnight


@dataclass(frozen=True, slots=True)
class EscalationRule:
    """Says who is told when nobody acknowledges or fixes an event in time."""

    after: float
    to: tuple[str, ...]  # channels


@dataclass(frozen=True, slots=True)
class Owner:
    """Says who is told about the events of the nodes that have this `owner`."""

    name: str
    notify: tuple[str, ...] = ()
    escalate: EscalationRule | None = None


@dataclass(frozen=True, slots=True)
class AlertRules:
    """Says how often an alert message is repeated."""

    repeat_every: float = 1800
    repeats: int = 3  # after the first message


@dataclass(frozen=True, slots=True)
class Retention:
    """Says how long finished work is kept. None keeps it permanently."""

    instances: float | None = None
    logs: float | None = None
    reports: float | None = None


@dataclass(frozen=True, slots=True)
class Settings:
    """Holds what dawnline.yaml says."""

    project: str
    timezone: str = "UTC"
    state_group: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    pools: dict[str, int] = field(default_factory=lambda: {"default": 8})
    connections: dict[str, Connection] = field(default_factory=dict)
    baselines: dict[str, Baseline] = field(default_factory=dict)
    channels: dict[str, Channel] = field(default_factory=dict)
    alerts: AlertRules = AlertRules()
    broker: str | None = None  # the URL of Celery's broker; without one, tasks run on the engine's machine
    heartbeat: str | None = None  # the URL to call
    heartbeat_every: float = 60
    retention: Retention = Retention()
    max_log: int = DEFAULT_MAX_LOG  # for nodes that have no limit of their own
    strict_shell: bool = False  # for nodes that do not say
    executor: str = "local"  # the type of the executor
    owners: dict[str, Owner] = field(default_factory=dict)
    environment: str | None = None  # the entry of `environments` that was laid over the settings
    protected: bool = False  # whether that entry says `protected: true`
    maintenance: dict[str, tuple[MaintenanceWindow, ...]] = field(default_factory=dict)  # by connection
    # The digest of each folder that the deploy has fixed, by the folder's path in the project.
    folders: dict[str, str] = field(default_factory=dict)
    # This is False in a version that an earlier release deployed, whose nodes all have an empty `uses`.
    records_uses: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if self.broker and self.executor == "local":  # Earlier releases stored only Celery's broker.
            object.__setattr__(self, "executor", "celery")


@dataclass(frozen=True, slots=True)
class Project:
    """Holds all the definitions of one version."""

    settings: Settings
    nodes: dict[str, Node]  # by name, in the order of the files
    warnings: tuple[str, ...] = field(default=(), compare=False)  # from reading the files; not stored
    # The external tables that `external_tables` does not list, and that no warning names. Not stored.
    unlisted_tables: tuple[Mistake, ...] = field(default=(), compare=False)
    # The files of `settings.folders`, if the project was read from its files. They are stored apart.
    folder_copies: Annotated[dict[str, FolderCopy], NotStored()] = field(default_factory=dict, compare=False)
