import json
import socket
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import PAST, wait_until
from tests.core.tasks.attempts import job_of, read_until, run, started
from tests.servers.running import HOST

# MariaDB notices by itself that the client of a SLEEP() has gone, so that would prove nothing.
ENDLESS = {"postgres": "select pg_sleep(3600)", "mysql": "select benchmark(1e12, md5('a'))"}
STUBBORN = """do $$ begin loop
    begin perform pg_sleep(3600); exception when query_canceled then null; end;
end loop; end $$"""


def job_on(login, root, text):
    connections = {"crm": Connection("crm", login.type, login.settings)}
    return job_of(root, SqlTask("crm", text, "load.sql"), connections=connections)


def project_on(shell, login, text, keys="", **settings):
    connection = json.dumps({"type": login.type, **(settings or {"url": login.url})})
    nodes = f"load: {{sql: {{connection: crm, file: load.sql, parse: false}}, {keys}}}"
    return shell(nodes, f"connections: {{crm: {connection}}}", {"load.sql": text})


def test_the_log_has_notices_and_the_line_of_an_error_and_the_transaction_is_undone(server, tmp_path):
    text = """create table t (a int); insert into t values (1); drop table if exists absent;
begin; insert into t values (2);
select a
  from from t"""
    code, log = run(job_on(server, tmp_path, text))
    assert (code, server.rows("select * from t")) == (1, [(1,)])
    assert {"postgres": '    NOTICE: table "absent"', "mysql": "    Note 1051: "}[server.type] in log
    assert "error: load.sql:3: " in log
    assert log.endswith("line 4: from from t\n")


@pytest.mark.parametrize("by", ["kill", "timeout"])
def test_the_query_is_gone_from_its_server_when_the_instance_has_ended(server, shell, by):
    server.rows("create table t (a int)")
    query = ENDLESS[server.type]
    text = f"begin; insert into t values (1); {query}; commit"
    dawnline = project_on(shell, server, text, "timeout: 2s" * (by == "timeout"))
    process = dawnline.start("run", "--day", PAST)
    if by == "kill":
        wait_until(lambda: server.is_running(query))
        commands = [each.cmdline() for each in psutil.Process(process.pid).children(recursive=True)]
        assert "Quokka" not in str(commands)
        assert [b"Quokka" in job.read_bytes() for job in dawnline.root.rglob("*.job")] == [False]
        assert dawnline("kill", f"load@{PAST}", "--yes").code == 0
        wait_until(lambda: dawnline.states() == {"load": "killed"})
    else:
        assert process.wait(60) == 1
        assert "timed out" in dawnline.json("show", f"load@{PAST}")["reason"]
    assert not server.is_running(query)
    assert server.rows("select * from t for update nowait") == []
    log = dawnline("logs", f"load@{PAST}").out
    assert by == "timeout" or log.endswith("interrupted: the rest of the script was not run\n")


@pytest.mark.parametrize("query", [STUBBORN, ENDLESS["postgres"]])
def test_postgres_ends_a_query_that_catches_the_cancellation_or_whose_task_is_shot(postgres, tmp_path, query):
    with started(job_on(postgres, tmp_path, query)) as process:
        wait_until(lambda: postgres.is_running("pg_sleep"))
        if query == STUBBORN:
            process.terminate()
            assert (process.wait(60), postgres.is_running("pg_sleep")) == (143, False)
    wait_until(lambda: not postgres.is_running("pg_sleep"))


def test_a_query_that_cannot_be_cancelled_is_owned_up_to(mysql, mysql_admin, tmp_path):
    mysql_admin.rows(
        "create user lone with max_user_connections 1", f"grant all on {mysql.database}.* to lone"
    )
    with started(job_on(replace(mysql, user="lone", password=""), tmp_path, "do sleep(3600)")) as process:
        wait_until(lambda: replace(mysql_admin, database=mysql.database).is_running("sleep"))
        process.terminate()
        assert "max_user_connections" in read_until(process, "may still be at work")
        mysql_admin.rows("alter user lone with max_user_connections 2")
        assert process.wait(60) == 143


def test_a_task_that_is_still_connecting_can_be_stopped(server, tmp_path):
    with socket.create_server((HOST, 0)) as mute:
        job = job_on(replace(server, port=mute.getsockname()[1]), tmp_path, "select 1")
        with started(job) as process, mute.accept()[0]:
            process.terminate()
            assert process.wait(60) == 143


@pytest.mark.parametrize("in_url", [True, False])
def test_a_literal_password_works_and_is_nowhere_to_be_seen(server, shell, in_url):
    server.rows("create table t (a text)", f"insert into t values ('{server.password}')")
    wrong = replace(server, password="Wr0ngWombat")
    dawnline = project_on(shell, wrong, "select a from t", **({} if in_url else wrong.settings))
    instance = f"load@{PAST}"
    replies = [dawnline("run", "--day", PAST), dawnline("logs", instance), dawnline("test", "load")]
    assert [reply.code for reply in replies] == [1, 0, 1]
    assert "error: cannot open crm: " in replies[1].out
    file = dawnline.root / "dawnline.yaml"
    right = server.url.split(":")[2].partition("@")[0] if in_url else server.password
    file.write_text(file.read_text().replace(wrong.password, right), "utf-8")
    replies += [
        dawnline("rerun", instance, "--yes"),
        dawnline("run", "--day", PAST),
        dawnline("logs", instance),
    ]
    assert dawnline.states() == {"load": "succeeded"}
    assert "${dawnline.yaml:connections.crm." in replies[-1].out
    replies += [
        dawnline(*words, "--json") for words in (["show", instance], ["nodes"], ["audit"], ["status"])
    ]
    stored = [path.read_bytes() for path in (dawnline.root / ".dawnline").rglob("*") if path.is_file()]
    assert not [word for word in ("Wombat", "Tr0ub4dor", "Quokka") if word in str([replies, stored])]


def test_a_connection_lost_among_the_rows_is_a_plain_error(server, tmp_path):
    query, end = {
        "postgres": (
            "select generate_series(1, 1e12)",
            "select pg_terminate_backend(pid) from pg_stat_activity where query like 'select generate%'",
        ),
        "mysql": ("select seq from seq_1_to_1000000000000", f"kill user {server.user}"),
    }[server.type]
    with started(job_on(server, tmp_path, query)) as process:
        wait_until(lambda: server.is_running(query))
        with suppress(Exception):  # MariaDB ends the session that asks, too
            server.rows(end)
        log = process.communicate(timeout=60)[0]
    assert (process.returncode, "error: load.sql:1: " in log, "Traceback" in log) == (1, True, False), log
