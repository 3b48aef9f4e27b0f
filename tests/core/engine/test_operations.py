import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.requests import Operation, OperationType
from tests.projects import DAY

PAIR = "a: {shell: x}\nb: {shell: x, after: [a]}"


@pytest.fixture
def pair(night):
    n = night(PAIR)
    n.go_to("01:00")
    return n


def test_a_killed_instance_is_not_retried_and_holds_its_children(night):
    n = night("a: {shell: x, retries: 2}\nb: {shell: x, after: [a]}")
    n.go_to("01:00")
    n.operate("kill", "a")
    assert n.states("a", "b") == ["killed", "waiting"]
    assert n.why("b") == [(n["a"].id, "killed")]


def test_an_instance_that_has_not_started_is_killed_at_once(pair):
    pair.operate("kill", "b")
    pair.finish("a")
    assert (pair.states("b"), pair.running) == (["killed"], [])


def test_mark_success_kills_the_attempt_and_releases_the_children(pair):
    pair.operate("mark-success", "a")
    assert pair.states("a", "b") == ["succeeded", "running"]
    assert [attempt.state for attempt in pair.workspace.instances.attempts(pair["a"].key)] == ["killed"]


@pytest.mark.parametrize(
    ("verb", "name", "reason"),
    [("rerun", "a", "is running"), ("rerun", "b", "only a finished"), ("unfreeze", "b", "not frozen")],
)
def test_what_makes_no_sense_is_refused_and_audited(pair, verb, name, reason):
    with pytest.raises(RefusedError, match=reason):
        pair.operate(verb, name)
    assert pair.workspace.audit(1)[0].state == "refused"


def test_several_targets_are_all_changed_or_none_is(pair):
    pair.finish("a")
    with pytest.raises(RefusedError, match="already ended"):
        pair.operate("kill", "b", "a")
    assert pair.states("b") == ["running"]
    assert pair.operate("kill", "b", "a", lenient=True) == [pair["b"].id]


def test_of_two_people_who_rerun_at_once_the_second_is_told_who_was_first(pair):
    pair.finish("a", code=1)
    pair.stop_engine()
    operations = pair.workspace.operations
    first, second = (operations.preview(Operation(OperationType.RERUN, (pair["a"].key,))) for _ in range(2))
    operations.apply(first, "fixed the export")
    pair.start_engine()
    pair.finish("a", code=1)
    pair.stop_engine()
    with pytest.raises(RefusedError, match=r"changed since the preview.*rerun by \S+ at 2026-03-10 01:00"):
        operations.apply(second)
    assert pair["a"].attempts == 2
    assert [(r.verb, r.state, r.message) for r in pair.workspace.audit(2)] == [
        ("rerun", "refused", None),
        ("rerun", "applied", "fixed the export"),
    ]


def test_a_frozen_instance_holds_its_descendants_until_it_is_unfrozen(night):
    n = night(PAIR)
    n.operate("freeze", "a")
    n.go_to("01:00")
    assert (n.running, n.why("b")) == ([], [(n["a"].id, "frozen")])
    n.operate("unfreeze", "a")
    assert n.states("a") == ["running"]


def test_pause_freezes_future_days_too_and_resume_leaves_a_freeze_alone(night):
    n = night("a: {shell: x}")
    number = n.workspace.nodes.find("a")
    n.operate("freeze", "a")
    n.operate("pause", node=number)
    n.go_to("2026-03-12T01:00")
    assert n.running == []
    assert n["a@2026-03-13"].frozen
    n.operate("resume", node=number)
    assert n[f"a@{DAY}"].frozen
    assert [each[:12] for each in n.running] == ["a@2026-03-11", "a@2026-03-12"]


def test_unlink_drops_one_parent_from_one_instance(pair):
    pair.finish("a", code=1)
    pair.operate("unlink", "b", parent=pair["a"].key)
    assert pair.states("b") == ["running"]
    assert (pair["a@2026-03-11"].id, "time") in pair.why("b@2026-03-11")


@pytest.mark.parametrize(
    ("rule", "code", "allowed"),
    [("never", 1, False), ("after_failure", 1, True), ("after_failure", 0, False), ("always", 0, True)],
)
def test_the_rerun_rule_decides(night, rule, code, allowed):
    n = night(f"a: {{shell: x, rerun: {rule}}}")
    n.go_to("01:00")
    n.finish("a", code=code)
    if allowed:
        assert n.operate("rerun", "a") == n.running
    else:
        with pytest.raises(RefusedError, match=f"rerun: {rule}"):
            n.operate("rerun", "a")
