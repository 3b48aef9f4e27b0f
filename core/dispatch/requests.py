"""What people can ask of the engine."""

from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Literal

from dawnline.core.project.definitions import Project
from dawnline.core.project.past_run import PastRun


class Verb(StrEnum):
    RERUN = "rerun"
    KILL = "kill"
    MARK_SUCCESS = "mark-success"
    FREEZE = "freeze"
    UNFREEZE = "unfreeze"
    UNLINK = "unlink"
    PAUSE = "pause"
    RESUME = "resume"


@dataclass(frozen=True, slots=True)
class Seen:
    """An instance as a preview showed it. `attempts` is None if nobody looked at the preview."""

    revision: int
    attempts: int | None


@dataclass(frozen=True, slots=True)
class Operation:
    verb: Verb
    instances: tuple[int, ...] = ()  # their keys
    node: int | None = None  # for pause and resume: its number
    parent: int | None = None  # for unlink: its key
    downstream: bool = False  # for rerun, as are the next two
    through: date | None = None
    leave_out: frozenset[int] = frozenset()
    lenient: bool = False  # pass over named instances that refuse it, as long as one does not
    seen: dict[int, Seen] = field(default_factory=dict)
    fresh_params: bool = False  # for rerun: take the live version's parameter values
    kind: Literal["operation"] = "operation"


@dataclass(frozen=True, slots=True)
class Deploy:
    project: Project
    files: dict[str, tuple[int, ...]]
    replaces: int  # the version that was live when it was previewed
    git_commit: str | None = None
    rollback_to: int | None = None
    git_modified: bool | None = None  # whether the files differ from that commit
    kind: Literal["deploy"] = "deploy"


@dataclass(frozen=True, slots=True)
class Selection:
    """Some nodes, by name; all of them if none is named."""

    nodes: tuple[str, ...] = ()
    downstream: bool = False

    def __str__(self) -> str:
        """To follow the days in a subject."""
        return f" of {', '.join(self.nodes)}{' with downstream' * self.downstream}" if self.nodes else ""


@dataclass(frozen=True, slots=True)
class Run:
    day: date
    selection: Selection = Selection()
    early: bool = False  # start what is not yet due
    kind: Literal["run"] = "run"


@dataclass(frozen=True, slots=True)
class Backfill:
    first: date
    last: date
    selection: Selection = Selection()
    parallel: int = 1
    reverse: bool = False
    fresh_params: bool = False  # take the live version's parameter values
    kind: Literal["backfill"] = "backfill"


@dataclass(frozen=True, slots=True)
class CancelBackfill:
    backfill: int
    kind: Literal["cancel-backfill"] = "cancel-backfill"


@dataclass(frozen=True, slots=True)
class ImportHistory:
    runs: dict[str, list[PastRun]]  # by node name
    kind: Literal["import"] = "import"


@dataclass(frozen=True, slots=True)
class Acknowledge:
    event: int
    seconds: float | None  # None ignores it for good
    kind: Literal["ack"] = "ack"


@dataclass(frozen=True, slots=True)
class ProbeNow:
    instance: int
    kind: Literal["probe"] = "probe"


Ask = ProbeNow | Acknowledge | Operation | Deploy | Run | Backfill | CancelBackfill | ImportHistory


def verb_of(ask: Ask) -> str:
    if isinstance(ask, Operation):
        return ask.verb.value
    if isinstance(ask, CancelBackfill):
        return "cancel"
    return "rollback" if isinstance(ask, Deploy) and ask.rollback_to else ask.kind
