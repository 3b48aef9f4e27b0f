"""How escalations and the fields for programs reach a real webhook."""

import pytest

from dawnline.core.model.requests import Acknowledge
from tests.core.baselines.alerts.projects import BASELINE, REPORT, fail, fix, outcomes

pytestmark = pytest.mark.slow
PAGED = "owners: {ingest: {escalate: {after: 20m, to: [c]}}}\n"


def owned(*names):
    return "".join(f"{name}: {{shell: x, schedule: daily 01:00, owner: ingest}}\n" for name in names)


def test_a_retry_sends_the_same_fields_and_the_urls_own_fields_stay(alerting, webhook):
    nodes = REPORT.replace("}", """, owner: 'a "b" ${c}'}""")
    n = alerting(nodes, f"{webhook.url}?:message=node&:project=mine", BASELINE)
    webhook.down()
    fail(n, "report")
    n.after(0)
    webhook.up()
    n.after(120)
    (message,) = webhook.messages
    about = {
        "kind": "error",
        "instance": "report@2026-03-10T01:00",
        "owner": 'a "b" ${c}',
        "baselines": ["morning"],
        "estimate": "2026-03-10T01:10:00+00:00",
    }
    assert about.items() <= message.items()
    assert message["events"][0] == {"id": message["event"], "node": "report", **about}
    assert (message["alert_kind"], message["environment"], message["event_count"]) == ("problem", None, 2)
    assert (message["project"], "failed" in message["node"]) == ("mine", True)


def test_forty_failures_are_one_page_and_one_recovery(alerting, webhook):
    names = [f"n{number}" for number in range(40)]
    report = f"report: {{schedule: daily 01:00, after: [{', '.join(names)}]}}"
    n = alerting(owned(*names) + report, webhook.url, PAGED + BASELINE.replace("[c]", "[]"))
    for first in range(0, 40, 10):
        n.finish(*names[first : first + 10], code=1)
        n.review()
        n.go_to(n.clock.at + 10)
    for seconds in (1160, 10, 10, 10):
        n.after(seconds)
    (page,) = webhook.messages
    assert page["title"].startswith("[shop] Escalation: 40 instances failed")
    assert "nobody acknowledged or fixed" in page["message"]
    assert [page[name] for name in ("event", "instance", "kind", "owner")] == [None, None, "error", "ingest"]
    assert {event["node"] for event in page["events"]} == set(names)
    fix(n, *names)
    n.after(0)
    assert webhook.titles[1:] == ["[shop] 40 instances have recovered"]


@pytest.mark.parametrize("action", ["muted", "rerun"])
def test_an_escalation_that_waits_is_dropped_once_somebody_acts(alerting, webhook, action):
    n = alerting(owned("a"), webhook.url, PAGED, "quiet_hours: '01:10-02:00'")
    fail(n, "a")
    n.after(0)
    n.after(1200)
    assert outcomes(n) == [("pending", None)]
    if action == "muted":
        n.ask(Acknowledge(1, 3600))
    else:
        n.operate("rerun", "a")
    n.after(3000)
    assert (outcomes(n), webhook.messages) == ([("dropped", f"{action} before it was sent")], [])


def test_each_title_names_the_environment(alerting, webhook):
    n = alerting(owned("load"), webhook.url, PAGED + "environments: {dev: {default: true}}\n")
    fail(n, "load")
    n.after(0)
    n.after(1260)
    fix(n, "load")
    n.after(0)
    escalation, recovery = webhook.titles
    assert escalation.startswith("[shop] [dev] Escalation: load@2026-03-10T01:00 failed")
    assert recovery.startswith("[shop] [dev] load@2026-03-10T01:00 ")
