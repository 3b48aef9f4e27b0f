"""Defines the data that the commands and the console show. Times are seconds since the epoch."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.changed_values import ChangedValue
from dawnline.core.model.definitions import Node
from dawnline.core.model.ids import instance_id, item_id, triggered_id
from dawnline.core.model.instance import FULL_REFRESH, Instance, is_warning
from dawnline.core.model.instance_keys import run_of
from dawnline.core.model.pauses import Pause
from dawnline.core.model.polls import Poll
from dawnline.core.model.states import (
    ACTIVE,
    CLOCK_TOLERANCE_SECONDS,
    PENDING,
    SKIP_REASONS,
    AttemptCause,
    ShownState,
    SkipReason,
    State,
    shown_state,
)
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Health, Role
from dawnline.core.store.requests import Request, RequestState
from dawnline.core.store.snapshot import EngineStatus
from dawnline.core.tasks.hosted.outages import HostOutage
from dawnline.core.workspace.log_mirror import LogMirror
from dawnline.core.workspace.workers import WorkersView

__all__ = [
    "AttemptView",
    "ChangedValue",
    "EdgeView",
    "Health",
    "InstanceDetail",
    "InstanceView",
    "NodeView",
    "Overview",
    "Request",
    "RequestState",
    "Role",
    "view_of",
]


class InstanceView(NamedTuple):
    """Shows one instance, with its node's name, workflow, kind and owner."""

    key: int  # identifies the instance; the keys of scheduled ones sort by time
    node: str
    workflow: str
    kind: str
    owner: str | None
    zone: str
    scheduled: int
    day: date
    due: float
    state: State
    frozen: bool
    dry_run: SkipReason | None
    cause: AttemptCause
    attempts: int
    started: float | None
    finished: float | None
    exit_code: int | None
    reason: str | None
    items: int | None = None  # for a loop: how many items its last attempt has
    loop: int | None = None  # for an item: the key of its loop
    item: str | None = None  # for an item: its value
    wants_full_refresh: bool = False  # It has not finished, and a person has asked for a full refresh.

    @property
    def run(self) -> int | None:
        """The number of the triggered run that it belongs to."""
        return run_of(self.loop or self.key)

    @property
    def id(self) -> str:
        run = self.run
        whole = (
            instance_id(self.node, self.scheduled, self.zone) if run is None else triggered_id(self.node, run)
        )
        return whole if self.item is None else item_id(whole, self.item)

    @property
    def time_order(self) -> tuple[int, int]:
        """Sorts instances by time. The key alone would put triggered ones last."""
        return self.scheduled, self.key

    @property
    def skip_reason(self) -> str | None:
        """Why it was skipped, or will be. For a condition, this says which one did not hold."""
        if self.dry_run is SkipReason.CONDITION and self.reason:
            return self.reason
        return SKIP_REASONS[self.dry_run] if self.dry_run else None

    @property
    def shown_state(self) -> ShownState:
        return shown_state(self.state, self.dry_run)

    @property
    def has_warning(self) -> bool:
        return is_warning(self.state, self.reason)

    @property
    def imported(self) -> bool:
        """Return whether its result comes from another scheduler."""
        return self.cause is AttemptCause.IMPORT

    def ran_early(self, now: float) -> bool:
        """Return whether it has started although it is not due. This happens if the clock was ahead."""
        has_started = self.attempts > 0 and self.state not in PENDING and not self.imported
        return has_started and min(self.due, self.scheduled) > now + CLOCK_TOLERANCE_SECONDS

    def duration(self, now: float) -> float | None:
        """Return how long its last attempt took, or has taken so far."""
        end = now if self.state in ACTIVE else self.finished
        if self.started is None or end is None or not self.attempts:
            return None
        return max(0, end - self.started)


def view_of(instance: Instance, catalog: Catalog) -> InstanceView:
    entry = catalog.entries[instance.node_number]
    return InstanceView(
        instance.key,
        entry.name,
        entry.workflow,
        entry.kind,
        entry.owner,
        entry.timezone,
        instance.scheduled,
        instance.day,
        instance.due,
        instance.state,
        instance.hold is not None,
        instance.dry_run,
        instance.cause,
        instance.attempts,
        instance.started,
        instance.finished,
        instance.exit_code,
        instance.reason,
        instance.items,
        instance.loop,
        instance.item,
        instance.wants_full_refresh,
    )


@dataclass(frozen=True, slots=True)
class AttemptView:
    """Shows one attempt, and where its log is."""

    instance: int
    number: int
    state: State
    cause: AttemptCause
    version: int
    started: float
    finished: float | None
    exit_code: int | None
    reason: str | None
    log: Path | None
    worker: str | None = None  # the host and pid of the worker that ran it
    # `mirror` is set if the attempt's files are not on this machine.
    mirror: LogMirror | None = field(default=None, compare=False)
    # `values` holds the values of the parameters, if they were recorded.
    values: dict[str, str] | None = field(default=None, compare=False)

    @property
    def has_warning(self) -> bool:
        return is_warning(self.state, self.reason)

    @property
    def shown_state(self) -> ShownState:
        return self.state

    @property
    def is_full_refresh(self) -> bool:
        return FULL_REFRESH in (self.values or {})

    def params_of(self, node: Node) -> dict[str, str] | None:
        """Return the values that this attempt had for the node's parameters, if they were recorded."""
        if self.values is None:
            return None
        return {name: self.values[name] for name in node.params if name in self.values}

    def fetch(self, suffix: str = ".log") -> None:
        """Update the local copy of its log, or of another file of this attempt."""
        if self.mirror and self.log:
            self.mirror.fetch(self.log.with_suffix(suffix), grows=suffix == ".log")


@dataclass(frozen=True, slots=True)
class EdgeView:
    """Shows an edge from one end. `instance` is the other end, or None if that is not stored."""

    key: int
    id: str
    instance: InstanceView | None
    kind: EdgeKind
    origin: str  # why the edge exists, such as "previous cycle"
    note: str | None  # says why the parent is not waited for, or that it is missing


@dataclass(frozen=True, slots=True)
class InstanceDetail:
    """Shows everything about one instance."""

    instance: InstanceView
    node: Node
    params: dict[str, str]
    parents: list[EdgeView]
    children: list[EdgeView]
    attempts: list[AttemptView]
    poll: Poll | None  # how far a check's last attempt has come
    last_request: Request | None
    results: dict[str, list[str]] = field(default_factory=dict)
    outage: HostOutage | None = None  # set while the host on which it runs cannot be reached

    @property
    def is_full_refresh(self) -> bool:
        """Whether the attempt that it waits for is a full refresh, or else whether its last one was."""
        if self.instance.state in PENDING or self.instance.dry_run or not self.attempts:
            return self.instance.wants_full_refresh
        return self.attempts[-1].is_full_refresh

    def other_params(self, attempt: AttemptView) -> str:
        """Return the attempt's values that differ from the instance's present ones, as text."""
        values = attempt.params_of(self.node) or {}
        return " ".join(f"{name}={value}" for name, value in values.items() if value != self.params[name])


@dataclass(frozen=True, slots=True)
class NodeView:
    """Shows one live node."""

    number: int
    definition: Node
    paused: bool
    children: tuple[str, ...]  # the nodes that wait for this one in the same cycle


@dataclass(frozen=True, slots=True)
class Overview:
    """Shows the state of the project and its engine."""

    project: str
    zone: str
    now: float
    version: int
    engine: EngineStatus
    change_number: int  # It rises whenever an instance, a node or a request changes
    baselines: tuple[str, ...]  # the names of the enabled baselines
    workers_view: WorkersView
    environment: str | None = None  # None in a project without `environments`
    protected: bool = False
    pauses: tuple[Pause, ...] = ()  # the pauses and the maintenance windows that are in force

    @property
    def today(self) -> date:
        return day_of(self.now, self.zone)
