"""From a late file or a failure, through a real engine, to an owner's webhook."""

from contextlib import closing

import pytest

from tests.commands import PAST, wait_until
from tests.servers.webhook import Webhook

UNTIL = "valid_until: 2025-12-31"


@pytest.mark.slow
def test_only_the_failure_that_nobody_acknowledges_is_escalated_across_a_crash(shell, webhook):
    with closing(Webhook()) as pager:
        dawnline = shell(
            f"""
            seen: {{shell: exit 1, owner: other, {UNTIL}}}
            late_file: {{check: {{path: never.csv, max_checks: 1}}, owner: Ingest, {UNTIL}}}
            """,
            f"""
            channels: {{chat: "{webhook.url}", pager: "{pager.url}"}}
            owners:
              ingest: {{notify: [chat], escalate: {{after: 6s, to: [pager]}}}}
              other: {{notify: [chat], escalate: {{after: 6s, to: [pager]}}}}
            """,
        )
        engine = dawnline.serve()
        dawnline("run", "--node", "seen", "--day", PAST)
        dawnline("ack", wait_until(lambda: dawnline.json("events"))[0]["id"], "--for", "1s")
        dawnline("run", "--node", "late_file", "--day", PAST)
        wait_until(lambda: [each["state"] for each in dawnline.json("alerts")] == ["delivered"] * 2)
        alert = webhook.messages[1]
        assert [alert[name] for name in ("event", "kind", "node", "owner")] == [
            2,
            "error",
            "late_file",
            "Ingest",
        ]
        assert [alert[name] for name in ("baselines", "estimate", "environment")] == [[], None, None]
        engine.kill()
        engine.wait()
        dawnline.serve()
        (page,) = wait_until(lambda: pager.messages)
        assert (page["alert_kind"], page["instance"]) == ("escalation", alert["instance"])
        assert [each["kind"] for each in dawnline.json("alerts")] == ["problem", "problem", "escalation"]
        assert [each["escalated_to"] for each in dawnline.json("events")] == [[], ["pager"]]
        assert "escalated to pager at" in dawnline("events").out
