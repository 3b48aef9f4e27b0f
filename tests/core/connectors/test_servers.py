import socket
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.session import DatabaseError, StatementResult
from dawnline.core.sql.parameters import fill_sql
from dawnline.core.sql.splitting import split
from tests.servers.running import HOST, free_port

SCRIPTS = {
    "postgres": r"""
create table t (a text); create table u (a text);
create rule both_ as on insert to u do instead (insert into t values ('r;1'); insert into t values ('r;2'));
create function f() returns text language sql begin atomic select 1; select case when true then 'f;' end; end;
create procedure p() language plpgsql as $body$ begin insert into t values ($$p;'$$); commit; end $body$;
/* a /* nested; */ it's ${none} */ insert into t values (E'\';${v}'), ('100%s\'), (f());
insert into u values (''); call p()""",
    "mysql": r"""
create table t (`a;'` text); # it's ${none};
insert into t values ('\';${v}'), ("100%s\\"), (1--1); -- it's;
/*!40101 insert into t values ('${v}') */;
create definer = current_user() procedure p() begin
  if true then insert into t values (case when true then 'p;' end); end if;
  case when true then begin select 1; end; end case;
end;
DELIMITER $$
drop function if exists f; create function f() returns text deterministic begin return '$$;'; END$$
delimiter //
insert into t values (f())//
DELIMITER ;
call p()""",
}
WRITTEN = {
    "postgres": ["';v'", "100%s\\", "f;", "r;1", "r;2", "p;'"],
    "mysql": ["';v'", "100%s\\", "2", "v'", "$$;", "p;"],
}


def opened(login, **settings):
    return closing(CONNECTORS[login.type].open_session(settings or login.settings, Path()))


def run_script(session, kind, script, value):
    statements = split(script, CONNECTORS[kind].dialect)
    return [
        session.run(fill_sql(each.text, {"v": value}, CONNECTORS[kind].dialect), keep=1)
        for each in statements
    ]


def test_a_script_splits_where_its_server_expects(server):
    with opened(server) as session:
        assert len(run_script(session, server.type, SCRIPTS[server.type], "v'")) == 8 - (
            server.type == "mysql"
        )
    assert [text for (text,) in server.rows("select * from t")] == WRITTEN[server.type]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("mysql", r"select 'C:\${v}'", "' or '"),
        ("postgres", "do $$ begin perform '${v}'; end $$", "$$"),
        ("postgres", "select $q$ ${v}q$ $q$", "$"),
    ],
)
def test_a_value_that_would_end_its_string_is_refused(kind, text, value):
    with pytest.raises(UsageError, match="would"):
        fill_sql(text, {"v": value}, CONNECTORS[kind].dialect)


def test_a_value_in_the_body_of_a_function_comes_back_as_it_was(postgres):
    script = "create function f() returns text language sql as $f$ -- it's\nselect '${v}' $f$; select f()"
    value = "a'b\\'\"; $$ --\n%s ${v} 海"
    with opened(postgres) as session:
        assert run_script(session, "postgres", script, value)[-1].rows == [[value]]


def test_backslashes_are_refused_in_a_mode_that_reads_them_otherwise(server):
    modes = {"postgres": "standard_conforming_strings = off", "mysql": "sql_mode = NO_BACKSLASH_ESCAPES"}
    with opened(server) as session:
        session.run(f"set {modes[server.type]}", keep=1)
        assert session.run("select 'plain'", keep=1).rows
        with pytest.raises(DatabaseError, match="backslash"):
            session.run(r"select '\\'", keep=1)


def test_results_counts_and_transactions(server):
    with opened(server) as session:
        assert session.run("create table t (a int)", keep=1) == StatementResult()
        assert session.run("insert into t values (1), (2), (null)", keep=1) == StatementResult(changed=3)
        assert session.run("delete from t where a > 5", keep=1) == StatementResult(changed=0)
        result = session.run("select a from t where a > 0 order by a", keep=1)
        assert (result.columns, [list(row) for row in result.rows]) == (("a",), [["1"]])
        assert not session.roll_back()
        session.run("begin", keep=1)
        session.run("delete from t", keep=1)
        assert session.roll_back()
        with pytest.raises(DatabaseError, match=r"more than (one|1) row"):
            session.run("select (select u.a from t u where u.a <= t.a) from t", keep=0)
        assert session.run("select count(*) from t", keep=1).rows[0][0] == "3"


def test_urls_are_taken_as_people_have_them(server):
    rest = server.url.partition("://")[2]
    address = f"{server.host}:{server.port}/{server.database}"
    urls = {
        "postgres": [
            f"postgres://{rest}?sslmode=disable",
            f"postgresql+psycopg2://{rest}?application_name=a@b",
        ],
        "mysql": [f"mysql+pymysql://{rest}?charset=utf8mb4", f"mariadb://{rest}?ssl-mode=DISABLED"],
    }[server.type]
    for settings in [
        *({"url": url} for url in urls),
        {"url": f"{server.type}://{server.user}:{server.password}@{address}"},
        {"url": f"jdbc:{server.type}://{address}?user={server.user}", "password": server.password},
    ]:
        with opened(server, **settings) as session:
            assert session.run("create temporary table t (a int)", keep=1) == StatementResult()


@pytest.mark.parametrize(
    ("option", "cause"),
    [("sslmode=require", "SSL"), ("colour=red", "colour"), ("connect_timeout=x", "connect_timeout")],
)
def test_an_option_that_cannot_be_met_is_an_error(server, option, cause):
    with pytest.raises(DatabaseError, match=cause):
        opened(server, url=f"{server.url}?{option}")


def test_only_connecting_has_a_time_limit(server):
    with pytest.raises(DatabaseError, match="refused"):
        opened(replace(server, port=free_port()))
    with socket.create_server((HOST, 0)) as mute, pytest.raises(DatabaseError, match=r"timeout|timed out"):
        opened(server, url=f"{replace(server, port=mute.getsockname()[1]).url}?connect_timeout=1")
    if server.type == "mysql":
        with opened(server, url=f"{server.url}?connect_timeout=1") as session:
            assert session.run("select sleep(1.2)", keep=1).rows == [("0",)]


def test_copy_through_the_client_is_refused_and_does_not_hang(postgres):
    postgres.rows("create table t (a int)")
    with opened(postgres) as session, pytest.raises(DatabaseError, match="needs psql"):
        session.run("copy t from stdin", keep=1)


def test_lineage_comments_are_comments_to_every_server(server):
    script = """--@extra_input=a;
select 1 --@Exclude_Output = it's, ${none};
, '--@extra_input=${v}'--@extra_output=b
, 2"""
    with opened(server) as session:
        (result,) = run_script(session, server.type, script, "v'")
    assert list(map(str, result.rows[0])) == ["1", "--@extra_input=v'", "2"]


def test_a_pymysql_without_a_patched_name_is_refused(mysql, monkeypatch):
    from dawnline.core.connectors.mysql import backend

    real_open = backend.open_connection
    with ExitStack() as cleanup:

        def open_newer_connection(*arguments):
            connection = real_open(*arguments)
            cleanup.callback(connection.close)
            del connection._read_timeout
            return connection

        monkeypatch.setattr(backend, "open_connection", open_newer_connection)
        monkeypatch.setattr(backend, "identify", lambda *_, **__: None)
        with pytest.raises(RefusedError, match="PyMySQL is not supported, because it has no _read_timeout"):
            opened(mysql)
