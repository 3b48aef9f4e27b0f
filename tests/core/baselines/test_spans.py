"""The key path shows time as what it was."""

from datetime import UTC, datetime

import pytest

from dawnline.core.model.requests import OperationType, Run
from dawnline.core.store.lease import Role
from tests.projects import DAY, at

NODES = """
    load: {shell: x, schedule: daily 01:00, expected: 10m}
    report: {shell: x, schedule: daily 01:00, expected: 10m, after: [load]}
"""
SETTINGS = "pools: {default: 1}\nbaselines: {m: {nodes: [report], committed: '06:00'}}"


def spans(n, node="load", time=None):
    path = n.workspace.baselines.key_path("m", DAY, time and at(time), whole=True)
    bar = [each for each in path.scope if each.instance.node == node][-1]
    return [f"{span.kind} {clock(span.start)}-{clock(span.end)}" for span in bar.timing.spans]


def clock(instant):
    return f"{datetime.fromtimestamp(instant, UTC):%H:%M}"


def failed_night(night, nodes=NODES):
    """`load` runs from 01:00 and fails at 01:05."""
    n = night(nodes, SETTINGS)
    n.go_to("01:00")
    n.go_to("01:05")
    n.finish("load", code=1)
    return n


def test_the_time_before_a_rerun_is_a_wait_for_a_person(night):
    n = failed_night(night)
    n.go_to("01:07")
    expected = ["failed 01:00-01:05", "person 01:05-01:07", "running 01:07-01:17"]
    assert spans(n) == expected
    n.operate("rerun", "load")
    assert spans(n) == expected
    n.go_to("01:17")
    n.finish_all()
    assert spans(n) == expected
    assert spans(n, time="01:06") == ["failed 01:00-01:05", "person 01:05-01:06", "running 01:06-01:16"]


@pytest.mark.slow
def test_a_rerun_that_finds_the_pool_full_is_queued_from_then_on(night):
    n = failed_night(night, NODES + "    hog: {shell: x, schedule: daily 01:01, expected: 25m}")
    n.go_to("01:10")
    n.operate("rerun", "load")
    n.go_to("01:20")
    expected = ["failed 01:00-01:05", "person 01:05-01:10", "queued 01:10-01:30", "running 01:30-01:40"]
    assert spans(n) == expected
    n.go_to("01:30")
    n.finish("hog")
    assert spans(n) == spans(n, time="01:20") == expected


def test_a_retry_waits_for_its_delay(night):
    n = failed_night(night, NODES.replace("10m}", "10m, retries: 1, retry_delay: 15m}"))
    expected = ["failed 01:00-01:05", "retry 01:05-01:20", "running 01:20-01:30"]
    assert spans(n) == expected
    n.go_to("01:20")
    assert spans(n) == expected


def test_a_later_retry_waits_for_its_longer_delay(night):
    n = failed_night(night, NODES.replace("10m}", "10m, retries: 2, retry_delay: 5m, retry_backoff: 3}"))
    n.go_to("01:10")
    n.go_to("01:15")
    n.finish("load", code=1)
    n.go_to("01:30")
    assert spans(n)[1:4] == ["retry 01:05-01:10", "failed 01:10-01:15", "retry 01:15-01:30"]


def test_a_timeout_that_will_be_retried_waits_for_no_person(night):
    n = night(
        NODES.replace("10m}", "10m, timeout: 20m, retries: 1, retry_delay: 5m, retry_on: timeout}"), SETTINGS
    )
    n.executor.stop = lambda key: None
    n.go_to("01:00")
    n.go_to("01:20")
    assert spans(n) == ["failed 01:00-01:20", "retry 01:20-01:25", "running 01:25-01:35"]


def test_a_failure_that_is_marked_as_succeeded_did_not_run_meanwhile(night):
    n = failed_night(night)
    n.go_to("02:00")
    n.operate("mark-success", "load")
    assert spans(n) == ["failed 01:00-01:05", "person 01:05-02:00"]
    assert spans(n, "report") == ["running 02:00-02:10"]


@pytest.mark.parametrize(
    ("stop", "go", "kind"), [("freeze", "unfreeze", "frozen"), ("kill", "rerun", "person")]
)
def test_an_instance_that_a_person_holds_back_is_not_queued(night, stop, go, kind):
    n = night(NODES, SETTINGS)
    n.operate(stop, "load")
    n.go_to("02:00")
    expected = [f"{kind} 01:00-02:00", "running 02:00-02:10"]
    assert spans(n) == expected
    n.operate(go, "load")
    assert spans(n) == expected
    n.go_to("02:05")
    assert n.workspace.baselines.board(DAY, at("01:30")).rows[0].baseline_view.status == "blocked"


def test_a_node_that_a_deploy_resumes_was_frozen_until_then(night):
    n = night(NODES.replace("10m}", "10m, paused: true}"), SETTINGS)
    n.go_to("02:00")
    n.deploy(NODES, SETTINGS)
    assert spans(n) == ["frozen 01:00-02:00", "running 02:00-02:10"]


def test_a_child_waited_for_a_person_until_it_was_unlinked(night):
    n = failed_night(night)
    n.go_to("02:00")
    n.operate(OperationType.UNLINK, "report", parent=n["load"].key)
    assert spans(n, "report") == ["person 01:00-02:00", "running 02:00-02:10"]


def test_a_wait_that_a_deploy_ended_is_not_called_a_queue(night):
    n = failed_night(night)
    n.go_to("02:00")
    n.deploy(NODES.replace(", after: [load]", ""), SETTINGS)
    assert spans(n, "report") == ["unknown 01:00-02:00", "running 02:00-02:10"]


@pytest.mark.slow
def test_time_with_no_engine_is_not_a_wait_for_a_slot(night):
    n = night(NODES, SETTINGS)
    n.go_to("00:30")
    n.stop_engine()
    n.clock.at = at("02:00")
    expected = ["no_engine 01:00-02:00", "running 02:00-02:10"]
    assert spans(n) == expected
    n.start_engine()
    assert spans(n) == expected


def test_under_the_engine_of_a_command_a_full_pool_is_a_queue(night):
    n = night(
        NODES.replace(", after: [load]", ""), SETTINGS.replace("[report]", "[load, report]"), engine=False
    )
    n.clock.at = at("02:00")
    n.start_engine(Role.LIMITED).ask(Run(DAY))
    n.go_to("02:10")
    n.finish("load")
    assert spans(n, "report") == ["person 01:00-02:00", "queued 02:00-02:10", "running 02:10-02:20"]


@pytest.mark.slow
def test_the_wait_for_an_earlier_cycle_is_not_a_wait_for_a_slot(night):
    n = night("report: {shell: x, schedule: '0 1,2 * * *', expected: 10m, previous: [self]}", SETTINGS)
    n.go_to("01:00")
    for time in ("02:30", "02:40"):
        n.go_to(time)
        n.finish(*n.running)
    assert spans(n, "report") == ["running 02:30-02:40"]


def test_the_key_path_of_a_finished_promise_is_that_of_its_first_finish(night):
    nodes = NODES.replace("[load]", "[ready]") + "    ready: {schedule: daily 01:00, after: [load]}"
    n = failed_night(night, nodes)
    n.go_to("01:10")
    n.operate("mark-success", "load")
    n.go_to("01:20")
    n.finish("report")
    n.go_to("15:00")
    n.operate("rerun", "load", downstream=True)
    for reruns in (["running", "waiting", "waiting"], ["succeeded"] * 3):
        path = n.workspace.baselines.key_path("m").path
        assert [(bar.instance.node, clock(bar.timing.finish)) for bar in path] == [
            ("load", "01:10"),
            ("ready", "01:10"),
            ("report", "01:20"),
        ]
        assert [bar.rerun.state for bar in path] == reruns
        n.finish_all()
