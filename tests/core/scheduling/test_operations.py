import pytest

from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import AttemptCause, FreezeReason, SkipReason, State, StopReason
from dawnline.core.scheduling.operations import InstanceAction, Refusal, action_for, perform, rerun_action
from tests.core.scheduling.samples import instance

CASES = {
    **{state.value: {"state": state, "attempts": 1} for state in State},
    "killing": {"state": State.KILLING, "attempts": 1, "stop": StopReason.KILL},
    "restarting": {"state": State.KILLING, "attempts": 1, "stop": StopReason.RERUN},
    "cancelled": {"state": State.KILLED},
    "marked": {"state": State.SUCCEEDED},
    "frozen": {"hold": FreezeReason.FREEZE},
    "paused": {"hold": FreezeReason.PAUSE},
    "left out": {"state": State.SUCCEEDED, "dry_run": SkipReason.CALENDAR},
    "passed over": {"state": State.SUCCEEDED, "dry_run": SkipReason.CATCHUP},
}


def assert_answer(answer, expected):
    if isinstance(expected, InstanceAction):
        assert answer is expected
    else:
        assert isinstance(answer, Refusal)
        assert expected in answer


@pytest.mark.parametrize(
    ("verb", "case", "expected"),
    [
        (OperationType.RERUN, "lost", InstanceAction.RERUN),
        (OperationType.RERUN, "succeeded", InstanceAction.RERUN),
        (OperationType.RERUN, "killing", InstanceAction.KILL_AND_RERUN),
        (OperationType.RERUN, "restarting", "will already run again"),
        (OperationType.RERUN, "queued", "only a finished instance"),
        (OperationType.RERUN, "running", "kill it first"),
        (OperationType.RERUN, "left out", "leaves this day out"),
        (OperationType.RERUN, "passed over", "really runs it"),
        (OperationType.KILL, "waiting", InstanceAction.CANCEL),
        (OperationType.KILL, "running", InstanceAction.KILL),
        (OperationType.KILL, "restarting", InstanceAction.KILL),
        (OperationType.KILL, "killing", "already being killed"),
        (OperationType.KILL, "failed", "already ended"),
        (OperationType.MARK_SUCCESS, "failed", InstanceAction.MARK_SUCCESS),
        (OperationType.MARK_SUCCESS, "running", InstanceAction.KILL_AND_MARK_SUCCESS),
        (OperationType.MARK_SUCCESS, "succeeded", "already succeeded"),
        (OperationType.FREEZE, "paused", InstanceAction.FREEZE),
        (OperationType.FREEZE, "frozen", "already frozen"),
        (OperationType.FREEZE, "running", "kill it first"),
        (OperationType.FREEZE, "succeeded", "already succeeded"),
        (OperationType.UNFREEZE, "frozen", InstanceAction.UNFREEZE),
        (OperationType.UNFREEZE, "waiting", "not frozen"),
        (OperationType.PAUSE, "waiting", InstanceAction.PAUSE),
        (OperationType.RESUME, "paused", InstanceAction.UNFREEZE),
        (OperationType.UNLINK, "waiting", InstanceAction.UNLINK),
    ],
)
def test_an_operation_acts_or_says_why_not(verb, case, expected):
    assert_answer(action_for(verb, instance(**CASES[case]), RerunRule.ALWAYS), expected)


@pytest.mark.parametrize(
    ("rule", "case", "expected"),
    [
        (RerunRule.ALWAYS, "running", InstanceAction.KILL_AND_RERUN),
        (RerunRule.AFTER_FAILURE, "failed", InstanceAction.RERUN),
        (RerunRule.AFTER_FAILURE, "succeeded", "only after a failure"),
        (RerunRule.AFTER_FAILURE, "running", "only after a failure"),
        (RerunRule.NEVER, "lost", "may not run twice"),
        (RerunRule.NEVER, "marked", "may not run twice"),
        (RerunRule.NEVER, "cancelled", InstanceAction.RERUN),
        (RerunRule.NEVER, "passed over", InstanceAction.RERUN),
        (RerunRule.NEVER, "waiting", InstanceAction.WAIT),
        (None, "failed", "removed"),
    ],
)
def test_the_rerun_rule_decides_what_may_run_again(rule, case, expected):
    assert_answer(rerun_action(instance(**CASES[case]), rule), expected)


@pytest.mark.parametrize(
    ("action", "case", "expected"),
    [
        (
            InstanceAction.RERUN,
            "failed",
            {"state": State.WAITING, "cause": AttemptCause.RERUN, "attempts": 1},
        ),
        (
            InstanceAction.KILL,
            "running",
            {"state": State.KILLING, "stop": StopReason.KILL, "reason": "killed by data-eng"},
        ),
        (InstanceAction.KILL_AND_RERUN, "running", {"state": State.KILLING, "stop": StopReason.RERUN}),
        (
            InstanceAction.KILL_AND_MARK_SUCCESS,
            "running",
            {"state": State.KILLING, "stop": StopReason.MARK_SUCCESS},
        ),
        (InstanceAction.CANCEL, "queued", {"state": State.KILLED, "finished": 100}),
        (InstanceAction.MARK_SUCCESS, "frozen", {"state": State.SUCCEEDED, "hold": None}),
        (InstanceAction.FREEZE, "waiting", {"hold": FreezeReason.FREEZE}),
        (InstanceAction.PAUSE, "waiting", {"hold": FreezeReason.PAUSE}),
        (InstanceAction.UNFREEZE, "frozen", {"hold": None}),
    ],
)
def test_an_action_changes_the_instance_and_makes_its_previews_stale(action, case, expected):
    changed = instance(**CASES[case])
    perform(action, changed, 100, "data-eng", paused=False)
    assert {name: getattr(changed, name) for name in expected} == expected
    assert changed.revision > 0


@pytest.mark.parametrize(("scheduled", "due"), [(0, 100), (300, 300)])
def test_a_rerun_drops_a_retry_delay_but_keeps_to_the_schedule_and_a_pause(scheduled, due):
    rerun = instance(0, scheduled, state=State.KILLED, due=500, retries_used=2)
    perform(InstanceAction.RERUN, rerun, 100, "data-eng", paused=True)
    assert (rerun.due, rerun.retries_used, rerun.hold) == (due, 0, FreezeReason.PAUSE)
