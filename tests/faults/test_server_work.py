"""An attempt is killed or failed only once its database server has stopped the work. Otherwise it is lost."""

import json
from dataclasses import replace

import psutil
import pytest

from dawnline.core.executors.local.executor import GRACE_SECONDS
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.sql.definition import SqlTask
from tests.commands import PAST, wait_until
from tests.core.executors.site import Site
from tests.servers.maxcompute import MaxCompute, error
from tests.servers.relay import Relay
from tests.servers.replies import replying
from tests.servers.running import HOST, driver

LOAD = f"load@{PAST}"
# It waits for a row that the test has locked. MariaDB does not notice meanwhile that its client has gone.
BLOCKED = "update t set a = a + 1"
CATCHES = {
    "postgres": """do $$ begin
        begin perform pg_sleep(3600); exception when query_canceled then null; end;
        update t set a = 1;
    end $$""",
    "mysql": """begin not atomic
        declare continue handler for 1317, sqlexception begin end;
        do sleep(3600);
        update t set a = 1;
    end""",
}


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path)
    yield made
    made.close()


@pytest.fixture
def locked(server):
    """A server on which BLOCKED waits until the test ends."""
    yield from _holding_a_lock(server)


@pytest.fixture
def lone_user(mysql, mysql_admin):
    """A login with no room for the second connection that a kill needs. BLOCKED waits there."""
    user = f"lone_{mysql.database}"
    mysql_admin.rows(
        f"create user {user} identified by 'Wombat' with max_user_connections 1",
        f"grant all on {mysql.database}.* to {user}",
    )
    for _ in _holding_a_lock(mysql):
        yield replace(mysql, user=user, password="Wombat")


@pytest.fixture
def watcher(mysql, mysql_admin):
    """A login that sees the statements of all users."""
    return replace(mysql_admin, database=mysql.database)


@pytest.fixture
def maxcompute(monkeypatch):
    driver("odps")
    monkeypatch.setenv("no_proxy", HOST)
    service = MaxCompute(outcomes={"update": ("Running", "")})
    with replying(service) as address:
        service.endpoint = f"{address}/api"
        yield service


def _holding_a_lock(login):
    login.rows("create table t (a int)", "insert into t values (0)")
    with login.connect() as connection, connection.cursor() as cursor:
        cursor.execute("begin")
        cursor.execute("select * from t for update")
        yield login


def start(site, connection_type, settings, text=BLOCKED, grace=GRACE_SECONDS):
    connections = {"crm": Connection("crm", connection_type, settings)}
    return site.start(SqlTask("crm", text, "load.sql"), grace, connections=connections)


def project(login, keys=""):
    task = f"sql: {{connection: crm, text: '{BLOCKED}'}}"
    nodes = f"load: {{{task}, retries: 2, retry_delay: 1s, valid_until: 2025-12-31, {keys}}}"
    return nodes, f"connections: {{crm: {json.dumps({'type': login.type, 'url': login.url})}}}"


def shoot_the_task(site, attempt):
    processes = psutil.Process(site.wrapper(attempt)).children(recursive=True)
    [task] = [each for each in processes if {"-m", "task"} & set(each.cmdline())]
    task.kill()


def test_a_statement_that_catches_the_cancellation_does_not_go_on(server, site):
    server.rows("create table t (a int)", "insert into t values (0)")
    executor, attempt, _ = start(site, server.type, server.settings, CATCHES[server.type], grace=60)
    wait_until(lambda: server.is_running("sleep"))
    assert site.stop(executor, attempt).state == "killed"
    assert not server.is_running("sleep")
    assert server.rows("select a from t") == [(0,)]


@pytest.mark.parametrize("adopted", [False, True])
def test_a_kill_that_cannot_reach_the_server_is_lost(lone_user, watcher, site, adopted):
    executor, attempt, job = start(site, "mysql", lone_user.settings, grace=0.1)
    wait_until(lambda: watcher.is_running(BLOCKED))
    if adopted:
        executor.close()
        outcome = site.outcome(site.adopt(attempt, job, stopping=True))
    else:
        outcome = site.stop(executor, attempt)
    assert watcher.is_running(BLOCKED)
    assert (outcome.state, outcome.may_still_run) == ("lost", True)
    assert "load.sql:1 may still be running on crm (session " in outcome.reason


def test_a_task_that_is_shot_is_known_to_be_cancelled_by_every_engine_that_adopts_it(locked, site):
    executor, attempt, job = start(site, locked.type, locked.settings)
    wait_until(lambda: locked.is_running(BLOCKED))
    shoot_the_task(site, attempt)
    outcomes = [
        site.outcome(executor),
        site.outcome(site.adopt(attempt, job)),
        site.outcome(site.adopt(attempt._replace(handle="an earlier boot"), job, stopping=True)),
    ]
    assert [each.state for each in outcomes] == ["lost", "lost", "killed"]  # The last was being stopped.
    assert not any(each.may_still_run for each in outcomes)
    assert not locked.is_running(BLOCKED)
    assert "SIGKILL" in outcomes[0].reason


def test_a_statement_is_cancelled_after_a_restart_of_the_machine(locked, site):
    executor, attempt, job = start(site, locked.type, locked.settings)
    wait_until(lambda: locked.is_running(BLOCKED))
    executor.close()
    wrapper = psutil.Process(site.wrapper(attempt))
    for process in (wrapper, *wrapper.children(recursive=True)):
        process.kill()
    outcome = site.outcome(site.adopt(attempt._replace(handle="an earlier boot"), job))
    assert (outcome.state, outcome.may_still_run, locked.is_running(BLOCKED)) == ("lost", False, False)


def test_an_error_that_the_server_reports_is_a_plain_failure(server, site):
    executor, _, _ = start(site, server.type, server.settings, "select * from absent")
    assert site.outcome(executor).state == "failed"


def test_a_broken_connection_is_a_failure_once_its_session_is_gone(server, site):
    with Relay(server.port) as relay:
        through = replace(server, port=relay.port)
        query = {"postgres": "select pg_sleep(3600)", "mysql": "select sleep(3600)"}[server.type]
        executor, _, _ = start(site, server.type, through.settings, query)
        wait_until(lambda: server.is_running(query))
        relay.drop_clients()
        if server.type == "postgres":
            server.rows(f"select pg_terminate_backend(pid) from pg_stat_activity where query = '{query}'")
        else:
            [(number,)] = server.rows(
                f"select id from information_schema.processlist where info like '/*%{query}'"
            )
            server.rows(f"kill {number}")
        assert site.outcome(executor).state == "failed"


@pytest.mark.slow
def test_a_broken_connection_is_lost_and_its_statement_is_cancelled(locked, site):
    with Relay(locked.port) as relay:
        executor, _, _ = start(site, locked.type, replace(locked, port=relay.port).settings)
        wait_until(lambda: locked.is_running(BLOCKED))
        relay.drop_clients()
        outcome = site.outcome(executor)
        assert not locked.is_running(BLOCKED)
    assert (outcome.state, outcome.may_still_run) == ("lost", False)
    assert "its statement was cancelled on crm" in outcome.reason


@pytest.mark.slow
def test_a_maxcompute_job_that_cannot_be_stopped_is_lost_and_named(maxcompute, site):
    executor, attempt, _ = start(site, "maxcompute", maxcompute.settings, grace=0.1)
    wait_until(lambda: "job0" in site.log(attempt).read_text())
    maxcompute.faults["job0"] = [(503, "unavailable")] * 1000
    outcome = site.stop(executor, attempt)
    assert (outcome.state, maxcompute.jobs[0].status) == ("lost", "Running")
    assert "(MaxCompute instance job0)" in outcome.reason


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "reply", "state"),
    [
        ("job0", error(403, "NoPermission", "the key is disabled"), "lost"),
        ("instances$", (504, "gateway timeout"), "lost"),
        ("instances$", error(403, "NoPermission", "the key is disabled"), "failed"),
    ],
)
def test_a_maxcompute_job_of_unknown_fate_is_lost(maxcompute, site, path, reply, state):
    maxcompute.faults[path] = [reply]
    executor, _, _ = start(site, "maxcompute", maxcompute.settings)
    assert site.outcome(executor).state == state


@pytest.mark.slow
def test_a_timeout_that_is_not_confirmed_is_lost_with_both_reasons(lone_user, watcher, shell):
    dawnline = shell(*project(lone_user, "timeout: 1h, retry_on: [failure, timeout]"))
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: watcher.is_running(BLOCKED))
    workflow = next(dawnline.root.glob("workflows/*.yaml"))
    workflow.write_text(workflow.read_text().replace("timeout: 1h", "timeout: 1s"))
    assert dawnline("deploy", "--yes").code == 0
    assert run.wait(60) == 1
    shown = dawnline.json("show", LOAD)
    assert (shown["state"], len(shown["history"])) == ("lost", 1)
    assert shown["reason"].startswith("timed out after 1s; ")
    assert "max_user_connections" in shown["reason"]


@pytest.mark.slow
def test_a_worker_reports_it_so_that_nothing_follows_from_the_stop(lone_user, watcher, cluster):
    site = cluster(*project(lone_user))
    site.worker()
    site.desk.start("run", "--day", PAST)
    wait_until(lambda: watcher.is_running(BLOCKED))
    assert site.desk("mark-success", LOAD, "--yes").code != 2
    wait_until(lambda: site.desk.json("show", LOAD)["history"][0]["state"] != "running")
    shown = site.desk.json("show", LOAD)
    assert (shown["state"], len(shown["history"])) == ("lost", 1)
    assert "may still be running on crm" in shown["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(("connections", "state"), [(1, "lost"), (9, "killed")])
def test_a_comparison_is_killed_only_once_its_query_has_stopped(
    lone_user, watcher, shell, connections, state
):
    watcher.rows(f"alter user {lone_user.user} with max_user_connections {connections}")
    metric = "{name: slow, source_sql: 'select a from t lock in share mode', target_sql: select 1}"
    sides = "source: {connection: crm, table: t}, target: {file: t.csv}"
    nodes = f"load: {{compare: {{{sides}, metrics: [{metric}]}}}}"
    dawnline = shell(nodes, project(lone_user)[1], {"t.csv": "a\n0\n"})
    run = dawnline.start("run", "--day", PAST)
    wait_until(lambda: watcher.is_running("share mode") or run.poll() is not None)
    dawnline("kill", LOAD, "--yes")
    assert run.wait(60) == 1
    assert dawnline.states() == {"load": state}, dawnline("logs", LOAD).out
    assert watcher.is_running("share mode") == (state == "lost")
