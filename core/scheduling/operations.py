"""Defines what each operation does to one instance, and when it is refused."""

from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import (
    ACTIVE,
    FINISHED,
    MARKED_AS_SUCCEEDED,
    PENDING,
    AttemptCause,
    FreezeReason,
    SkipReason,
    State,
    StopReason,
)


class InstanceAction(StrEnum):
    """Names what happens to an instance. Each value completes "this instance will ..." in a preview."""

    RERUN = "run again"
    KILL_AND_RERUN = "be killed, then run again"
    WAIT = "run when its turn comes"
    REFRESH = "run with the live values when its turn comes"
    ADD_FULL_REFRESH = "run when its turn comes, as a full refresh"
    DROP_FULL_REFRESH = "run when its turn comes, but no longer as a full refresh"
    KILL = "be killed, with all its processes"
    CANCEL = "be killed before it starts"
    MARK_SUCCESS = "count as succeeded"
    KILL_AND_MARK_SUCCESS = "be killed, then count as succeeded"
    FREEZE = "be frozen"
    PAUSE = "be frozen until resumed"
    UNFREEZE = "be unfrozen"
    UNLINK = "stop waiting for that parent"


RERUN_ACTIONS = (InstanceAction.RERUN, InstanceAction.KILL_AND_RERUN)
# These are what a rerun does to an instance that already waits to run.
WAITING_ACTIONS = (
    InstanceAction.WAIT,
    InstanceAction.REFRESH,
    InstanceAction.ADD_FULL_REFRESH,
    InstanceAction.DROP_FULL_REFRESH,
)


class Refusal(str):
    """Says why an operation is refused for an instance. The text completes "this instance ..."."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class OperationEffect:
    """Says what an operation does to one instance, or why it does nothing."""

    instance: Instance
    action: InstanceAction | Refusal
    named: bool  # whether the person named this instance, and not only its ancestor or node
    items_to_repeat: str | None = None  # for a loop that runs again: as in `Instance`
    full_refresh: bool | None = None  # whether it will run as a full refresh; None leaves that as it is


def action_for(verb: OperationType, instance: Instance, rule: RerunRule | None) -> InstanceAction | Refusal:
    """Return the action for an instance that the operation names. `rule` is None if its node was removed."""
    state = instance.state
    match verb:
        case OperationType.RERUN if state in PENDING:
            return Refusal(f"is {state}: only a finished instance can be rerun")
        case OperationType.RERUN if state is State.RUNNING:
            return Refusal("is running: kill it first, or let it finish")
        case OperationType.RERUN if instance.stop is StopReason.RERUN:
            return Refusal("will already run again once it is killed")
        case OperationType.RERUN if instance.dry_run is SkipReason.CALENDAR and state is State.SUCCEEDED:
            return Refusal("was skipped: its schedule or calendar leaves this day out")
        case OperationType.RERUN if instance.dry_run is SkipReason.CONDITION:
            return rerun_action(instance, rule)
        case OperationType.RERUN if instance.dry_run and state is State.SUCCEEDED:
            return Refusal(f"was skipped ({instance.dry_run}): `run` or `backfill` really runs it")
        case OperationType.RERUN:
            return rerun_action(instance, rule)
        case OperationType.KILL if state in FINISHED:
            return Refusal(f"has already ended ({state})")
        case OperationType.KILL if instance.stop is StopReason.KILL:
            return Refusal("is already being killed")
        case OperationType.KILL:
            return InstanceAction.KILL if state in ACTIVE else InstanceAction.CANCEL
        case _ if state is State.SUCCEEDED and verb in (OperationType.MARK_SUCCESS, OperationType.FREEZE):
            return Refusal("has already succeeded")
        case OperationType.MARK_SUCCESS:
            return InstanceAction.KILL_AND_MARK_SUCCESS if state in ACTIVE else InstanceAction.MARK_SUCCESS
        case OperationType.FREEZE if state in ACTIVE:
            return Refusal(f"is {state}: kill it first, or freeze its children")
        case OperationType.FREEZE if instance.hold is FreezeReason.FREEZE:
            return Refusal("is already frozen")
        case OperationType.FREEZE:
            return InstanceAction.FREEZE
        case OperationType.UNFREEZE | OperationType.RESUME:
            return InstanceAction.UNFREEZE if instance.hold else Refusal("is not frozen")
        case OperationType.PAUSE:
            return InstanceAction.PAUSE
        case _:
            return InstanceAction.UNLINK


def rerun_action(instance: Instance, rule: RerunRule | None) -> InstanceAction | Refusal:
    """Return the action for an instance that is rerun, is downstream of a rerun, or is in a backfill."""
    if instance.state in PENDING:
        return InstanceAction.WAIT
    if rule is None:
        return Refusal("belongs to a node that has been removed")
    if instance.has_begun_work and rule is RerunRule.NEVER:
        return Refusal("may not run twice (rerun: never)")
    if instance.has_run and rule is RerunRule.AFTER_FAILURE:
        if instance.state is State.SUCCEEDED and not instance.dry_run:
            return Refusal("has succeeded, and may run again only after a failure (rerun: after_failure)")
        if instance.state is State.RUNNING:
            return Refusal("is running, and may run again only after a failure (rerun: after_failure)")
    return InstanceAction.KILL_AND_RERUN if instance.state in ACTIVE else InstanceAction.RERUN


def restart_action(instance: Instance, rule: RerunRule | None) -> InstanceAction | Refusal:
    """Return the action that kills a running instance and runs it again, as one operation."""
    if instance.state is not State.RUNNING:
        return Refusal(f"is not running ({instance.state}), so it cannot be restarted")
    return rerun_action(instance, rule)


def perform(action: InstanceAction, instance: Instance, now: float, user: str, *, paused: bool) -> None:
    """Apply the action to the instance. `paused` says whether its node is paused."""
    match action:
        case InstanceAction.RERUN | InstanceAction.KILL_AND_RERUN:
            if action is InstanceAction.RERUN:
                instance.reopen(AttemptCause.RERUN)
            else:
                instance.request_stop(StopReason.RERUN, f"killed by {user} for a rerun")
            instance.backfill = None
            instance.set_full_refresh(False)  # It is an ordinary run, unless the caller asks for more.
            instance.items_to_repeat = None  # A loop repeats all its items, unless the caller chooses some.
            instance.due = min(instance.due, max(now, instance.scheduled))  # no retry delay is left over
            if paused and not instance.hold:
                instance.hold = FreezeReason.PAUSE
        case InstanceAction.KILL:
            instance.request_stop(StopReason.KILL, f"killed by {user}")
        case InstanceAction.CANCEL:
            moment = "its retry" if instance.cause is AttemptCause.RETRY else "it started"
            instance.started = None
            instance.close(State.KILLED, now, f"killed by {user} before {moment}")
        case InstanceAction.MARK_SUCCESS:
            instance.hold = None
            instance.close(State.SUCCEEDED, now, f"{MARKED_AS_SUCCEEDED} by {user}")
        case InstanceAction.KILL_AND_MARK_SUCCESS:
            instance.request_stop(StopReason.MARK_SUCCESS, f"{MARKED_AS_SUCCEEDED} by {user}")
        case InstanceAction.FREEZE:
            instance.hold = FreezeReason.FREEZE
        case InstanceAction.PAUSE:
            instance.hold = FreezeReason.PAUSE
        case InstanceAction.UNFREEZE:
            instance.hold = None
    instance.revision += 1
