"""What each operation does to one instance, and where it makes no sense."""

from enum import StrEnum

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.requests import Verb
from dawnline.core.dispatch.states import ACTIVE, FINISHED, PENDING, Cause, DryRun, Hold, State, Stop
from dawnline.core.project.definitions import RerunRule


class Action(StrEnum):
    """Each value completes "this instance will ..." in a preview."""

    RERUN = "run again"
    KILL_AND_RERUN = "be killed, then run again"
    WAIT = "run when its turn comes"
    REFRESH = "run with the live values when its turn comes"
    KILL = "be killed, with all its processes"
    CANCEL = "be killed before it starts"
    MARK_SUCCESS = "count as succeeded"
    KILL_AND_MARK_SUCCESS = "be killed, then count as succeeded"
    FREEZE = "be frozen"
    PAUSE = "be frozen until resumed"
    THAW = "be unfrozen"
    UNLINK = "stop waiting for that parent"


class Objection(str):
    """Why an operation makes no sense for an instance. It completes "this instance ..."."""

    __slots__ = ()


def action_for(verb: Verb, instance: Instance, rule: RerunRule | None) -> Action | Objection:
    """For an instance that the operation names. `rule` is None if its node has been removed."""
    state = instance.state
    match verb:
        case Verb.RERUN if state in PENDING:
            return Objection(f"is {state}: only a finished instance can be rerun")
        case Verb.RERUN if state is State.RUNNING:
            return Objection("is running: kill it first, or let it finish")
        case Verb.RERUN if instance.stop is Stop.RERUN:
            return Objection("will already run again once it is killed")
        case Verb.RERUN if instance.dry_run is DryRun.CALENDAR and state is State.SUCCEEDED:
            return Objection("was skipped: its schedule or calendar leaves this day out")
        case Verb.RERUN if instance.dry_run and state is State.SUCCEEDED:
            return Objection(f"was skipped ({instance.dry_run}): `run` or `backfill` really runs it")
        case Verb.RERUN:
            return rerun_action(instance, rule)
        case Verb.KILL if state in FINISHED:
            return Objection(f"has already ended ({state})")
        case Verb.KILL if instance.stop is Stop.KILL:
            return Objection("is already being killed")
        case Verb.KILL:
            return Action.KILL if state in ACTIVE else Action.CANCEL
        case _ if state is State.SUCCEEDED and verb in (Verb.MARK_SUCCESS, Verb.FREEZE):
            return Objection("has already succeeded")
        case Verb.MARK_SUCCESS:
            return Action.KILL_AND_MARK_SUCCESS if state in ACTIVE else Action.MARK_SUCCESS
        case Verb.FREEZE if state in ACTIVE:
            return Objection(f"is {state}: kill it first, or freeze its children")
        case Verb.FREEZE:
            return Objection("is already frozen") if instance.hold is Hold.FREEZE else Action.FREEZE
        case Verb.UNFREEZE | Verb.RESUME:
            return Action.THAW if instance.hold else Objection("is not frozen")
        case Verb.PAUSE:
            return Action.PAUSE
        case _:
            return Action.UNLINK


def rerun_action(instance: Instance, rule: RerunRule | None) -> Action | Objection:
    """For any instance that is to run again: named, downstream of one, or in a backfill."""
    if instance.state in PENDING:
        return Action.WAIT
    if rule is None:
        return Objection("belongs to a node that has been removed")
    if instance.has_run and rule is RerunRule.NEVER:
        return Objection("may not run twice (rerun: never)")
    if instance.has_run and rule is RerunRule.AFTER_FAILURE:
        if instance.state is State.SUCCEEDED:
            return Objection("has succeeded, and may run again only after a failure (rerun: after_failure)")
        if instance.state is State.RUNNING:
            return Objection("is running, and may run again only after a failure (rerun: after_failure)")
    return Action.KILL_AND_RERUN if instance.state in ACTIVE else Action.RERUN


def perform(action: Action, instance: Instance, now: float, user: str, *, paused: bool) -> None:
    match action:
        case Action.RERUN | Action.KILL_AND_RERUN:
            if action is Action.RERUN:
                instance.reopen(Cause.RERUN)
            else:
                instance.halt(Stop.RERUN, f"killed by {user} for a rerun")
            instance.backfill = None
            instance.due = min(instance.due, max(now, instance.scheduled))  # no retry delay is left over
            if paused and not instance.hold:
                instance.hold = Hold.PAUSE
        case Action.KILL:
            instance.halt(Stop.KILL, f"killed by {user}")
        case Action.CANCEL:
            moment = "its retry" if instance.cause is Cause.RETRY else "it started"
            instance.started = None
            instance.close(State.KILLED, now, f"killed by {user} before {moment}")
        case Action.MARK_SUCCESS:
            instance.hold = None
            instance.close(State.SUCCEEDED, now, f"marked as succeeded by {user}")
        case Action.KILL_AND_MARK_SUCCESS:
            instance.halt(Stop.MARK_SUCCESS, f"marked as succeeded by {user}")
        case Action.FREEZE:
            instance.hold = Hold.FREEZE
        case Action.PAUSE:
            instance.hold = Hold.PAUSE
        case Action.THAW:
            instance.hold = None
        case Action.WAIT | Action.REFRESH | Action.UNLINK:
            pass
    instance.revision += 1
