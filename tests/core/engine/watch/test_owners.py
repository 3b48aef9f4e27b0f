"""Who is told of an event, and when it is escalated."""

import pytest

from dawnline.core.model.requests import Acknowledge, Trigger
from tests.projects import at

CHANNELS = ", ".join(f"{name}: 'json://127.0.0.1:9'" for name in ("chat", "pager", "own", "oncall", "bi"))
SETTINGS = f"""
channels: {{{CHANNELS}}}
alerts: {{repeats: 0}}
owners:
  Ingest: {{notify: [chat], escalate: {{after: 20m, to: [pager]}}}}
  analytics: {{notify: bi, escalate: {{after: 1h, to: oncall}}}}
"""
NODES = """
load: {shell: x, schedule: daily 01:00, expected: 10m, owner: ingest, notify: [own, chat]}
report: {shell: x, schedule: daily 01:00, expected: 3h, after: [load], owner: analytics}
"""


def baseline(committed, more=""):
    return f"baselines: {{m: {{nodes: [report], committed: '{committed}', notify: [oncall], {more}}}}}"


@pytest.fixture
def start(night):
    def make(more="", nodes=NODES):
        project = night(nodes, SETTINGS + more)
        project.go_to("01:00")
        return project

    return make


@pytest.fixture
def failed(start):
    """`load` has failed at 01:00, outside every baseline, and its owner has been told."""
    project = start()
    project.finish("load", code=1)
    assert told(project) == ["chat problem", "own problem"]
    return project


def told(project, time=None):
    if time:
        project.go_to(time)
    return sorted(f"{alert.channel} {alert.kind}" for alert in project.review())


def events(project):
    return project.workspace.events.on_day(None)


def test_a_failure_reaches_its_baseline_node_and_owner_once_each(start):
    n = start(baseline("06:00"))
    n.finish("load", code=1)
    assert told(n) == ["chat problem", "oncall problem", "own problem"]
    assert told(n, "01:20") == ["pager escalation"]
    n.operate("rerun", "load")
    assert told(n) == ["oncall recovery"]
    n.finish("load")
    assert told(n) == ["chat recovery", "own recovery", "pager recovery"]


def test_an_escalation_is_sent_once_and_on_time_across_restarts(failed):
    assert failed.monitor.review_now().next_escalation == events(failed)[0].escalation_due == at("01:20")
    failed.stop_engine()
    failed.start_engine()
    assert told(failed, at("01:20") - 1) == []
    failed.go_to("01:20")
    (alert,) = failed.review()
    assert alert.title == f"[shop] Escalation: {failed['load'].id} failed with exit code 1"
    assert alert.body.startswith("This is an escalation: nobody acknowledged or fixed this within 20m.")
    failed.stop_engine()
    failed.start_engine()
    assert told(failed, "03:00") == []
    (event,) = events(failed)
    assert (event.escalated, event.escalated_to, event.escalation_due) == (at("01:20"), ("pager",), None)


@pytest.mark.parametrize("seconds", [60, 3600, None])
def test_an_acknowledged_event_is_not_escalated_even_when_its_mute_ends(failed, seconds):
    failed.ask(Acknowledge(1, seconds))
    assert (events(failed)[0].escalation_due, told(failed, "01:20"), told(failed, "04:00")) == (None, [], [])


@pytest.mark.parametrize("event", [1, 2])
def test_acknowledging_one_event_answers_its_whole_cause(start, event):
    n = start(baseline("06:00"))
    n.finish("load", code=1)
    n.review()
    n.ask(Acknowledge(event, 60))
    assert told(n, "01:30") == []


def test_a_fixed_event_is_not_escalated(failed):
    failed.operate("mark-success", "load")
    assert told(failed, "01:30") == ["chat recovery", "own recovery"]


def test_a_rerun_holds_the_escalation_and_its_failure_has_its_own_time(failed):
    failed.go_to("01:15")
    failed.operate("rerun", "load")
    assert told(failed, "01:25") == []
    failed.finish("load", code=1)
    assert (told(failed), told(failed, "01:44")) == (["chat problem", "own problem"], [])
    assert told(failed, "01:45") == ["pager escalation"]


def test_the_recovery_reaches_the_pager_although_a_rerun_failed_first(failed):
    told(failed, "01:20")
    failed.operate("rerun", "load")
    failed.finish("load", code=1)
    assert told(failed) == ["chat problem", "own problem"]
    failed.operate("mark-success", "load")
    assert told(failed) == ["chat recovery", "own recovery", "pager recovery"]


def test_a_slow_task_outside_every_baseline_is_told_escalated_and_put_in_the_past(start):
    n = start()
    assert (told(n, "01:15"), told(n, "01:16")) == ([], ["chat problem", "own problem"])
    assert told(n, "01:36") == ["pager escalation"]
    n.go_to("01:40")
    n.finish("load")
    assert told(n) == ["pager recovery"]
    assert events(n)[0].text == "was slow: it ran for 40m, usually 10m"


@pytest.mark.parametrize(("keys", "channel"), [("owner: ingest", "chat"), ("notify: own", "own")])
def test_a_late_file_outside_every_baseline_is_told(start, keys, channel):
    n = start(nodes=f"file: {{check: {{path: a.csv}}, schedule: daily 01:00, expected: 10m, {keys}}}")
    assert (told(n, "01:15"), told(n, "01:16")) == ([], [f"{channel} problem"])


def test_a_slow_task_off_the_key_path_has_its_baselines_limits_but_not_its_channels(start):
    nodes = NODES.replace("[load]", "[load, big]") + "big: {shell: x, schedule: daily 01:00, expected: 1h}"
    n = start(baseline("09:00", "slow: {by: 10%, at_least: 1m}"), nodes)
    assert told(n, "01:12") == ["chat problem", "own problem"]


def test_a_late_baseline_follows_its_key_instance_from_owner_to_owner(start):
    n = start(baseline("03:00"))
    assert told(n) == ["chat problem", "oncall problem", "own problem"]
    n.go_to("01:10")
    n.finish("load")
    assert (told(n), told(n, "02:09")) == (["bi problem"], [])
    assert told(n, "02:10") == ["oncall escalation"]
    n.go_to("04:10")
    n.finish("report")
    assert told(n) == [f"{name} late_finish" for name in ("bi", "chat", "oncall", "own")]


def test_a_baseline_that_slips_because_of_an_escalated_cause_is_no_second_escalation(start):
    n = start(baseline("05:30"))
    told(n, "01:16")
    assert told(n, "01:36") == ["pager escalation"]
    assert told(n, "02:00") == ["chat problem", "oncall problem", "own problem"]
    assert "pager escalation" not in told(n, "02:30")


@pytest.mark.parametrize("more", ["", baseline("23:00")])
def test_loops_and_triggered_runs_reach_their_owner(start, more):
    loop = "{shell: x, schedule: manual, for_each: [eu, us], expected: 10m, owner: ingest}"
    n = start(more, f"report: {{schedule: daily 01:00}}\nexport: {loop}")
    n.ask(Trigger("export", {}))
    n.tick()
    first, second = n.running
    assert told(n, "02:00") == ["chat problem"]
    n.finish(first, code=1)
    assert (told(n), told(n, "02:20")) == (["chat problem"], ["pager escalation"])
    n.finish(second)
    n.review()
    slow = events(n)[0]
    assert slow.text == "was slow: its item us ran for at least 1h20m, usually 10m"
    assert (slow.is_listed, slow.node, slow.owner) == (True, "export", "ingest")


def test_an_owner_without_an_entry_raises_nothing(night):
    n = night("a: {shell: x, schedule: daily 01:00, expected: 1m, owner: ingest}")
    n.go_to("01:00")
    assert told(n, "02:00") == []
    n.finish("a", code=1)
    assert (told(n), events(n)) == ([], [])
