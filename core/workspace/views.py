"""What the front ends are shown. Instants are seconds since the epoch."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import NamedTuple

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.polls import Poll
from dawnline.core.dispatch.states import (
    ACTIVE,
    CLOCK_TOLERANCE_SECONDS,
    PENDING,
    Cause,
    DryRun,
    ShownState,
    State,
    shown_state,
)
from dawnline.core.engine.changed_values import ChangedValue
from dawnline.core.planning.ids import day_of, instance_id
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.project.definitions import Node
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.lease import Health, Role
from dawnline.core.store.requests import Request, RequestState
from dawnline.core.store.snapshot import EngineView
from dawnline.core.workspace.crew import Crew
from dawnline.core.workspace.mirror import Mirror

__all__ = [
    "AttemptView",
    "ChangedValue",
    "Health",
    "InstanceDetail",
    "InstanceView",
    "Link",
    "NodeView",
    "Overview",
    "Request",
    "RequestState",
    "Role",
    "view_of",
]


class InstanceView(NamedTuple):
    key: int  # its identity; keys sort by scheduled time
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
    dry_run: DryRun | None
    cause: Cause
    attempts: int
    started: float | None
    finished: float | None
    exit_code: int | None
    reason: str | None

    @property
    def id(self) -> str:
        return instance_id(self.node, self.scheduled, self.zone)

    @property
    def shown_state(self) -> ShownState:
        return shown_state(self.state, self.dry_run)

    @property
    def imported(self) -> bool:
        """Whether its result comes from another scheduler."""
        return self.cause is Cause.IMPORT

    def ran_early(self, now: float) -> bool:
        """Return whether it has started although it is not due. Only a clock that was ahead does that."""
        has_started = self.attempts > 0 and self.state not in PENDING and not self.imported
        return has_started and min(self.due, self.scheduled) > now + CLOCK_TOLERANCE_SECONDS

    def duration(self, now: float) -> float | None:
        """Of its last attempt, or so far."""
        end = now if self.state in ACTIVE else self.finished
        return (
            None if self.started is None or end is None or not self.attempts else max(0, end - self.started)
        )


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
    )


@dataclass(frozen=True, slots=True)
class AttemptView:
    instance: int
    number: int
    state: State
    cause: Cause
    version: int
    started: float
    finished: float | None
    exit_code: int | None
    reason: str | None
    log: Path | None
    worker: str | None = None  # its host and pid
    mirror: Mirror | None = field(default=None, compare=False)  # set if its files are not on this machine
    values: dict[str, str] | None = field(default=None, compare=False)  # of its parameters, if recorded

    def params_of(self, node: Node) -> dict[str, str] | None:
        """Return the values that it had for the node's parameters, if they were recorded."""
        if self.values is None:
            return None
        return {name: self.values[name] for name in node.params if name in self.values}

    def fetch(self, suffix: str = ".log") -> None:
        """Bring its log, or the file beside that, up to date."""
        if self.mirror and self.log:
            self.mirror.fetch(self.log.with_suffix(suffix), grows=suffix == ".log")


@dataclass(frozen=True, slots=True)
class Link:
    """An edge, seen from one end. `instance` is the other end, or None if that is not stored."""

    key: int
    id: str
    instance: InstanceView | None
    kind: EdgeKind
    origin: str  # where the edge came from
    note: str | None  # why it is not waited for, or is missing


@dataclass(frozen=True, slots=True)
class InstanceDetail:
    instance: InstanceView
    node: Node
    params: dict[str, str]
    parents: list[Link]
    children: list[Link]
    attempts: list[AttemptView]
    poll: Poll | None  # how far a check's last attempt has come
    last_request: Request | None

    def other_params(self, attempt: AttemptView) -> str:
        """Return the attempt's values that differ from the instance's present ones, as text."""
        values = attempt.params_of(self.node) or {}
        return " ".join(f"{name}={value}" for name, value in values.items() if value != self.params[name])


@dataclass(frozen=True, slots=True)
class NodeView:
    number: int
    definition: Node
    paused: bool
    children: tuple[str, ...]  # by same-cycle edges


@dataclass(frozen=True, slots=True)
class Overview:
    project: str
    zone: str
    now: float
    version: int
    engine: EngineView
    stamp: int  # changes whenever an instance, a node or a request has
    baselines: tuple[str, ...]  # those that are enabled
    crew: Crew

    @property
    def today(self) -> date:
        return day_of(self.now, self.zone)
