"""A handle ends the session that gave it, and never another. Tags keep outside data as text."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.connectors.shared import database_servers
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.session import DatabaseError


def opened(login, **settings):
    return closing(CONNECTORS[login.type].open_session(settings or login.settings, Path()))


def cancel(login, handle):
    CONNECTORS[login.type].cancel_work(login.settings, Path(), handle)


@pytest.fixture(autouse=True)
def _short_wait(monkeypatch):
    monkeypatch.setattr(database_servers, "_CONFIRM_SECONDS", 1)


def test_a_handle_ends_its_session_whatever_that_has_set(server):
    with opened(server) as session, opened(server) as other:
        handle = session.handle
        session.run("set time zone 'Asia/Tokyo'" if server.type == "postgres" else "do get_lock('a', 0)", 0)
        cancel(server, handle)
        cancel(server, handle)  # A recovery may be started again.
        with pytest.raises(DatabaseError, match=r"terminating|closed|Lost|gone|killed"):
            session.run("select 1", keep=1)
        assert other.run("select 1", keep=1).rows


def test_a_later_session_with_the_same_pid_is_left_alone(postgres):
    with opened(postgres) as earlier:
        _, *rest = json.loads(earlier.handle)
    with opened(postgres) as later:
        cancel(postgres, json.dumps([json.loads(later.handle)[0], *rest]))
        assert later.run("select 1", keep=1).rows


def test_a_later_session_with_the_same_id_is_left_alone(mysql):
    with opened(mysql) as earlier, opened(mysql) as later:
        handle = json.dumps([earlier.identity._replace(id=later.identity.id)])
        with pytest.raises(DatabaseError, match="still lists"):
            cancel(mysql, handle)
        assert later.run("select 1", keep=1).rows


def test_a_session_of_another_server_is_neither_ended_nor_called_gone(server):
    with opened(server) as session:
        handle = session.handle.replace(f"{server.port} ", "1 ").replace(f":{server.port}", ":1")
        with pytest.raises(DatabaseError, match="another server"):
            cancel(server, handle)
        assert session.run("select 1", keep=1).rows


def test_a_session_behind_a_pooler_is_not_ended(server, monkeypatch):
    """A pooler gives its client an id that is not the server's."""
    with monkeypatch.context() as patch:
        if server.type == "postgres":
            patch.setattr("psycopg.ConnectionInfo.backend_pid", 1)
        else:
            patch.setattr("pymysql.connections.Connection.thread_id", lambda self: 0)
        with opened(server) as session:
            with pytest.raises(DatabaseError, match="cannot be identified"):
                cancel(server, session.handle)
            assert session.run("select 1", keep=1).rows


def test_a_tag_stays_text(server, monkeypatch):
    monkeypatch.setenv("DAWNLINE_INSTANCE", "load@2026-03-01T02:00[*/ '订\n" + "x" * 99)
    query = {
        "postgres": "select current_setting('application_name')",
        "mysql": "select info from information_schema.processlist where id = connection_id()",
    }[server.type]
    with opened(server) as session:
        assert "dawnline load@2026-03-01T02:00[%2A%2F%20%27%E8%AE%A2%0Ax" in session.run(query, 1).rows[0][0]


def test_the_users_own_application_name_is_kept(postgres, monkeypatch):
    monkeypatch.setenv("DAWNLINE_INSTANCE", "load@2026-03-01T02:00")
    with opened(postgres, url=f"{postgres.url}?application_name=billing") as session:
        assert session.run("show application_name", keep=1).rows == [["billing"]]
