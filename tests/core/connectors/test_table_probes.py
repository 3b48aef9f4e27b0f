import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.session import DatabaseError
from tests.servers.running import free_port


@dataclass
class Database:
    type: str
    settings: dict
    root: Path

    def run(self, *statements):
        with closing(CONNECTORS[self.type].open_session(self.settings, self.root)) as session:
            for statement in statements:
                session.run(statement.replace('"', "`") if self.type == "mysql" else statement, keep=0)

    def prober(self, seconds=30):
        return closing(CONNECTORS[self.type].open_prober(self.settings, self.root, seconds))

    def test(self):
        with self.prober() as prober:
            return prober.test()

    def probe(self, table, watch=False, **partition):
        with self.prober() as prober:
            return prober.probe(ProbeTarget(table=table, partition=partition, watch=watch))

    def ask(self, sql, seconds=30):
        with self.prober(seconds) as prober:
            return prober.probe(ProbeTarget(sql=sql))


@pytest.fixture(params=["duckdb", "sqlite"])
def file(request, tmp_path):
    return Database(request.param, {"path": "data/a b?#.db"}, tmp_path)


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "mysql"])
def database(request, tmp_path):
    embedded = request.param in ("duckdb", "sqlite")
    settings = {"path": "shop.db"} if embedded else request.getfixturevalue(request.param).settings
    made = Database(request.param, settings, tmp_path)
    made.run("create table other (a int)")
    return made


def test_a_partition_is_ready_once_it_has_rows(database):
    target = ProbeTarget(table="statement", partition={"dt": "20260228", "shop": "a"})
    with database.prober() as prober:
        assert prober.probe(target) == ProbeResult(False, "the table statement does not exist")
        database.run(
            "create table statement (dt text, shop text)",
            "insert into statement values ('20260228', 'b'), ('20260227', 'a')",
        )
        assert prober.probe(target) == ProbeResult(False, "no rows")
        database.run("insert into statement values ('20260228', 'a')")
        assert prober.probe(target) == ProbeResult(True, "has rows")
        assert prober.test().lower().startswith((database.type, "mariadb"))


def test_names_may_be_qualified_quoted_and_in_any_case(database):
    schema = {"postgres": "public", "mysql": database.settings.get("database")}.get(database.type, "main")
    database.run('create table "Big.Order\'s" ("From" text)', "insert into \"Big.Order's\" values ('x')")
    for table in ('"Big.Order\'s"', f"{schema.upper()}.`big.order's`", f"{schema} . [BIG.ORDER'S]"):
        assert database.probe(table, FROM="x").ready
    assert database.probe("OTHER") == ProbeResult(False, "no rows")
    assert "does not exist" in database.probe("other; drop table other").detail
    with pytest.raises(ProbeError, match=r"unknown column 'form'.*From"):
        database.probe('"Big.Order\'s"', form="form")
    with pytest.raises(ProbeError, match="is not a name"):
        database.probe("a..b")


def test_tables_that_differ_only_in_case_are_told_apart(server):
    database = Database(server.type, server.settings, Path())
    database.run('create table "Ab" (a int)', "create table ab (a int)", "insert into ab values (1)")
    assert (database.probe("ab").ready, database.probe("Ab").ready) == (True, False)
    with pytest.raises(ProbeError, match="could be Ab or ab"):
        database.probe("AB")


def test_values_are_compared_as_the_column_s_type(database):
    database.run(
        "create table t (words text, n int, hh int, d date, moment timestamp)",
        "insert into t values ('o''clock', 20260228, 0, '2026-02-28', '2026-02-28 03:00:00')",
    )
    for column, found, not_found in [
        ("words", ["o'clock"], ["0", "' or ''='", "\\", "%", "${name}"]),
        ("n", ["20260228", "2026-02-28"], ["20260227", "-1"]),
        ("hh", ["00"], ["01"]),
        ("d", ["20260228", "2026-02-28", "2026/02/28"], ["20260227", "2026-03-01"]),
        ("moment", ["20260228", "20260228030000", "2026-02-28T03:00"], ["20260227", "2026022804"]),
    ]:
        assert [v for v in found + not_found if database.probe("t", **{column: v}).ready] == found
    if database.type != "sqlite":
        for column in ("hh", "d"):
            with pytest.raises(ProbeError, match="'soon' is not one"):
                database.probe("t", **{column: "soon"})


def test_a_sqlite_column_without_a_type_matches_numbers_and_text(tmp_path):
    database = Database("sqlite", {"path": "a.db"}, tmp_path)
    database.run("create table t (dt)", "insert into t values (20260227), ('20260228')")
    assert [database.probe("t", dt=f"2026022{day}").ready for day in "678"] == [False, True, True]


def test_the_fingerprint_follows_the_partition_s_rows(database):
    def after(statement):
        database.run(statement)
        return database.probe("t", watch=True, dt="1").fingerprint

    database.run("create table t (dt int, a text, b text)")
    first = after("insert into t values (1, 'é', null)")
    assert after("insert into t values (2, 'x', null)") == first
    changes = ["update t set a = null, b = 'é'", "insert into t values (1, null, 'é')"]
    assert len({first, *map(after, changes)}) == 3
    assert database.probe("t", watch=True, dt="1").detail == "2 rows"


def test_a_query_is_ready_when_its_first_value_is_true(database):
    false = ["null, 1", "0", "0.00", "1 = 2", "''", "'f'", "'False'", "1 from other", "count(*) from other"]
    true = ["1, 0", "-0.5", "1 = 1", "'done'", "1; -- the end"]
    assert [each for each in false + true if database.ask(f"/* is it? */ select {each}").ready] == true
    assert database.ask("select 7").detail == "the query gave 7"
    with pytest.raises(ProbeError, match="nowhere"):
        database.ask("select 1 from nowhere")


def test_a_view_of_a_missing_table_is_an_error(file):
    file.run("create table gone (a int)", "create view shown as select * from gone", "drop table gone")
    with pytest.raises(ProbeError, match="gone"):
        file.probe("shown")


def test_a_missing_file_is_not_ready_and_is_not_created(file):
    assert (
        file.probe("t")
        == file.ask("select 1")
        == ProbeResult(False, "the database file data/a b?#.db does not exist")
    )
    with pytest.raises(ProbeError, match="does not exist"):
        file.test()
    assert not list(file.root.iterdir())


def test_a_file_that_is_no_database_is_an_error(file):
    (file.root / "data").mkdir()
    (file.root / file.settings["path"]).write_text("not a database\n" * 1000)
    for probe in (lambda: file.probe("t"), file.test):
        with pytest.raises(ProbeError, match=r"not a (valid DuckDB )?database"):
            probe()


@contextmanager
def held(file):
    """Gives what lets the file go."""
    path = file.root / file.settings["path"]
    if file.type == "sqlite":
        with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
            connection.execute("begin exclusive")
            yield connection.rollback
        return
    code = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        assert holder.stdout.readline()
        yield holder.stdin.close


def test_a_busy_file_is_waited_for_and_never_held(file):
    file.run("create table t (a int)", "insert into t values (1)")
    with file.prober() as prober:
        assert prober.probe(ProbeTarget(table="t")).ready
        with held(file) as release:
            with pytest.raises(ProbeError, match=r"busy|timed out"):
                file.ask("select a from t", seconds=0.4)
            timer = threading.Timer(0.3, release)
            timer.start()
            assert prober.probe(ProbeTarget(table="t")).ready
            timer.join()


def test_what_a_server_will_not_tell_is_never_not_there(server, request):
    admin = request.getfixturevalue(f"{server.type}_admin")
    closed = f"closed_{server.database}"
    kind = "schema" if server.type == "postgres" else "database"
    replace(admin, database=server.database).rows(
        f"create {kind} {closed}", f"create table {closed}.t (a int)"
    )
    for login, cause in [
        (replace(server, port=free_port()), "refused"),
        (replace(server, password="wrong"), "password"),
        (replace(server, database="nowhere"), "nowhere"),
        (server, "denied"),
    ]:
        with pytest.raises((ProbeError, DatabaseError), match=cause):
            Database(server.type, login.settings, Path()).probe(f"{closed}.t")


NOT_TRUE = {
    "any": [
        *("'N'", "'no'", "' Off '", "'null'", "'NaN'", "'None'", "'pending'", "'FAILED'", "'not ready'"),
        *("'-'", "'[]'", "'{}'", "'[null]'", "'\"false\"'", '\'{"ready": false, "rows": 3}\''),
        *("'0,00 €'", "'CHF 0.00'", "'PT0S'", "'0e5'"),
    ],
    "duckdb": [
        *("'null'::json", "'nan'::double", "1 / 0", "interval 0 day", "[]", "[null]", "{'a': 0}", "map {}"),
        *("'000'::bit", "'\\x00\\x00'::blob", "'-infinity'::date", "'-infinity'::timestamp"),
    ],
    "sqlite": ["json('null')", "x'0000'", "x''", "1e999"],
    "postgres": [
        *("'null'::jsonb", "'\"\"'::json", "'nan'::float8", "'nan'::numeric", "0::money", "interval '0'"),
        *("array[]::int[]", "array[[true, false]]", "row(null, null)", "'empty'::int4range", "b'000'"),
        *("'\\x00'::bytea", "'-infinity'::date", "pg_sleep(0)", "current_setting('log_connections')"),
    ],
    "mysql": ["json_extract('[null]', '$[0]')", "timediff(now(), now())", "date('0000-00-00')", "x'0000'"],
}
TRUE = {
    "any": ["'Y'", "'yes'", "'on'", "'orders'", "'part-00000'", "'2026-02-28'", "'[1, true]'", "'\"yes\"'"],
    "duckdb": ["'true'::json", "interval 1 second", "[1]", "{'a': true}", "'010'::bit", "now()", "1e-9"],
    "sqlite": ["json('true')", "x'0001'", "datetime()"],
    "postgres": ["0.01::money", "interval '1 s'", "array[[true]]", "now()", "to_regclass('other')"],
    "mysql": ["b'1'", "x'0100'", "sec_to_time(1)", "now()"],
}


def test_no_value_that_means_nothing_or_no_is_true(database):
    true = TRUE["any"] + TRUE[database.type]
    values = NOT_TRUE["any"] + NOT_TRUE[database.type] + true
    with database.prober() as prober:
        assert [each for each in values if prober.probe(ProbeTarget(sql=f"select {each}")).ready] == true


def test_a_name_in_double_quotes_is_never_a_string(database):
    database.run("create table t (amount int)", "insert into t values (0)")
    assert database.ask('select "amount" from "t"') == ProbeResult(False, "the query gave 0")
    for sql in ('select "amuont" from t', "select count(*) from t where \"amuont\" <> 'x'", 'select "true"'):
        with pytest.raises(ProbeError, match=r"amuont|true"):
            database.ask(sql)


def test_double_quotes_in_strings_comments_and_names_are_kept(database):
    sql = """select /* it's " */ "a""b`c" -- "
        from (select 'say "hi"' as "a""b`c") as t"""
    assert database.ask(sql).detail == 'the query gave say "hi"'


def test_a_string_in_double_quotes_gets_a_hint(tmp_path):
    with pytest.raises(ProbeError, match=r"no such column: done.*single quotes"):
        Database("sqlite", {"path": ":memory:"}, tmp_path).ask('select 1 where 2 = "done"')


def test_an_update_is_seen_in_a_large_partition(file):
    numbers = "with recursive n(i) as (select 0 union all select i + 1 from n where i < 320)"
    file.run(f"create table t as {numbers} select 1 as dt, a.i * 1000 + b.i as id from n as a, n as b")
    first = file.probe("t", watch=True, dt="1")
    file.run("update t set id = -1 where id = 7")
    assert first.detail == "103,041 rows"
    assert file.probe("t", watch=True, dt="1").fingerprint != first.fingerprint


def test_an_update_is_seen_in_the_last_of_many_columns(database):
    columns = ", ".join(f"c{number} int" for number in range(250))
    database.run(f"create table t ({columns})", "insert into t (c0) values (1)")
    first = database.probe("t", watch=True, c0="1")
    database.run("update t set c249 = 1")
    assert database.probe("t", watch=True, c0="1").fingerprint != first.fingerprint
