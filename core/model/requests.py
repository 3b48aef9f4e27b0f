"""Defines the requests that people can send to the engine."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Literal

from dawnline.core.model.definitions import Project
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.pauses import PauseTarget


class OperationType(StrEnum):
    """Names the operations on instances and nodes."""

    RERUN = "rerun"
    KILL = "kill"
    MARK_SUCCESS = "mark-success"
    FREEZE = "freeze"
    UNFREEZE = "unfreeze"
    UNLINK = "unlink"
    PAUSE = "pause"
    RESUME = "resume"


@dataclass(frozen=True, slots=True)
class PreviewedState:
    """Records an instance as a preview showed it. `attempts` is None if nobody looked at the preview."""

    revision: int
    attempts: int | None


@dataclass(frozen=True, slots=True)
class Operation:
    """Asks for an operation on some instances, or on one node."""

    verb: OperationType
    instances: tuple[int, ...] = ()  # their keys
    node: int | None = None  # for pause and resume: its number
    parent: int | None = None  # for unlink: its key
    downstream: bool = False  # for rerun: also rerun the descendants
    through: date | None = None  # for rerun: follow previous-cycle edges up to this day
    leave_out: frozenset[int] = frozenset()  # the keys of descendants, or of matches, that stay as they are
    lenient: bool = False  # go on without the instances for which it is refused, if any others remain
    seen: dict[int, PreviewedState] = field(default_factory=dict)  # what the preview showed, by key
    fresh_params: bool = False  # for rerun: take the live version's parameter values
    restart: bool = False  # for rerun: the instances are running, and must be killed first
    all_items: bool = False  # for rerun: a loop that did not succeed also repeats the items that did
    leave_out_changed: bool = False  # go on without the instances that differ from `seen`, if any remain
    full_refresh: bool = False  # for rerun: the tasks that can do so rebuild their tables from nothing
    kind: Literal["operation"] = "operation"


@dataclass(frozen=True, slots=True)
class Deploy:
    """Asks to make a project the live version."""

    project: Project
    files: dict[str, tuple[int, ...]]  # the time, size and checksum of each file; see config/fingerprint.py
    replaces: int  # the version that was live when it was previewed
    git_commit: str | None = None
    rollback_to: int | None = None  # for a rollback: the version that it restores
    git_modified: bool | None = None  # whether the files differ from that commit
    renamed_environment: str | None = None  # the earlier name of the environment, if the state may have it
    kind: Literal["deploy"] = "deploy"


@dataclass(frozen=True, slots=True)
class Selection:
    """Selects nodes by name. If no node is named, all are selected."""

    nodes: tuple[str, ...] = ()
    downstream: bool = False

    def __str__(self) -> str:
        """Return the text that follows the days in a request's subject."""
        if not self.nodes:
            return ""
        text = f" of {', '.join(self.nodes)}"
        return f"{text} with downstream" if self.downstream else text


@dataclass(frozen=True, slots=True)
class Run:
    """Asks to run the instances of one day that have not run yet."""

    day: date
    selection: Selection = Selection()
    early: bool = False  # also start the instances that are not due yet
    kind: Literal["run"] = "run"


@dataclass(frozen=True, slots=True)
class Trigger:
    """Asks for a new run of a node. The request's number becomes the run's number."""

    node: str
    params: dict[str, str] = field(default_factory=dict)  # text from outside, which is never expanded
    downstream: bool = False
    key: str | None = None  # A second trigger of the node with the same key starts nothing.
    is_awaited: bool = False  # Its sender waits, so the engine of another `run` starts it too.
    max_open_runs: int | None = None  # It is refused if the node already has this many open runs.
    full_refresh: bool = False  # The tasks that can do so rebuild their tables from nothing.
    kind: Literal["trigger"] = "trigger"

    def subject(self, node: str) -> str:
        """Return the text for the audit trail. `node` is the name as the project spells it."""
        text = f"{node} with downstream" if self.downstream else node
        if self.full_refresh:
            text += ", as a full refresh"
        return text if self.key is None else f"{text}, key {self.key!r}"


@dataclass(frozen=True, slots=True)
class Backfill:
    """Asks to run a range of days."""

    first: date
    last: date
    selection: Selection = Selection()
    parallel: int = 1  # how many days run at once
    reverse: bool = False  # start with the last day
    fresh_params: bool = False  # take the live version's parameter values
    keep_going: bool = False  # a failed day does not stop the others
    slots: int | None = None  # how many slots its tasks may use together
    kind: Literal["backfill"] = "backfill"


@dataclass(frozen=True, slots=True)
class ResumeBackfill:
    """Asks to repeat what has not succeeded in a backfill. An option that is not set stays as it was."""

    backfill: int
    parallel: int | None = None
    fresh_params: bool = False
    keep_going: bool = False
    slots: int | None = None
    kind: Literal["resume-backfill"] = "resume-backfill"


@dataclass(frozen=True, slots=True)
class CancelBackfill:
    """Asks to cancel a backfill."""

    backfill: int
    kind: Literal["cancel-backfill"] = "cancel-backfill"


@dataclass(frozen=True, slots=True)
class ImportHistory:
    """Asks to record runs that took place under another scheduler."""

    runs: dict[str, list[PastRun]]  # by node name
    kind: Literal["import"] = "import"


@dataclass(frozen=True, slots=True)
class Acknowledge:
    """Asks to mute an event."""

    event: int
    seconds: float | None  # None mutes it permanently
    kind: Literal["ack"] = "ack"


@dataclass(frozen=True, slots=True)
class ProbeNow:
    """Asks to probe a polling check at once."""

    instance: int
    kind: Literal["probe"] = "probe"


@dataclass(frozen=True, slots=True)
class BeginPause:
    """Asks to pause a connection, a pool, a workflow, a node or everything. It replaces an earlier pause."""

    target: PauseTarget
    until: float | None = None
    kind: Literal["pause"] = "pause"


@dataclass(frozen=True, slots=True)
class EndPause:
    """Asks to end the pause that a `BeginPause` began."""

    target: PauseTarget
    kind: Literal["resume"] = "resume"


@dataclass(frozen=True, slots=True)
class StoreMissed:
    """Asks to store instances that were missed during downtime now, because a person wants to see them."""

    nodes: tuple[int, ...]  # their numbers
    days: tuple[date, ...]
    kind: Literal["store"] = "store"


RequestBody = (
    BeginPause
    | EndPause
    | ProbeNow
    | Acknowledge
    | Operation
    | Deploy
    | Run
    | Trigger
    | Backfill
    | ResumeBackfill
    | CancelBackfill
    | ImportHistory
    | StoreMissed
)


def verb_of(body: RequestBody) -> str:
    """Return the word for the request in the audit trail, such as "rerun" or "rollback"."""
    if isinstance(body, Operation):
        return body.verb.value
    if isinstance(body, CancelBackfill):
        return "cancel"
    if isinstance(body, ResumeBackfill):
        return "backfill"
    return "rollback" if isinstance(body, Deploy) and body.rollback_to else body.kind
