import pytest

from dawnline.core.dispatch.operations import Action, Objection, action_for, perform, rerun_action
from dawnline.core.dispatch.requests import Verb
from dawnline.core.dispatch.states import Cause, DryRun, Hold, State, Stop
from dawnline.core.project.definitions import RerunRule
from tests.core.dispatch.samples import instance

CASES = {
    **{state.value: {"state": state, "attempts": 1} for state in State},
    "killing": {"state": State.KILLING, "attempts": 1, "stop": Stop.KILL},
    "restarting": {"state": State.KILLING, "attempts": 1, "stop": Stop.RERUN},
    "cancelled": {"state": State.KILLED},
    "marked": {"state": State.SUCCEEDED},
    "frozen": {"hold": Hold.FREEZE},
    "paused": {"hold": Hold.PAUSE},
    "left out": {"state": State.SUCCEEDED, "dry_run": DryRun.CALENDAR},
    "passed over": {"state": State.SUCCEEDED, "dry_run": DryRun.CATCHUP},
}


def assert_answer(answer, expected):
    if isinstance(expected, Action):
        assert answer is expected
    else:
        assert isinstance(answer, Objection)
        assert expected in answer


@pytest.mark.parametrize(
    ("verb", "case", "expected"),
    [
        (Verb.RERUN, "lost", Action.RERUN),
        (Verb.RERUN, "succeeded", Action.RERUN),
        (Verb.RERUN, "killing", Action.KILL_AND_RERUN),
        (Verb.RERUN, "restarting", "will already run again"),
        (Verb.RERUN, "queued", "only a finished instance"),
        (Verb.RERUN, "running", "kill it first"),
        (Verb.RERUN, "left out", "leaves this day out"),
        (Verb.RERUN, "passed over", "really runs it"),
        (Verb.KILL, "waiting", Action.CANCEL),
        (Verb.KILL, "running", Action.KILL),
        (Verb.KILL, "restarting", Action.KILL),
        (Verb.KILL, "killing", "already being killed"),
        (Verb.KILL, "failed", "already ended"),
        (Verb.MARK_SUCCESS, "failed", Action.MARK_SUCCESS),
        (Verb.MARK_SUCCESS, "running", Action.KILL_AND_MARK_SUCCESS),
        (Verb.MARK_SUCCESS, "succeeded", "already succeeded"),
        (Verb.FREEZE, "paused", Action.FREEZE),
        (Verb.FREEZE, "frozen", "already frozen"),
        (Verb.FREEZE, "running", "kill it first"),
        (Verb.FREEZE, "succeeded", "already succeeded"),
        (Verb.UNFREEZE, "frozen", Action.THAW),
        (Verb.UNFREEZE, "waiting", "not frozen"),
        (Verb.PAUSE, "waiting", Action.PAUSE),
        (Verb.RESUME, "paused", Action.THAW),
        (Verb.UNLINK, "waiting", Action.UNLINK),
    ],
)
def test_an_operation_acts_or_says_why_not(verb, case, expected):
    assert_answer(action_for(verb, instance(**CASES[case]), RerunRule.ALWAYS), expected)


@pytest.mark.parametrize(
    ("rule", "case", "expected"),
    [
        (RerunRule.ALWAYS, "running", Action.KILL_AND_RERUN),
        (RerunRule.AFTER_FAILURE, "failed", Action.RERUN),
        (RerunRule.AFTER_FAILURE, "succeeded", "only after a failure"),
        (RerunRule.AFTER_FAILURE, "running", "only after a failure"),
        (RerunRule.NEVER, "lost", "may not run twice"),
        (RerunRule.NEVER, "marked", "may not run twice"),
        (RerunRule.NEVER, "cancelled", Action.RERUN),
        (RerunRule.NEVER, "passed over", Action.RERUN),
        (RerunRule.NEVER, "waiting", Action.WAIT),
        (None, "failed", "removed"),
    ],
)
def test_the_rerun_rule_decides_what_may_run_again(rule, case, expected):
    assert_answer(rerun_action(instance(**CASES[case]), rule), expected)


@pytest.mark.parametrize(
    ("action", "case", "expected"),
    [
        (Action.RERUN, "failed", {"state": State.WAITING, "cause": Cause.RERUN, "attempts": 1}),
        (Action.KILL, "running", {"state": State.KILLING, "stop": Stop.KILL, "reason": "killed by data-eng"}),
        (Action.KILL_AND_RERUN, "running", {"state": State.KILLING, "stop": Stop.RERUN}),
        (Action.KILL_AND_MARK_SUCCESS, "running", {"state": State.KILLING, "stop": Stop.MARK_SUCCESS}),
        (Action.CANCEL, "queued", {"state": State.KILLED, "finished": 100}),
        (Action.MARK_SUCCESS, "frozen", {"state": State.SUCCEEDED, "hold": None}),
        (Action.FREEZE, "waiting", {"hold": Hold.FREEZE}),
        (Action.PAUSE, "waiting", {"hold": Hold.PAUSE}),
        (Action.THAW, "frozen", {"hold": None}),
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
    perform(Action.RERUN, rerun, 100, "data-eng", paused=True)
    assert (rerun.due, rerun.retries_used, rerun.hold) == (due, 0, Hold.PAUSE)
