"""From a real failure, through a real engine, to real servers."""

import pytest

from tests.commands import PAST, wait_until

# Nothing is due today, so an engine starts only what a test asks for.
UNTIL = "valid_until: 2025-12-31"
NODES = "\n".join(
    [
        f"root: {{shell: 'echo disk full; exit 1', owner: data-eng, {UNTIL}}}",
        *(f"n{i}: {{shell: 'true', after: [root], {UNTIL}}}" for i in range(199)),
        f"report: {{after: [{', '.join(f'n{i}' for i in range(199))}], {UNTIL}}}",
    ]
)


@pytest.fixture
def dawnline(shell, webhook, smtp):
    return shell(
        NODES,
        f"""
        channels: {{hook: "{webhook.url}", mail: "{smtp.url}"}}
        baselines:
          morning: {{nodes: [report], committed: "06:00", notify: [hook, mail]}}
          other: {{nodes: [n1, n2], committed: "07:00", notify: [hook]}}
        """,
    )


def delivered(dawnline):
    return [each["state"] for each in dawnline.json("alerts")] == ["delivered"] * 2


@pytest.mark.slow
def test_a_failure_with_200_descendants_is_one_message_on_each_channel(dawnline, webhook, smtp):
    dawnline.serve()
    assert dawnline("run", "--day", PAST).code == 1
    wait_until(lambda: delivered(dawnline))
    (message,), (mail,) = webhook.messages, smtp.messages
    assert "root@" in message["title"]
    assert "disk full" in mail.get_body(("plain",)).get_content()
    (event,) = dawnline.json("events", "--day", PAST)
    assert (event["kind"], event["state"], event["baselines"]) == ("error", "open", ["morning", "other"])
    assert dawnline.json("ack", event["id"], "--for", "2h")["state"] == "acknowledged"
    stored = (path for path in (dawnline.root / ".dawnline").rglob("*") if path.is_file())
    assert not [path for path in stored if b"hunter2" in path.read_bytes()]


@pytest.mark.slow
def test_it_arrives_although_the_webhook_was_down_and_the_engine_was_killed(dawnline, webhook):
    webhook.down()
    engine = dawnline.serve()
    dawnline("run", "--day", PAST)
    wait_until(lambda: any(each["error"] for each in dawnline.json("alerts")))
    engine.kill()
    engine.wait()
    webhook.up()
    dawnline.serve()
    wait_until(lambda: delivered(dawnline))
    assert len(webhook.messages) == 1


@pytest.mark.slow
def test_run_with_no_engine_tells_of_its_failure_before_it_returns(dawnline, webhook):
    assert dawnline("run", "--day", PAST).code == 1
    assert len(webhook.messages) == 1
    dawnline("mark-success", f"root@{PAST}", "--yes")
    assert [event["state"] for event in dawnline.json("events", "--day", PAST)] == ["resolved"]
