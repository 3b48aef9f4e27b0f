import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event

from dawnline.core.common.errors import DawnlineError, RefusedError, UnreachableError
from dawnline.core.store.sqlite import SqliteDatabase


@pytest.fixture
def database(tmp_path):
    with closing(SqliteDatabase.open(tmp_path / "state.db")) as database:
        yield database


def test_a_new_database_is_private_and_durable(database):
    assert database.path.stat().st_mode & 0o777 == 0o600
    with database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_newer_format_is_refused_untouched(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()
    before = database.path.read_bytes()
    with pytest.raises(RefusedError, match=r"newer Dawnline \(format 9999\)"):
        SqliteDatabase.open(database.path)
    assert database.path.read_bytes() == before


def another_programs(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE orders (id)")


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_text("project: shop\n" * 100), "not a database"),
        (Path.touch, "holds no Dawnline state"),
        (another_programs, "holds no Dawnline state"),
    ],
)
def test_a_file_that_is_not_ours_is_named_and_left_untouched(tmp_path, write, cause):
    path = tmp_path / "state.db"
    write(path)
    before = path.read_bytes()
    with pytest.raises(DawnlineError, match=cause) as caught:
        SqliteDatabase.open(path)
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


def test_a_place_where_none_can_be_made_gives_a_clear_error(tmp_path):
    with pytest.raises(UnreachableError, match=r"cannot create .*gone/state\.db: No such file"):
        SqliteDatabase.open(tmp_path / "gone/state.db")


@pytest.mark.slow
def test_nobody_can_write_during_a_checkpoint_and_the_journal_stays_small(database):
    """Before SQLite 3.51.3, a write during a checkpoint can damage the file."""
    refusals = []

    def try_to_write(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(database.path, timeout=0)) as other:
                with pytest.raises(sqlite3.OperationalError, match="locked") as refusal:
                    other.execute("BEGIN IMMEDIATE")
                refusals.append(refusal)

    with database.write() as connection:
        assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0
        event.listen(connection.engine, "before_cursor_execute", try_to_write)
        connection.exec_driver_sql("CREATE TABLE filler (bytes)")
    for _ in range(20):
        with database.write() as connection:
            assert connection.exec_driver_sql("PRAGMA busy_timeout").scalar() > 0
            connection.exec_driver_sql("INSERT INTO filler VALUES (zeroblob(1000000))")
        assert Path(f"{database.path}-wal").stat().st_size < 9_000_000
    assert 3 <= len(refusals) <= 5
