"""`when` and `run_if`: who is skipped, what a cleanup waits for, and that a decision stays true."""

from datetime import timedelta

import pytest

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.instance import Outcome
from dawnline.core.model.requests import Backfill, CancelBackfill, Run, Selection
from dawnline.core.model.states import State
from dawnline.core.store.lease import Role
from tests.commands import PAST
from tests.projects import DAY, at, midnight_tasks

NEVER = "when: {value: a, is: b}"
YESTERDAY = DAY - timedelta(1)
TOMORROW = DAY + timedelta(1)
RULES = ("all_succeeded", "all_ran", "none_failed", "all_done", "any_failed")


def children(parents):
    return {rule: f"after: [{parents}], run_if: {rule}" for rule in RULES}


def shown(n, *names):
    return " ".join(n[name].shown_state for name in names)


def lose(n, name):
    n.executor.end(n[name].id, Outcome(State.LOST, n.clock.now()))
    n.tick()


@pytest.mark.parametrize(
    ("parents", "expected"),
    [
        ("ran", "running running running running skipped"),
        ("virtual", "running running running running skipped"),
        ("marked", "running running running running skipped"),
        ("unchosen", "skipped skipped skipped running skipped"),
        ("off_day", "running skipped skipped running skipped"),
        ("ran, unchosen", "skipped skipped running running skipped"),
        ("ran, off_day", "running skipped running running skipped"),
        ("ran, failed", "waiting waiting waiting running running"),
        ("killed", "waiting waiting waiting running running"),
        ("behind_failure", "waiting waiting waiting running running"),
        ("failed, busy", "waiting waiting waiting waiting waiting"),
        ("failed, lost", "waiting waiting waiting waiting waiting"),
        ("failed, frozen", "waiting waiting waiting waiting waiting"),
        ("failed, manual", "waiting waiting waiting waiting waiting"),
    ],
)
def test_each_rule_below_each_kind_of_parent(night, parents, expected):
    nodes = midnight_tasks(
        **dict.fromkeys(("ran", "marked", "failed", "killed", "busy", "lost"), ""),
        unchosen=NEVER,
        off_day="schedule: weekly fri 00:00",
        frozen="after: [ran]",
        manual="schedule: manual",
        behind_failure="after: [failed]",
        **children(parents),
    )
    n = night(nodes + "\nvirtual: {schedule: daily 00:00}", "pools: {default: 20}")
    n.operate("freeze", "frozen")
    n.finish("ran")
    n.finish("failed", code=1)
    n.operate("mark-success", "marked")
    n.operate("kill", "killed")
    lose(n, "lost")
    assert shown(n, *RULES) == expected
    n.stop_engine()
    n.start_engine()
    assert shown(n, *RULES) == expected


@pytest.mark.parametrize(("hour", "expected"), [("12", "running"), ("13", "skipped")])
def test_a_parent_with_several_instances_is_skipped_only_if_all_were(night, hour, expected):
    twice = f"schedule: '0 0,12 * * *', when: {{value: '$[hh24]', is: '{hour}'}}"
    n = night(midnight_tasks(twice=twice, **children("twice")))
    n.go_to("12:00")
    if expected == "running":
        n.finish(f"twice@{DAY}T12:00")
    assert shown(n, *RULES[:3]).split() == [expected] * 3


def test_a_skip_passes_through_a_virtual_node_but_not_through_an_edge_to_the_previous_cycle(night):
    nodes = midnight_tasks(a=NEVER, below="after: [join]", next_day="previous: [a], run_if: all_ran")
    n = night(nodes + "\njoin: {schedule: daily 00:00, after: [a]}")
    n.finish("next_day")
    assert shown(n, "join", "below") == "skipped skipped"
    n.go_to(f"{TOMORROW}T00:00")
    assert n.running == [f"next_day@{TOMORROW}T00:00"]


def test_an_unlinked_parent_neither_skips_nor_holds_up_its_child(night):
    n = night(midnight_tasks(a=NEVER, b="", child="after: [a, b]", clean="after: [b], run_if: all_done"))
    for child, parent in [("child", "a"), ("child", "b"), ("clean", "b")]:
        n.operate("unlink", child, parent=n[parent].key)
    assert shown(n, "child", "clean") == "running running"


def test_a_cleanup_waits_for_a_cleanup_above_it_and_for_what_that_lets_start(night):
    cleanups = {"first": "after: [a], run_if: all_done", "last": "after: [middle], run_if: any_failed"}
    n = night(midnight_tasks(a="", middle="after: [first]", **cleanups))
    n.finish("a", code=1)
    for name in ("first", "middle", "last"):
        assert n.running == [n[name].id]
        n.finish(name)


def test_a_cleanup_waits_for_retries_and_runs_once_a_lost_parent_is_marked(night):
    n = night(midnight_tasks(a="retries: 1, retry_delay: 1m", clean="after: [a], run_if: all_done"))
    n.finish("a", code=1)
    assert n.running == []
    n.go_to("00:01")
    lose(n, "a")
    assert n.running == []
    n.operate("mark-success", "a")
    assert shown(n, "clean") == "running"


def test_a_cleanup_runs_when_a_retry_is_stuck_behind_a_parent_that_failed_meanwhile(night):
    n = night(midnight_tasks(a="", b="after: [a], retries: 1", clean="after: [b], run_if: all_done"))
    n.finish("a")
    n.operate("rerun", "a")
    n.finish("a", code=1)
    n.finish("b", code=1)
    assert shown(n, "b", "clean") == "waiting running"


def test_a_queued_cleanup_waits_again_when_the_failure_is_rerun(night):
    nodes = midnight_tasks(
        a="", hog="pool: one", b="after: [a]", clean="after: [b], run_if: any_failed, pool: one"
    )
    n = night(nodes, "pools: {one: 1}")
    n.finish("a", code=1)
    assert shown(n, "clean") == "queued"
    n.operate("rerun", "a")
    n.finish("hog")
    assert shown(n, "clean") == "waiting"
    n.finish_all()
    assert shown(n, "clean") == "skipped"


def test_a_brief_engine_decides_nothing_and_a_limited_one_only_its_own(night):
    n = night(midnight_tasks(a="", clean="after: [a], run_if: all_done", other=f"after: [a], {NEVER}"))
    n.stop_engine()
    n.start_engine(Role.BRIEF).finish("a")
    assert shown(n, "clean", "other") == "waiting waiting"
    n.stop_engine()
    n.start_engine(Role.LIMITED).ask(Run(DAY, Selection(("clean",))))
    assert shown(n, "clean", "other") == "running waiting"


@pytest.mark.parametrize("change", ["schedule: daily 00:30", "after: [other]", "valid_until: 2030-01-01"])
@pytest.mark.parametrize("is_rerun", [False, True])
def test_a_deploy_keeps_a_skip_that_was_decided(night, change, is_rerun):
    n = night(midnight_tasks(other="", a=NEVER, child="after: [a]"))
    n.finish("other")
    if is_rerun:
        n.operate("rerun", "a", downstream=True)
    before = n["a"]
    n.deploy(midnight_tasks(other="", a=change, child="after: [a]"))
    n.go_to("01:00")
    assert (n["a"].id, n["a"].reason, shown(n, "a", "child")) == (before.id, before.reason, "skipped skipped")
    n.operate("rerun", "a", downstream=True)
    assert n.running == [before.id]


def test_a_deploy_applies_to_the_instances_that_are_not_decided_yet(night):
    old = midnight_tasks(a="", b="pool: one", queued="pool: one", clean="after: [a]")
    n = night(old, "pools: {one: 1}")
    n.finish("a", code=1)
    new = midnight_tasks(
        a="", b="pool: one", queued=f"pool: one, {NEVER}", clean="after: [a], run_if: all_done"
    )
    n.deploy(new, "pools: {one: 1}")
    assert shown(n, "queued", "clean") == "skipped running"


def test_a_skip_under_a_clock_that_was_ahead_is_decided_again_at_its_time(night):
    n = night(midnight_tasks(a=f"schedule: daily 05:00, {NEVER}", child="schedule: daily 05:00, after: [a]"))
    n.go_to("01:00")
    n.go_to("06:00")
    n.clock.at = at("01:01")
    n.tick()
    assert [(n[name].state, n[name].dry_run) for name in ("a", "child")] == [("waiting", None)] * 2


def test_run_decides_again_below_a_parent_that_it_makes_real(night):
    nodes = midnight_tasks(
        a="schedule: daily 01:00, catchup: none",
        child="schedule: daily 03:00, after: [a], run_if: all_ran",
        grandchild="schedule: daily 03:00, after: [child]",
    )
    n = night(nodes)
    n.stop_engine()
    n.go_to("02:00")
    n.start_engine().go_to("03:00")
    assert shown(n, "a", "child", "grandchild") == "skipped skipped skipped"
    n.ask(Run(DAY))
    n.finish_all()
    assert [name.partition("@")[0] for name in n.executor.started] == ["a", "child", "grandchild"]


def test_a_backfill_runs_the_cleanup_of_its_failed_day_and_goes_no_further(night):
    n = night(midnight_tasks(a="", b="after: [a]", clean="after: [b], run_if: all_done"))
    n.finish_all()
    first = YESTERDAY - timedelta(1)
    number = n.ask(Backfill(first, YESTERDAY)).request
    n.finish(f"a@{first}", code=1)
    assert (n.running, n.workspace.backfills.get(number).state) == ([f"clean@{first}T00:00"], "failed")


def test_cancelling_a_backfill_brings_an_earlier_skip_back(night):
    n = night(midnight_tasks(a="", b=f"after: [a], {NEVER}"))
    n.finish("a")
    reason = n["b"].reason
    number = n.ask(Backfill(DAY, DAY)).request
    assert shown(n, "b") == "waiting"
    n.ask(CancelBackfill(number))
    assert (shown(n, "b"), n["b"].reason) == ("skipped", reason)


def test_a_skip_does_not_use_up_the_one_run_that_a_rerun_rule_allows(night):
    when = "when: {value: '${result:a:go}', is: 'yes'}"
    n = night(midnight_tasks(a="", once=f"{when}, rerun: never", again=f"{when}, rerun: after_failure"))
    n.finish("a", go="no")
    for answer, expected in [("yes", "running running"), ("no", "failed skipped"), ("yes", "failed running")]:
        n.operate("rerun", "a", downstream=True)
        n.finish("a", go=answer)
        assert shown(n, "once", "again") == expected
        n.finish(*n.running, code=1)
    with pytest.raises(RefusedError, match="may not run twice"):
        n.operate("rerun", "once")


def test_a_skip_that_is_left_out_of_a_rerun_stays_and_still_skips_its_child(night):
    n = night(midnight_tasks(a="", b="when: {value: '${result:a:go}', is: 'yes'}", c="after: [b]"))
    n.finish("a", go="no")
    n.operate("rerun", "a", downstream=True, leave_out=frozenset({n["b"].key}))
    n.finish("a", go="yes")
    assert shown(n, "b", "c") == "skipped skipped"


@pytest.mark.slow
def test_backfill_wait_stays_until_the_cleanup_of_its_failed_day_has_run(shell, state_url):
    nodes = """
        a: {shell: exit 1}
        b: {shell: "true", after: [a]}
        clean: {shell: test $DAWNLINE_ATTEMPT = 2, after: [b], run_if: all_done, retries: 1, retry_delay: 1s}
    """
    dawnline = shell(nodes, f"database: {state_url or ''}")
    assert dawnline("backfill", "--from", PAST, "--to", PAST, "--wait", "--yes").code == 1
    assert dawnline.states() == {"a": "failed", "b": "waiting", "clean": "succeeded"}
