from contextlib import closing
from pathlib import Path

import pytest

from dawnline.core.common.errors import UsageError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.session import BusyError, DatabaseError, StatementResult


def opened(kind, root, path="store.db"):
    return closing(CONNECTORS[kind].open_session({"path": path}, root))


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("duckdb", "select case when range = 2999999 then error('overflow') end from range(3000000)"),
        ("sqlite", "select abs(column1) from (values (1), (2), (3), (4), (-9223372036854775807 - 1))"),
    ],
)
def test_an_error_beyond_the_rows_kept_is_still_an_error(tmp_path, kind, query):
    with opened(kind, tmp_path) as session, pytest.raises(DatabaseError, match="overflow"):
        session.run(query, keep=1)


@pytest.mark.parametrize("kind", ["duckdb", "sqlite"])
def test_writes_give_their_count_or_the_rows_that_they_return(tmp_path, kind):
    with opened(kind, tmp_path) as session:
        assert session.run("create table t (a int)", keep=1) == StatementResult()
        assert session.run("with n as (select 1) insert into t select * from n", keep=1) == StatementResult(
            changed=1
        )
        assert session.run("insert into t values (2), (3) returning a", keep=1) == StatementResult(
            ("a",), [(2,)]
        )
        assert session.run("delete from t where a > 0", keep=1) == StatementResult(changed=3)


@pytest.mark.parametrize("kind", ["duckdb", "sqlite"])
def test_a_file_in_the_way_of_the_folder_is_a_plain_error(tmp_path, kind):
    (tmp_path / "data").touch()
    with pytest.raises(DatabaseError, match="cannot create the folder"):
        opened(kind, tmp_path, "data/store.db")


def test_duckdb_installs_no_extension(tmp_path):
    with opened("duckdb", tmp_path) as session:
        assert session.run("select current_setting('autoinstall_known_extensions')", 1).rows == [(False,)]
        for statement in (
            f"INSTALL '{tmp_path}/a.duckdb_extension'",
            f"select 1; force /* again */ install '{tmp_path}/a.duckdb_extension'",
            "set global autoinstall_known_extensions = true",
        ):
            with pytest.raises(DatabaseError, match="do not download"):
                session.run(statement, keep=1)


def test_sqlite_does_not_wait_where_waiting_would_be_a_deadlock(tmp_path):
    with opened("sqlite", tmp_path) as reader, opened("sqlite", tmp_path) as writer:
        for session, statement in [
            (writer, "create table t (a int)"),
            (reader, "savepoint reading"),
            (reader, "select * from t"),
            (writer, "begin"),
            (writer, "insert into t values (1)"),
        ]:
            session.run(statement, keep=1)
        with pytest.raises(BusyError):
            writer.run("commit", keep=1)
        with pytest.raises(DatabaseError, match="locked") as refusal:
            reader.run("insert into t values (2)", keep=1)
        assert not isinstance(refusal.value, BusyError)


def test_a_type_without_sql_is_refused_by_name():
    with pytest.raises(UsageError, match="ftp connection cannot run SQL"):
        CONNECTORS["ftp"].open_session({"host": "127.0.0.1"}, Path())
