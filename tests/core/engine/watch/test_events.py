"""Events and the alerts that are written for them."""

import pytest

from dawnline.core.common.errors import ProjectError, RefusedError
from dawnline.core.model.requests import Acknowledge
from tests.projects import at

NODES = """
    a: {shell: x, schedule: daily 01:00, expected: 20m, owner: data-eng}
    report: {shell: x, schedule: daily 01:00, expected: 40m, after: [a]}
    side: {shell: x, schedule: daily 01:00}
"""


def settings(committed="06:00", channel="'json://127.0.0.1:9'"):
    return f"""
        channels: {{oncall: {channel}}}
        baselines:
          m: {{nodes: [report], committed: "{committed}", notify: [oncall]}}
          also: {{nodes: [report], committed: "23:00", notify: [oncall]}}
    """


@pytest.fixture
def n(night):
    made = night(NODES, settings())
    made.go_to("01:00")
    assert made.review() == []
    return made


def events(n):
    return [(each.kind, each.state) for each in n.workspace.events.on_day(None) if each.is_in_scope]


def titles_at(n, time):
    n.go_to(time)
    return [alert.title.removeprefix("[shop] ") for alert in n.review()]


def test_a_failure_outside_the_scope_raises_nothing(n):
    n.finish("side", code=1)
    assert (n.review(), n.workspace.events.on_day(None)) == ([], [])


def test_a_failure_is_one_message_for_all_that_it_blocks_with_what_a_person_needs(n):
    n.write_log("a", b"\x1b[31mno space left\x1b[0m\n")
    n.finish("a", code=3)
    (alert,) = n.review()
    assert alert.title == f"[shop] {n['a'].id} failed: no space left; m is blocked; also is blocked"
    for wanted in (
        "estimate 02:00 if a is fixed now",
        "Owner: data-eng",
        "log:\n  no space left",
        "keypath m",
        "ack 3",
    ):
        assert wanted in alert.body
    assert (n.review(), events(n)) == ([], [("error", "open")])


def test_an_error_lasts_until_its_rerun_succeeds_and_recovery_is_told_once(n):
    n.finish("a", code=1)
    n.review()
    n.operate("rerun", "a")
    assert (titles_at(n, "01:01"), events(n)) == (
        ["m has recovered; also has recovered"],
        [("error", "open")],
    )
    n.finish("a")
    assert (n.review(), events(n)) == ([], [("error", "resolved")])


def test_a_failed_rerun_after_the_finish_is_followed_by_the_restatement(n):
    n.finish_all()
    n.review()
    n.go_to("07:00")
    n.operate("rerun", "report")
    n.finish("report", code=1)
    assert len(n.review()) == 1
    n.operate("rerun", "report")
    n.finish("report")
    (alert,) = n.review()
    assert ("has succeeded" in alert.title, "restated at 07:00" in alert.body) == (True, True)


@pytest.mark.slow
def test_a_failure_that_will_be_retried_is_no_error(night):
    n = night(NODES.replace("owner:", "retries: 1, retry_delay: 5m, owner:"), settings())
    n.go_to("01:00")
    n.finish("a", code=1)
    assert (n.review(), events(n)) == ([], [])


def test_slow_and_then_failed_makes_two_events(n):
    assert titles_at(n, "01:30") == []
    assert titles_at(n, "01:31") == [f"{n['a'].id} is slow: 31m so far, usually 20m"]
    n.finish("a", code=1)
    n.review()
    assert events(n) == [("slow", "resolved"), ("error", "open")]


def test_it_repeats_three_times_at_most_but_not_while_undelivered(n):
    n.finish("a", code=1)
    n.review()
    assert titles_at(n, "01:30") == []
    told = []
    for time in ("01:59", "02:00", "02:30", "03:00", "03:30"):
        with n.workspace.state.database.write() as connection:
            connection.exec_driver_sql("UPDATE alert SET state = 'delivered'")
        told.append([title[-12:] for title in titles_at(n, time)])
    assert told == [[], ["(reminder 2)"], ["(reminder 3)"], [], []]


def test_acknowledging_mutes_the_whole_cause_for_the_stated_time(n):
    n.finish("a", code=1)
    (alert,) = n.review()
    n.ask(Acknowledge(alert.events[0], 4.5 * 3600))
    assert (titles_at(n, "05:20"), events(n)) == ([], [("error", "acknowledged")])
    assert "m will be late" in titles_at(n, "05:30")[0]
    assert events(n) == [("error", "open")]


def test_an_ignored_event_stays_quiet_but_a_new_failure_does_not(n):
    n.finish("a", code=1)
    (alert,) = n.review()
    n.ask(Acknowledge(alert.events[0], None))
    assert titles_at(n, "07:00") == []
    n.operate("rerun", "a")
    n.finish("a", code=1)
    assert (len(n.review()), events(n)) == (1, [("error", "ignored"), ("error", "open")])
    with pytest.raises(RefusedError, match="is over"):
        n.ask(Acknowledge(alert.events[0], 60))


def test_an_estimate_that_hovers_at_the_threshold_does_not_flap(night):
    n = night(NODES, settings("02:15"))
    told = []
    for expected in ("41m", "39m", "41m", "39m", "30m"):
        n.deploy(NODES.replace("40m", expected), settings("02:15"))
        told += [alert.title for alert in n.review()]
    assert told == ["[shop] m is in alert", "[shop] m has recovered"]


def test_an_always_late_hourly_job_that_resumes_after_six_hours_is_one_alert(night):
    hourly = (
        "channels: {c: 'json://127.0.0.1:9'}\nbaselines: {h: {nodes: [job], committed: ':10', notify: [c]}}"
    )
    n = night("job: {shell: x, schedule: hourly, expected: 20m, max_parallel: 1}", hourly, deployed="20:30")
    n.stop_engine()
    n.clock.at = at("2026-03-11T06:05")
    (alert,) = n.start_engine().review()
    n.ask(Acknowledge(alert.events[0], 3600))
    while n.running:
        n.finish(*n.running)
        assert n.review() == []


def test_a_dry_run_in_a_baseline_raises_no_alert(night):
    n = night("report: {shell: x, schedule: weekly sun 07:00}", settings())
    assert [titles_at(n, time) for time in ("06:30", "07:30")] == [[], []]


def test_a_promise_stays_watched_past_midnight_and_says_when_it_has_finished(night):
    n = night(NODES.replace("01:00", "23:00"), settings("24:30").replace('"23:00"', '"40:00"'))
    n.operate("freeze", "a")
    assert titles_at(n, "23:10") == ["m is blocked; also is blocked"]
    assert titles_at(n, "2026-03-11T00:10")[0].startswith("m will be late")
    assert n.workspace.baselines.board().rows[0].baseline_view.day.day == 10
    n.operate("unfreeze", "a@2026-03-10")
    n.finish_all()
    assert n.review()[0].title.startswith("[shop] m has finished, 20m early")


def test_quiet_hours_defer_a_message(night):
    n = night(NODES, settings(channel="{url: 'json://127.0.0.1:9', quiet_hours: '22:00-07:00'}"))
    n.go_to("01:00")
    n.finish("a", code=1)
    assert n.review()[0].due == at("07:00")


def test_a_nodes_own_notify_reports_its_failure_and_recovery_without_a_baseline(night, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    n = night("a: {shell: x, notify: [c], env: {T: '${env:TOKEN}'}}", "channels: {c: 'json://127.0.0.1:9'}")
    n.go_to("01:00")
    n.write_log("a", b"login with hunter2hunter2 failed\n")
    n.finish("a", code=1)
    assert "login with ${env:TOKEN} failed" in n.review()[0].body
    assert (n.review(), events(n)) == ([], [])
    n.operate("rerun", "a")
    n.finish("a")
    assert [alert.title for alert in n.review()] == [f"[shop] {n['a'].id} has succeeded"]


def test_a_pool_with_no_worker_blocks_a_baseline_and_the_alert_says_so(night, state_url):
    if state_url is None:
        with pytest.raises(ProjectError, match="need a 'database'"):
            night(NODES, "executor: {type: celery, broker: 'redis://queue'}")
        return
    n = night(NODES, settings() + "    executor: {type: celery, broker: 'redis://queue'}")
    n.go_to("01:00")
    (alert,) = n.review()
    assert (n["a"].state, "m is blocked" in alert.title) == ("queued", True)
    assert "no worker serves pool default." in alert.body
