"""Pauses hold work while a real database is down, and after an engine has died."""

from contextlib import suppress

import pytest

from dawnline.core.executors.router import ExecutorRouter
from tests.commands import PAST, wait_until
from tests.servers.databases import new_database, restartable_postgres

NODES = """
first: {sql: {connection: crm, text: "create table loaded (n int); create table fixed as select 1 as n"}}
arrived: {after: [first], check: {connection: crm, sql: "select count(*) > 0 from ready", every: 1s}}
gate: {after: [first], shell: "until [ -e open ]; do sleep 0.05; done"}
load: {after: [gate], sql: {connection: crm, text: "insert into loaded values (1)"}}
script: {after: [gate], uses: [crm], shell: "touch script_ran"}
same:
  after: [gate]
  compare:
    source: {connection: crm, table: fixed}
    target: {connection: crm, table: fixed}
    row_count: true
elsewhere: {after: [gate], shell: "true"}
"""


@pytest.mark.slow
def test_nothing_that_uses_a_paused_connection_starts_even_across_a_restart(shell):
    with restartable_postgres() as (admin, server):
        login = new_database(admin)
        login.rows("create table ready (n int)")
        dawnline = shell(NODES, f"connections: {{crm: {{type: postgres, url: '{login.url}'}}}}")

        def check():
            return dawnline.json("show", f"arrived@{PAST}")

        def attempts():
            return {each["node"]: each["attempts"] for each in dawnline.json("ls", "--day", PAST)}

        dawnline.json("deploy", "--yes")
        engine = dawnline.serve()
        dawnline.json("backfill", "--from", PAST, "--to", PAST, "--yes")
        wait_until(lambda: (check()["check"] or {}).get("probes", 0) > 1)
        server.stop()
        dawnline.json("pause", "--connection", "crm", "--yes")
        wait_until(lambda: check()["state"] == "waiting")
        engine.kill()
        engine.wait()
        (dawnline.root / "open").touch()
        dawnline.serve()
        wait_until(lambda: dawnline.states()["elsewhere"] == "succeeded")
        held = {"arrived": 1, "load": 0, "script": 0, "same": 0}
        assert attempts() == {"first": 1, "gate": 1, "elsewhere": 1, **held}
        assert not (dawnline.root / "script_ran").exists()
        for name in held:
            assert [each["kind"] for each in dawnline.json("why", f"{name}@{PAST}")["causes"]] == ["paused"]
        probes = check()["check"]["probes"]

        server.start()
        login.rows("insert into ready values (1)")
        dawnline.json("resume", "--connection", "crm", "--yes")
        wait_until(lambda: set(dawnline.states().values()) <= {"succeeded", "failed"})
        assert set(dawnline.states().values()) == {"succeeded"}
        assert login.rows("select n from loaded") == [(1,)]
        assert check()["check"]["probes"] > probes  # The check goes on with its count.


@pytest.mark.slow
def test_a_pause_holds_an_attempt_that_a_dead_engine_did_not_start(shell, monkeypatch):
    dawnline = shell("a: {shell: echo ran >> runs, rerun: never, valid_until: 2025-12-31}")

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(ExecutorRouter, "start", die)
        dawnline("run", "--day", PAST)
    dawnline.json("pause", "--all", "--yes")
    dawnline.serve()
    shown = dawnline.json("show", f"a@{PAST}")
    assert (shown["state"], shown["attempts"], shown["history"]) == ("waiting", 0, [])
    assert not (dawnline.root / "runs").exists()
    dawnline.json("resume", "--all", "--yes")
    wait_until(lambda: dawnline.states()["a"] == "succeeded")
    assert (dawnline.json("show", f"a@{PAST}")["attempts"], dawnline.read("runs")) == (1, ["ran"])
