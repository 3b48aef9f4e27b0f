import time

import pytest

from dawnline.core.store import outbox
from dawnline.core.store.outbox import Alert, AlertState, Tone
from dawnline.core.workspace.workspace import Workspace
from tests.servers.webhook import TOKEN


@pytest.mark.slow
def test_a_test_alert_reaches_each_channel_and_leaves_no_state(shell, webhook, smtp):
    dawnline = shell("a:", f"channels: {{hook: '{webhook.url}', mail: '{smtp.url}'}}")
    assert dawnline.json("alerts", "--test") == [
        {"channel": "hook", "ok": True, "error": None},
        {"channel": "mail", "ok": True, "error": None},
    ]
    assert webhook.titles == [mail["Subject"] for mail in smtp.messages] == ["shop: test alert"]
    webhook.status = 404
    reply = dawnline("alerts", "--test", "HOOK")
    assert (reply.code, reply.out, len(smtp.messages)) == (3, "✗ not sent  hook  HTTP 404\n", 1)
    assert not (dawnline.root / ".dawnline").exists()


@pytest.mark.parametrize(
    ("settings", "words", "cause"),
    [
        ("", ["--test"], "has no channels"),
        ("channels: {hook: '${env:HOOK}'}", ["--test", "hok"], "did you mean 'hook'?"),
        ("channels: {hook: '${env:HOOK}'}", ["--test", f"json://{TOKEN}"], "give a channel's name"),
        ("", ["hook"], "only with --test"),
    ],
)
def test_bad_usage_is_explained(shell, settings, words, cause):
    reply = shell("a:", settings)("alerts", *words)
    assert (reply.code, cause in reply.err, TOKEN in reply.err) == (2, True, False)


@pytest.mark.slow
def test_the_outbox_shows_what_is_undelivered_and_why(shell):
    dawnline = shell("a:", "channels: {hook: '${env:HOOK}'}")
    assert dawnline.json("alerts") == []
    now, delivered = time.time(), AlertState.DELIVERED
    alerts = [
        Alert("hook", (1,), Tone.FAILURE, "a failed", "", now, now, delivered, 1, None, now),
        Alert("hook", (), Tone.WARNING, "b is\n\x1b[2Jslow", "", now, now, tries=3, error="HTTP 500"),
        Alert("hook", (), Tone.SUCCESS, "c is safe", "", now, now + 3600),
    ]
    with Workspace.open(dawnline.root) as workspace, workspace.state.database.write() as connection:
        outbox.add(connection, alerts)
    reply = dawnline("alerts")
    sent, failing, deferred = (" ".join(line.split()[2:]) for line in reply.out.splitlines()[1:])
    assert (sent, failing) == ("hook ✓ delivered 1 a failed", "hook ✗ pending 3 HTTP 500 b is slow")
    assert deferred.startswith("hook ○ pending, quiet until ")
    assert "no engine is alive" in reply.err
    assert "✗ 1 alert cannot be delivered" in dawnline("status").out
    assert dawnline.json("status", code=1)["failing_alerts"] == 1
    last = dawnline.json("alerts", "-n", 2)
    assert [(each["state"], each["tries"], each["error"]) for each in last] == [
        ("pending", 3, "HTTP 500"),
        ("pending", 0, None),
    ]
