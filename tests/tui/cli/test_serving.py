"""Where the state is, moving it, and what watches the engine."""

import re
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.commands import PAST, wait_until
from tests.projects import write_project
from tests.servers.webhook import TOKEN

NODES = "a: {shell: echo hello, expected: 1m}\nb: {shell: exit 3, after: [a]}"


def test_moving_keeps_everything_and_leaves_one_state(shell, postgres_state):
    dawnline = shell(NODES)
    dawnline("run", "--day", PAST)
    questions = [("ls", "--day", PAST), ("audit",), ("versions",), ("logs", f"a@{PAST}")]
    before = [dawnline.json(*each) for each in questions]
    write_project(dawnline.root, NODES, f"database: {postgres_state}")
    assert "`dawnline move-state` moves it there" in dawnline("ls").err
    assert dawnline("move-state").code == 2
    assert dawnline.json("move-state", "--yes")["files"] == 2
    elsewhere = shell(NODES, f"database: {postgres_state}")
    assert [elsewhere.json(*each) for each in questions] == before
    dawnline("deploy", "--yes")
    assert "differ" not in elsewhere("ls").err
    assert elsewhere("rerun", f"b@{PAST}", "--yes").code == 0
    assert "no state to move" in dawnline("move-state", "--yes").err
    assert not [
        file
        for file in dawnline.root.glob(".dawnline/*")
        if file.is_file() and b"Quokka" in file.read_bytes()
    ]
    write_project(dawnline.root, NODES)
    assert "has no `database`: put it back" in dawnline("ls").err


def test_state_moves_neither_from_under_an_engine_nor_onto_other_state(shell, postgres_state):
    dawnline = shell("a: {}")
    engine = dawnline.serve()
    write_project(dawnline.root, "a: {}", f"database: {postgres_state}")
    assert f"an engine is alive (pid {engine.pid})" in dawnline("move-state", "--yes").err
    engine.terminate()
    engine.wait()
    shell("a: {}", f"database: {postgres_state}")("ls")
    assert "already holds state" in dawnline("move-state", "--yes").err
    assert (dawnline.root / ".dawnline/state.db").exists()


def test_a_broken_file_leaves_the_state_where_it_was_and_another_project_is_refused(
    shell, postgres_state, monkeypatch
):
    monkeypatch.setenv("STATE", postgres_state)
    dawnline, other = (shell(NODES, "database: ${env:STATE}") for _ in range(2))
    dawnline("run", "--day", PAST)
    (dawnline.root / "dawnline.yaml").write_text("database: [")
    assert dawnline.states() == {"a": "succeeded", "b": "failed"}
    (other.root / "dawnline.yaml").write_text("project: other\ndatabase: ${env:STATE}")
    assert "holds the project shop" in other("ls").err
    monkeypatch.delenv("STATE")
    assert "database: the environment variable STATE is not set" in other("ls").err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (
            "database: mysql://etl:hunter2@db/x",
            "dawnline.yaml:2: database: expected a URL like postgresql://",
        ),
        ("executor: {type: celery}", "'type: celery' and a 'broker' go together"),
        ("executor: {type: celery, broker: 'redis://:hunter2@q'}", "need a 'database' in PostgreSQL"),
        ("executor: {type: celery, broker: 'hunter2'}", "expected a URL that starts with redis://"),
        ("executor: celry", "did you mean 'celery'"),
        ("heartbeat: ftp://hunter2", "expected a URL that starts with http://"),
    ],
)
def test_a_mistake_is_named_without_its_secret(shell, settings, cause):
    reply = shell(NODES, settings)("validate")
    assert (reply.code, cause in reply.err, "hunter2" in reply.err) == (2, True, False), reply.err


@pytest.mark.slow
def test_the_engine_serves_metrics_on_loopback_and_calls_its_heartbeat(shell, webhook):
    dawnline = shell(
        "a: {shell: 'true', schedule: 'daily 23:59', expected: 1m}",
        f"""
        baselines: {{'the "report"': {{nodes: [a], committed: "30:00"}}}}
        heartbeat: {{url: "{webhook.url.replace("json", "http")}", every: 1s}}
        """,
    )
    webhook.status = 503
    dawnline("pause", "--pool", "default", "--until", "1h", "--yes")
    engine = dawnline.start("serve", "--metrics", "0")
    wait_until(lambda: "heartbeat URL: the server answered 503" in engine.output.read_text())
    port = re.search(r"on 127.0.0.1, port (\d+)", engine.output.read_text())[1]
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["dawnline_engine_live",] == values["dawnline_engine_leading",] == 1
    assert sum(value for key, value in values.items() if key[0] == "dawnline_instances") == 1
    assert values["dawnline_pool_slots", "default"] == 8
    assert values["dawnline_paused", "person", "default", "pool"] == 1
    assert {("dawnline_engine_lag_seconds",), ("dawnline_baseline_margin_seconds", 'the "report"')} <= set(
        values
    )
    wait_until(lambda: webhook.requests > 1)
    assert TOKEN not in engine.output.read_text()
    assert dawnline.start("serve", "--metrics", port).wait() == 3


@pytest.mark.slow
def test_the_engine_that_a_console_left_behind_yields_to_serve_and_ends(shell):
    dawnline = shell("a: {}")
    dawnline("ls")
    left_behind = dawnline.start("serve", "--for-console")
    wait_until(lambda: dawnline("status").code == 0)
    serve = dawnline.serve()
    assert left_behind.wait(60) == 0
    assert dawnline.json("status")["engine"]["pid"] == serve.pid
