import re
import sqlite3
from contextlib import closing

import duckdb
import pytest

from dawnline.core.common.errors import DawnlineError
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.sql.definition import SqlTask
from tests.core.tasks.attempts import job_of, read_until, run, scratch_of, started

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n"
SECRET = "hunter2's-Zebra " + "x9" * 90


class Store:
    """A database file of one type, and jobs on it."""

    def __init__(self, root, kind):
        self.root, self.kind, self.file = root, kind, root / "data/new/store.db"

    def job(self, text, path="data/new/store.db", **keys):
        connections = {"store": Connection("store", self.kind, {"path": path})}
        return job_of(self.root, SqlTask("store", text, "sql/load.sql"), connections=connections, **keys)

    def open(self):
        self.file.parent.mkdir(parents=True, exist_ok=True)
        if self.kind == "duckdb":
            return closing(duckdb.connect(self.file))
        return closing(sqlite3.connect(self.file, isolation_level=None))

    def rows(self, query="select * from t"):
        with self.open() as connection:
            return connection.execute(query).fetchall()


@pytest.fixture(params=["duckdb", "sqlite"])
def store(request, tmp_path):
    return Store(tmp_path, request.param)


@pytest.mark.slow
def test_statements_run_in_order_and_the_log_tells_each(store):
    (store.root / "json.py").write_text("raise SystemExit('shadowed')")
    text = """-- two cities; one has no name
create table t (city text, dt text);
insert into t -- both
values ('${city}', '${bizdate}'), (null, '$${x}');
select * from t;
with recursive n(i) as (select 1 union all select i + 1 from n where i < 50) select i from n;
select * from t where false"""
    code, log = run(store.job(text, params={"city": "西安'; --"}))
    assert code == 0, log
    assert store.rows() == [("西安'; --", "20260228"), (None, "${x}")]
    log = re.sub(r" in \d+\.\d\ds", "", log)
    assert log.startswith("""sql/load.sql:2  create table t (city text, dt text)
    done
sql/load.sql:3  insert into t values ('西安''; --', '20260228'), (null, '${x}')
    2 rows written
sql/load.sql:5  select * from t
    city       dt
    ---------  --------
    西安'; --  20260228
    NULL       ${x}
    2 rows
""")
    assert "    10\n    more than 10 rows\n" in log
    assert log.endswith("    0 rows\n5 statements on store\n")


def test_an_error_names_its_place_and_keeps_only_what_was_committed(store):
    text = """create table t (a int); insert into t values (1);
begin; insert into t values (2);

select a,
       nope from t;
commit; insert into t values (3)"""
    code, log = run(store.job(text))
    assert code == 1
    assert re.search(r"^error: sql/load.sql:4: .*nope", log, re.MULTILINE)
    assert "Traceback" not in log
    assert store.kind == "sqlite" or log.endswith("line 5: nope from t\n")
    assert store.rows() == [(1,)]


@pytest.mark.slow
def test_a_transaction_left_open_fails_the_task(store):
    code, log = run(store.job("create table t (a int); begin; insert into t values (1)"))
    assert (code, store.rows()) == (1, [])
    assert "not committed" in log


@pytest.mark.slow
def test_secrets_reach_the_database_but_not_the_log_or_the_scratch_file(store, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("OTHER", "swordfish")
    text = """create table t (a text, b text);
insert into t values ('${env:KEY}', '${option}');
select upper(a), b, '${env:KEY}' from t;
select '${env:KEY}', "${env:KEY}".a from t"""
    job = store.job(text, params={"option": "--key=${env:OTHER}"})
    code, log = run(job)
    assert (code, store.rows()) == (1, [(SECRET, "--key=swordfish")])
    assert "values ('${env:KEY}', '--key=${env:OTHER}')" in log
    assert not re.search("hunter|zebra|x9x9|swordfish", log + scratch_of(job).read_text(), re.IGNORECASE)


def test_a_file_that_cannot_be_opened_is_named_without_its_secret(store, monkeypatch):
    monkeypatch.setenv("PLACE", "swordfish")
    (store.root / "swordfish").mkdir()
    code, log = run(store.job("select 1", path="${env:PLACE}"))
    assert code == 1
    assert log.startswith("error: cannot open store: ")
    assert "${env:PLACE}" in log
    assert "swordfish" not in log


def test_nothing_runs_if_a_value_is_missing(store):
    code, log = run(store.job("create table t (a int);\nselect ${bizdat}"))
    assert (code, store.file.exists()) == (1, False)
    assert re.match(r"error: sql/load.sql:2: .*bizdat", log)
    for job in (store.job("select '${env:UNSET}'"), store.job("select 1", path="${env:UNSET}")):
        with pytest.raises(DawnlineError, match="UNSET is not set"):
            run(job)


@pytest.mark.slow
def test_sigterm_interrupts_the_query_and_rolls_back(store):
    job = store.job(f"create table t (a int); begin; insert into t values (1); {ENDLESS}; commit")
    with started(job) as process:
        read_until(process, "with recursive")
        process.terminate()
        assert process.wait(timeout=60) == 143
        assert "interrupted" in process.stdout.read()
    assert store.rows() == []


@pytest.mark.slow
@pytest.mark.parametrize("stopped", [False, True])
def test_a_busy_file_is_waited_for_until_it_is_free_or_the_task_is_stopped(store, stopped):
    with store.open() as holder:
        holder.execute("create table t (a int)")
        holder.execute("begin")
        holder.execute("insert into t values (1)")
        with started(store.job("begin; select * from t; insert into t values (2); commit")) as process:
            read_until(process, "waiting for store, which is busy")
            if stopped:
                process.terminate()
                process.wait(timeout=60)
            holder.execute("commit")
            holder.close()
            assert process.wait(timeout=60) == (143 if stopped else 0)
            assert "waiting" not in process.stdout.read()
    assert store.rows() == ([(1,)] if stopped else [(1,), (2,)])


@pytest.mark.slow
def test_a_duckdb_query_creates_a_missing_file_and_then_runs_beside_other_readers(tmp_path):
    store = Store(tmp_path, "duckdb")
    job = store.job("copy (select current_setting('access_mode')) to 'mode.csv'")
    assert run(job)[0] == 0
    with closing(duckdb.connect(store.file, read_only=True)):
        code, log = run(job)
    assert code == 0, log
    assert "read_only" in (tmp_path / "mode.csv").read_text()
