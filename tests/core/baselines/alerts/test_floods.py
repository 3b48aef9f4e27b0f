"""Many failures make few messages, and hide nothing that matters."""

import pytest

from tests.core.baselines.alerts.projects import (
    BASELINE,
    REPORT,
    fail,
    fix,
    ids,
    notifying,
    outcomes,
    text_of,
)

pytestmark = pytest.mark.slow
THOUSAND = [f"load_{number}" for number in range(1000)]


@pytest.mark.parametrize("waves", [1, 20], ids=["at once", "over five minutes"])
def test_a_thousand_failures_with_reminders_and_recoveries_are_at_most_25_messages(alerting, webhook, waves):
    project = alerting(notifying(*THOUSAND, "payroll"), webhook.url)
    for wave in range(waves):
        project.finish(*ids(THOUSAND[wave::waves]), code=1)
        project.after(0)
        assert len(webhook.messages) <= 25
        project.after(15)
    told = len(webhook.messages)
    fail(project, "payroll")
    for seconds in (0, 15, 15, 15):
        project.after(seconds)
    assert "payroll@" in text_of(webhook.messages[told:])
    for seconds in [1800 - 300, *[60] * 6] * 3 + [1800]:
        project.after(seconds)
    assert "reminder" in webhook.titles[-1]
    for wave in range(waves):
        fix(project, *THOUSAND[wave::waves])
        project.after(15)
    project.after(300)
    assert len(webhook.messages) <= 25
    alerts = project.workspace.events.alerts()
    assert [alert.state for alert in alerts] == ["delivered"] * len(webhook.messages)
    reported = [event for alert in alerts if alert.kind == "problem" for event in alert.events]
    recovered = [event for alert in alerts if alert.kind == "recovery" for event in alert.events]
    assert (len(reported), len(recovered)) == (1001, 1000)


def test_a_long_flood_slows_down_but_a_new_reason_is_named_within_a_minute(alerting, webhook):
    names = THOUSAND[:240]
    project = alerting(notifying(*names, "payroll"), webhook.url)
    for wave in range(120):
        project.finish(*ids(names[wave::120]), code=1)
        if wave == 100:
            fail(project, "payroll", "the bank's key has expired")
        project.after(30)
        if wave == 101:
            assert "key has expired\n  payroll@" in text_of(webhook.messages[-2:])
    assert len(webhook.messages) <= 18


def test_a_baseline_has_its_own_message_ahead_of_a_flood_and_during_one(alerting, webhook):
    names = THOUSAND[:60]
    project = alerting(notifying(*names) + REPORT, webhook.url, BASELINE)
    project.finish(*ids(names[:30]), "report", code=1)
    project.after(0)
    assert webhook.titles[0].endswith("; morning is blocked")
    assert webhook.titles[6:] == ["[shop] 25 instances failed with exit code 1"]
    project.finish(*ids(names[30:]), code=1)
    fix(project, "report")
    project.after(1)
    assert [title[:27] for title in webhook.titles[7:]] == ["[shop] morning has finished"]


@pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)
def test_a_digest_names_the_rare_failure_and_leaves_out_what_was_fixed(alerting, webhook):
    names = THOUSAND[:200]
    project = alerting(notifying(*names[:100], "payroll", *names[100:], "fixed"), webhook.url)
    project.finish(*ids(names[:10]), code=1)
    project.after(0)
    project.finish(*ids([*names[10:100], "payroll", *names[100:], "fixed"]), code=1)
    project.after(1)
    fix(project, "fixed")
    project.after(50)
    assert len(webhook.messages) == 7
    assert "191 instances failed" in webhook.titles[-1]
    assert "payroll@" in webhook.messages[-1]["message"][:200]
    assert "fixed@" not in text_of(webhook.messages)


@pytest.mark.parametrize("status", [400, 500, 503])
def test_a_channel_that_takes_nothing_is_not_flooded_either(alerting, webhook, status):
    project = alerting(notifying(*THOUSAND[:100]), webhook.url)
    webhook.status = status
    project.finish(*ids(THOUSAND[:100]), code=1)
    project.after(0)
    project.after(60)
    assert webhook.requests <= 15
    assert {error for _, error in outcomes(project)} == {f"HTTP {status}"}
