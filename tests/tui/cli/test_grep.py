import os
from datetime import date

import pytest

from dawnline.core.store import retention
from tests.commands import Shell
from tests.projects import DAY

NODES = """
    load: {shell: x, schedule: daily 01:00}
    quiet: {shell: x, schedule: daily 01:00}
    订单: {shell: x, schedule: daily 02:00}
    later: {shell: x, schedule: daily 09:00}
    """
LOAD = f"load@{DAY}T01:00"
on_both_databases = pytest.mark.parametrize("state_url", ["sqlite", "postgres"], indirect=True)


def logged(night, settings=""):
    project = night(NODES, settings)
    project.go_to("02:00")
    project.write_log("load", b"start\r\n\x1b[31mdeadlock\x1b[0m \x80 [/]\r\n")
    project.write_log("quiet", b"")
    project.write_log("订单", b"Deadlock, ")
    project.write_log("订单", b"deadlock")
    project.finish("load", "quiet", "订单", code=1)
    project.operate("rerun", "load")
    project.write_log("load", b"one\ntwo\ndeadlock again\n")
    project.finish("load")
    return project


def grep(project, *arguments):
    return Shell(project.root)("grep", "--day", DAY, *arguments)


@on_both_databases
def test_it_searches_every_attempt_in_order(night):
    reply = grep(logged(night), "deadlock", "--json")
    assert (reply.code, reply.err) == (0, "")
    assert reply.json == [
        {"id": LOAD, "attempt": 1, "line": 2, "text": r"deadlock \x80 [/]"},
        {"id": LOAD, "attempt": 2, "line": 3, "text": "deadlock again"},
        {"id": f"订单@{DAY}T02:00", "attempt": 1, "line": 1, "text": "Deadlock, deadlock"},
    ]


def test_the_options_choose_the_logs_and_the_kind_of_pattern(night):
    project = logged(night)
    assert grep(project, "^DEAD.* again", "-i").out == f"{LOAD}#2:3: deadlock again\n"
    assert len(grep(project, "deadlock", "--node", "LOAD").out.splitlines()) == 2
    assert grep(project, "--fixed", "[/]", "--json").json[0]["attempt"] == 1
    dawnline = Shell(project.root)
    assert len(dawnline.json("grep", "deadlock", "--day", "2026-03-12", "--days", 3)) == 3
    assert dawnline.json("grep", "deadlock", "--day", "2026-03-12", "--days", 2, code=1) == []


@on_both_databases
def test_no_match_is_the_answer_no(night):
    reply = grep(logged(night), "livelock")
    assert (reply.code, reply.out, reply.err) == (1, "", f"No line matches in 4 logs of {DAY}.\n")


def test_bad_usage_exits_2_with_the_cause(night):
    project = logged(night)
    for arguments, cause in [
        (["dead(lock"], "not a valid regular expression: missing ), unterminated subpattern at position 4"),
        (["x", "--node", "laod"], "did you mean 'load'"),
        (["x", "--days", "0"], "--days"),
    ]:
        reply = grep(project, *arguments, "--json")
        assert (reply.code, cause in reply.json["error"]) == (2, True)


def test_a_log_that_cannot_be_read_is_named_and_no_match_is_then_not_a_no(night):
    project = logged(night)
    project.workspace.instances.attempts(project["load"].key)[1].log.unlink()
    found = grep(project, "deadlock")
    assert (found.code, found.err) == (0, f"1 log cannot be read: {LOAD} attempt 2 (the file is gone).\n")
    assert grep(project, "again").code == 3


@on_both_databases
def test_it_says_which_logs_retention_has_deleted(night):
    project = logged(night, "retention: {logs: 1d}")
    for log in project.root.glob(".dawnline/logs/*/*"):
        os.utime(log, (project.clock.now(),) * 2)
    project.go_to("2026-03-14T00:00")
    reply = grep(project, "deadlock", "--node", "load", "--json")
    assert (reply.code, reply.json) == (3, [])
    assert f"Retention has deleted 2 logs: {LOAD} attempt 1, {LOAD} attempt 2." in reply.err


def test_imported_runs_have_no_logs(shell):
    row = "a,2025-03-10,2025-03-10 01:00,2025-03-10 01:05,succeeded"
    history = f"node,scheduled,started,finished,state\n{row}\n"
    dawnline = shell("a: {shell: x, schedule: daily 01:00}", files={"past.csv": history})
    dawnline.json("import", "history", dawnline.root / "past.csv")
    reply = dawnline("grep", "x", "--day", "2025-03-10")
    assert (reply.code, "There is no log for 1 imported run." in reply.err) == (1, True)


@pytest.mark.slow
def test_a_secret_that_the_log_masks_cannot_be_found(shell, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2Xq9zz")
    dawnline = shell(
        """a: {sql: {connection: db, text: "select '${env:TOKEN}' as token"}}""",
        "connections: {db: {type: sqlite, path: db.sqlite}}",
    )
    dawnline("run", "--day", "2025-03-10")
    assert dawnline("grep", "hunter2", "--day", "2025-03-10").code == 1
    every_line = dawnline.json("grep", "^", "--day", "2025-03-10")
    assert [each["text"] for each in every_line] == dawnline("logs", "a@2025-03-10").out.splitlines()
    assert any("${env:TOKEN}" in each["text"] for each in every_line)


@on_both_databases
def test_secrets_that_a_shell_task_prints_are_masked(night, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2Xq9zz")
    project = night(
        """load: {shell: x, schedule: daily 01:00, env: {KEY: "${env:TOKEN}"}}""",
        "connections: {crm: {type: postgres, host: 127.0.0.1, database: d, user: u, password: s3cr3tPw77}}",
    )
    project.go_to("01:00")
    project.write_log("load", b"refused hunter2Xq9zz\nrefused s3cr3tPw77\n")
    assert [each["text"] for each in grep(project, "refused", "--json").json] == [
        "refused ${env:TOKEN}",
        "refused ${dawnline.yaml:connections.crm.password}",
    ]


def test_a_day_that_retention_has_deleted_is_not_a_no(night):
    project = logged(night)
    with project.workspace.state.database.write() as connection:
        retention.remove_instances(connection, date.fromisoformat(str(DAY)), [project["load"].key])
    reply = grep(project, "again")
    assert (reply.code, f"Retention has deleted instances of {DAY}" in reply.err) == (3, True)
    kept = grep(project, "again", "--node", "quiet")
    assert (kept.code, "Retention" in kept.err) == (1, False)


@on_both_databases
def test_a_log_of_many_chunks_is_searched_to_its_end(night):
    project = night(NODES)
    project.go_to("01:00")
    for _ in range(10):  # Each write ends in the middle of the word.
        project.write_log("load", b"lock\n" + (b"x" * 1023 + b"\n") * 1024 + b"dead")
    found = grep(project, "^deadlock$", "--json").json
    assert [each["line"] for each in found] == [1 + 1025 * number for number in range(1, 10)]
