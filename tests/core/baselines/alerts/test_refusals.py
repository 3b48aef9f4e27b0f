"""A message that is refused, and a channel that is down or quiet."""

import pytest

from tests.commands import Shell
from tests.core.baselines.alerts.projects import BASELINE, REPORT, fail, fix, notifying, outcomes, text_of


def refusing(word, status=400):
    return lambda path, message: (status, {}, "no") if word in text_of([message]) else None


@pytest.mark.slow
def test_a_refused_message_is_sent_again_without_what_the_task_printed(alerting, webhook):
    project = alerting(notifying("a"), webhook.url)
    webhook.answer = refusing("drop table")
    fail(project, "a", "error near drop table")
    project.after(0)
    assert webhook.titles == ["[shop] a@2026-03-10T01:00 failed with exit code 1"]
    assert outcomes(project) == [("delivered", None)]


@pytest.mark.slow
def test_a_message_that_is_always_refused_delays_no_other_and_is_shown_as_failed(alerting, webhook):
    project = alerting(notifying("poison", "b"), webhook.url)
    webhook.answer = refusing("poison")
    project.finish("poison", "b", code=1)
    project.after(0)
    assert "b@" in text_of(webhook.messages)
    project.after(600)
    assert webhook.requests == 3
    dawnline = Shell(project.root)
    (failed,) = [each for each in dawnline.json("alerts") if "poison" in each["title"]]
    assert (failed["state"], failed["tries"], failed["error"]) == ("failed", 2, "HTTP 400")
    assert "✗ failed" in dawnline("alerts").out
    assert project.workspace.events.attention().failing_alerts == 1
    project.operate("mark-success", "poison")
    project.review()
    assert project.workspace.events.attention().failing_alerts == 0


@pytest.mark.slow
@pytest.mark.parametrize(("status", "state"), [(403, "failed"), (503, "pending")])
def test_an_unclear_refusal_delays_no_other_either(alerting, webhook, status, state):
    project = alerting(notifying("poison", *"abc"), webhook.url)
    webhook.answer = refusing("poison", status)
    fail(project, "poison")
    project.after(0)
    for name in "abc":
        fail(project, name)
        project.after(1)
        assert f" {name}@" in webhook.titles[-1]
        project.after(60)
    assert outcomes(project)[0] == (state, f"HTTP {status}")


@pytest.mark.slow
def test_a_mail_that_is_refused_blocks_no_other(alerting, smtp):
    project = alerting(notifying("a", "b"), smtp.url)
    smtp.reply = "554 this looks like spam"
    fail(project, "a")
    project.after(0)
    smtp.reply = "250 OK"
    fail(project, "b")
    project.after(0)
    assert outcomes(project) == [("failed", "SMTP 554"), ("delivered", None)]


@pytest.mark.slow
@pytest.mark.parametrize("status", [None, 401, 429, 500, 503])
def test_an_hour_of_outage_loses_nothing_that_still_matters(alerting, webhook, status):
    project = alerting(notifying("broken", "fixed") + REPORT, webhook.url, BASELINE)
    webhook.status = status
    if status is None:
        webhook.down()
    project.finish("broken", "fixed", "report", code=1)
    project.after(0)
    fix(project, "fixed")
    for _ in range(3):
        project.after(1200)
    webhook.status = 200
    webhook.up()
    project.after(60)
    assert webhook.titles == [
        "[shop] report@2026-03-10T01:00 failed with exit code 1; morning is blocked",
        "[shop] broken@2026-03-10T01:00 failed with exit code 1",
    ]
    assert webhook.messages[1]["message"].startswith("This alert was raised at 2026-03-10 01:00.")


@pytest.mark.slow
def test_quiet_hours_end_with_what_still_matters(alerting, webhook):
    nodes = notifying("broken", "fixed") + REPORT
    project = alerting(nodes, webhook.url, BASELINE, channel="quiet_hours: '00:30-07:00'")
    project.finish("broken", "fixed", "report", code=1)
    project.after(0)
    fix(project, "fixed")
    project.after(5.5 * 3600)
    fix(project, "report")
    project.after(0)
    assert webhook.requests == 0
    project.after(1800)
    assert webhook.titles == [
        "[shop] morning has finished, 30m late",
        "[shop] broken@2026-03-10T01:00 failed with exit code 1",
    ]


@pytest.mark.slow
def test_a_retry_waits_for_the_end_of_quiet_hours(alerting, webhook):
    project = alerting(notifying("a"), webhook.url, channel="quiet_hours: '01:01-02:00'")
    webhook.down()
    fail(project, "a")
    project.after(0)
    webhook.up()
    project.after(120)
    assert webhook.messages == []
    project.after(3600)
    assert len(webhook.messages) == 1


@pytest.mark.slow
def test_a_recovery_is_not_sent_after_the_instance_has_failed_again(alerting, webhook):
    project = alerting(notifying("a"), webhook.url)
    fail(project, "a")
    project.after(0)
    fix(project, "a")
    project.review()
    project.operate("rerun", "a")
    fail(project, "a")
    project.after(0)
    assert [message["type"] for message in webhook.messages] == ["failure", "failure"]


@pytest.mark.slow
def test_a_clock_that_was_ahead_silences_nothing(alerting, webhook):
    project = alerting(notifying("a"), webhook.url)
    right = project.clock.at
    fail(project, "a")
    webhook.down()
    project.clock.at += 20 * 3600
    project.review()
    project.after(0)
    webhook.up()
    project.clock.at = right
    project.after(0)
    project.after(1800)
    assert ["reminder" in title for title in webhook.titles] == [False, True]
