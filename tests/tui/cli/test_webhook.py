"""The webhook of `serve --listen`, called over loopback."""

import json
import re
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from dawnline.core.common import limits
from dawnline.core.common.errors import UnreachableError
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.webhook.rates import RateLimit
from dawnline.tui.webhook.server import serving_webhook
from tests.commands import wait_until
from tests.projects import write_project

pytestmark = pytest.mark.slow

TOKEN = "Quokka-token"
NODES = """
    load: &hook {schedule: manual, params: {n: "0"}, webhook: {token: "${env:HOOK}"}}
    导出: {<<: *hook, shell: 'echo "$n" >> ran.txt'}
    held: {<<: *hook}
    frozen: {schedule: manual, after: [held], paused: true}
    paused: {<<: *hook, paused: true}
    unset: {schedule: manual, webhook: {token: "${env:NOT_SET}"}}
    private: {schedule: manual}
"""
both_databases = pytest.mark.parametrize("database", ["sqlite", "postgres"])


def call(port, path, body=None, token=TOKEN, method="POST"):
    """Return the status and the JSON of the reply."""
    headers = {} if token is None else {"Authorization": f"Bearer {token}"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, quote(path), json.dumps(body) if isinstance(body, dict) else body, headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())


def at_once(port, path, bodies, token=TOKEN):
    barrier = threading.Barrier(len(bodies))

    def send(body):
        barrier.wait()
        return call(port, path, body, token)

    with ThreadPoolExecutor(len(bodies)) as threads:
        return list(threads.map(send, bodies))


def settings_for(request, database):
    return f"database: {request.getfixturevalue('postgres_state')}" if database == "postgres" else ""


def serve(dawnline):
    process = dawnline.start("serve", "--listen", "0")
    found = wait_until(lambda: re.search(r"webhook is on 127.0.0.1, port (\d+)", process.output.read_text()))
    return process, int(found[1])


@contextmanager
def listening(dawnline, *, engine=True):
    """Serve in this process, where a test can lower the limits."""
    with Workspace.open(dawnline.root) as workspace, serving_webhook(workspace, "127.0.0.1", 0) as port:
        if engine:
            workspace.hosting.start()
        yield workspace, port


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("HOOK", TOKEN)


@both_databases
def test_200_calls_at_once_make_one_run_for_each_key(request, shell, database):
    dawnline = shell(NODES, settings_for(request, database))
    process, port = serve(dawnline)
    bodies = [{"key": f"k{n % 100}", "params": {"n": n % 100}} for n in range(200)]
    replies = at_once(port, "/trigger/导出", bodies)
    assert {status for status, _ in replies} == {200}
    for (_, first), (_, second) in zip(replies[:100], replies[100:], strict=True):
        assert first["instances"] == second["instances"] == [f"导出@run-{first['run']}"]
        assert first["created"] != second["created"]
    wait_until(lambda: len(dawnline.json("ls", "--state", "succeeded")) == 100)
    assert sorted(map(int, dawnline.read("ran.txt"))) == list(range(100))
    callers = Counter(each["user"] for each in dawnline.json("audit", "-n", 1000))
    assert callers["webhook from 127.0.0.1"] == 100
    with socket.create_connection(("127.0.0.1", port)):
        process.terminate()
        assert process.wait() == 0
    assert not re.search(f"{TOKEN}|Traceback|without waiting", process.output.read_text())


REFUSED = [
    (401, "token is missing or wrong", "/trigger/load", {}, "wrong"),
    (401, "token is missing or wrong", "/trigger/load", {}, "Quokka-tokén"),
    (401, "token is missing or wrong", "/trigger/load", {}, None),
    (401, "token is missing or wrong", "/trigger/unset", {}, ""),
    (401, "token is missing or wrong", "/trigger/unset", {}, "${env:NOT_SET}"),
    (404, "no node with this name has a `webhook`", "/trigger/private", {}),
    (404, "no node with this name has a `webhook`", "/trigger/nothing", {}),
    (404, "use POST /trigger/NODE", "/", {}),
    (404, "has a run 1", "/runs/1", None, TOKEN, "GET"),
    (405, "method not allowed", "/trigger/load", None, TOKEN, "GET"),
    (409, "paused is paused", "/trigger/paused", {}),
    (413, "the limit is 65,536 bytes", "/trigger/load", b" " * 5_000_000),
    (413, "the limit is 65,536 bytes", "/trigger/load", [b" " * 50_000] * 100),  # A list is sent in chunks.
    (400, "unknown parameter 'm'", "/trigger/load", {"params": {"m": "1"}}),
    (400, "did you mean 'params'", "/trigger/load", {"param": {}}),
    (400, "not valid JSON", "/trigger/load", b"{"),
    (400, "not valid JSON", "/trigger/load", b'"\xff"'),
    (400, "NaN is not a number", "/trigger/load", b'{"params": {"n": NaN}}'),
    (400, "JSON object", "/trigger/load", b"[]"),
    (400, "", "/trigger/load", b"[" * 60_000),
    (400, "`params` must be an object", "/trigger/load", {"params": ["n"]}),
    (400, "'n' must be text", "/trigger/load", {"params": {"n": None}}),
    (400, "`key` must be text", "/trigger/load", {"key": True}),
    (400, "`downstream` must be true or false", "/trigger/load", {"downstream": "false"}),
    (400, "NUL", "/trigger/load", {"params": {"n": "\0"}}),
    (400, "not valid UTF-8", "/trigger/load", {"key": "\ud800"}),
]


def test_each_refusal_is_clear_and_leaves_nothing_behind(shell, caplog):
    dawnline = shell(NODES)
    with listening(dawnline) as (workspace, port):
        for status, cause, *arguments in REFUSED:
            got, reply = call(port, *arguments)
            assert (got, cause in reply["error"]) == (status, True), reply
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(f"POST /trigger/load HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
            assert b" 400 " in client.recv(100)
        assert len(workspace.audit()) == 1
    assert dawnline.json("ls") == []
    assert "NOT_SET is not set" in caplog.text
    assert (caplog.text.count("refused"), TOKEN in caplog.text) == (1, False)


def test_numbers_and_booleans_become_text_and_the_run_can_be_followed(shell):
    dawnline = shell(NODES)
    with listening(dawnline) as (_, port):
        for value in ("1.10", "true"):
            _, reply = call(port, "/trigger/导出", f'{{"params": {{"n": {value}}}}}')
            path = f"/runs/{reply['run']}"
            wait_until(lambda path=path: call(port, path, method="GET")[1]["state"] == "succeeded")
        assert [each["id"] for each in call(port, path, method="GET")[1]["instances"]] == reply["instances"]
        assert call(port, path, token="wrong", method="GET")[0] == 401
    assert dawnline.read("ran.txt") == ["1.10", "true"]


def test_a_flood_is_refused_and_wrong_tokens_lock_nobody_out(shell, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_BURST", 10)
    monkeypatch.setattr(limits, "WEBHOOK_TRIGGERS_A_SECOND", 0)
    monkeypatch.setattr(limits, "WEBHOOK_READS_A_SECOND", 0)
    with listening(shell(NODES)) as (workspace, port):
        for token, first_status in (("wrong", 401), (TOKEN, 200)):
            statuses = Counter(status for status, _ in at_once(port, "/trigger/load", [{}] * 50, token))
            assert statuses == {first_status: 10, 429: 40}
        assert call(port, "/trigger/held")[0] == 200
        assert len(workspace.audit()) == 12


def test_a_rate_limit_recovers_up_to_its_burst():
    now = 0
    limit = RateLimit(3, 2, lambda: now)
    allowed = []
    for seconds in (0, 1, 100):
        now += seconds
        allowed.append(sum(limit.take("a") for _ in range(9)))
    assert allowed == [3, 2, 3]


@both_databases
def test_the_limit_of_open_runs_holds_for_two_servers_at_once(request, shell, database, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_OPEN_RUNS", 7)
    dawnline = shell(NODES, settings_for(request, database))
    bodies = [{"downstream": True}] * 20
    with listening(dawnline) as (workspace, port), listening(dawnline, engine=False) as (_, other_port):
        with ThreadPoolExecutor() as threads:
            replies = threads.map(lambda each: at_once(each, "/trigger/held", bodies), (port, other_port))
            assert Counter(status for each in replies for status, _ in each) == {200: 7, 429: 33}
        assert len(workspace.audit()) <= 1 + 2 * 7


def test_idle_and_slow_clients_keep_nobody_out(shell, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_CONNECTIONS", 20)
    with listening(shell(NODES)) as (_, port), ExitStack() as resources:
        clients = [
            resources.enter_context(socket.create_connection(("127.0.0.1", port), 60)) for _ in range(80)
        ]
        head = f"POST /trigger/load HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
        clients[-1].sendall(f"{head}Content-Length: 9\r\n\r\n{{".encode())
        assert call(port, "/trigger/load")[0] == 200
        assert clients[0].recv(1) == b""


def test_a_client_that_sends_too_slowly_is_given_up(shell, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_IDLE_SECONDS", 1)
    monkeypatch.setattr(limits, "WEBHOOK_WAIT_SECONDS", 1)
    with listening(shell(NODES), engine=False) as (_, port), ExitStack() as resources:
        idle, slow = (
            resources.enter_context(socket.create_connection(("127.0.0.1", port), 60)) for _ in "ab"
        )
        head = f"POST /trigger/load HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
        slow.sendall(f"{head}Content-Length: 9\r\n\r\n{{".encode())
        assert b" 408 " in slow.recv(100)
        assert idle.recv(1) == b""


def test_without_an_engine_the_reply_says_whether_the_run_may_start(shell, monkeypatch):
    monkeypatch.setattr(limits, "WEBHOOK_WAIT_SECONDS", 1)
    dawnline = shell(NODES)
    with listening(dawnline, engine=False) as (workspace, port):
        status, reply = call(port, "/trigger/load", {"key": "withdrawn"})
        assert (status, reply["may_start"]) == (503, False)
        write = workspace.state.database.write

        def write_only_once():
            monkeypatch.setattr(workspace.state.database, "write", fail)
            return write()

        def fail():
            raise UnreachableError("the database is down")

        monkeypatch.setattr(workspace.state.database, "write", write_only_once)
        status, reply = call(port, "/trigger/load", {"key": "stored"})
        assert (status, reply["may_start"]) == (503, True)
    assert dawnline.json("trigger", "load", "--key", "withdrawn")["created"]
    assert not dawnline.json("trigger", "load", "--key", "stored")["created"]


def test_a_standby_accepts_calls_and_follows_a_deploy_at_once(shell):
    dawnline = shell(NODES)
    dawnline.serve()
    standby, port = serve(dawnline)
    wait_until(lambda: "standing by" in standby.output.read_text())
    status, reply = call(port, "/trigger/LOAD")
    assert (status, call(port, "/trigger/private")[0]) == (200, 404)
    write_project(dawnline.root, 'load: {}\nprivate: {webhook: {token: "${env:HOOK}"}}')
    dawnline.json("deploy", "--yes")
    assert (call(port, "/trigger/load")[0], call(port, "/trigger/private")[0]) == (404, 200)
    assert call(port, f"/runs/{reply['run']}", method="GET")[0] == 404


def test_a_bad_address_is_a_clear_error(shell):
    dawnline = shell(NODES)
    assert "--listen: 'http' is not a port" in dawnline("serve", "--listen", "http").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        reply = dawnline.run("serve", "--listen", port)
    assert (reply.code, f"cannot listen on 127.0.0.1:{port}: Address already in use" in reply.err) == (
        3,
        True,
    )


@pytest.mark.parametrize(
    "webhook", ["{token: hunter2}", "{token: 'hunter2${env:A}'}", "{token: '${env:hunter2'}", "hunter2", "{}"]
)
def test_a_token_in_the_file_is_refused_and_not_shown(shell, webhook):
    reply = shell(f"a: {{webhook: {webhook}}}")("validate")
    assert reply.code == 2
    assert "workflows/main.yaml:2: " in reply.err
    assert "hunter2" not in reply.out + reply.err
