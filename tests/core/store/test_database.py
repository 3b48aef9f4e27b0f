import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import date
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, inspect

from dawnline.core.common.errors import RefusedError
from dawnline.core.model.requests import Run
from dawnline.core.store import lease, migrations, requests
from dawnline.core.store.sqlite import SqliteDatabase
from dawnline.core.store.tables import SCHEMA


def test_the_migrations_give_exactly_the_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SCHEMA) == []
        stored = inspect(connection)
        for name, table in SCHEMA.tables.items():  # what Alembic does not compare
            assert stored.get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
            assert database.is_shared or stored.get_table_options(name) == dict(table.dialect_kwargs)


def contents(connection):
    """Describe each table as SQLite sees it. The order of the columns is left out: no query depends on it."""

    def ask(sql):
        return connection.exec_driver_sql(sql).all()

    found = {}
    for name, sql in ask("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
        found[name] = (
            {tuple(column[1:]) for column in ask(f"PRAGMA table_info({name})")},
            [word for word in ("WITHOUT ROWID", "AUTOINCREMENT", "CHECK", "REFERENCES") if word in sql],
            [dict(row._mapping) for row in ask(f"SELECT * FROM {name}")],
        )
    for name, sql in ask("SELECT name, sql FROM sqlite_master WHERE type <> 'table'"):
        found[name] = sql, [column[2:] for column in ask(f"PRAGMA index_xinfo({name})")]
    return found


def test_a_new_file_holds_what_the_migrations_give(tmp_path):
    engine = create_engine("sqlite://")
    with engine.begin() as connection:
        migrations.upgrade(connection)
        migrated = contents(connection)
    engine.dispose()
    with closing(SqliteDatabase.open(tmp_path / "state.db")) as database, database.read() as connection:
        assert contents(connection) == migrated


def test_every_migration_is_a_listed_format():
    scripts = ScriptDirectory(Path(migrations.__file__).parent).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == migrations.FORMATS


def test_a_newer_format_is_refused(database, open_state):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RefusedError, match=r"newer Dawnline \(format 9999\)"):
        open_state()


def test_text_that_a_database_cannot_hold_is_no_error(database):
    with database.write() as connection:
        number = requests.append(connection, Run(date(2026, 3, 1)), "a\0b", "data-eng", None, 0)
        assert requests.read(connection, number).subject in ("a\0b", r"a\x00b")


def test_a_reader_keeps_its_view_and_holds_up_no_writer(database):
    with database.read() as reader:
        assert lease.read(reader).change_number == 0
        with database.write() as writer:
            lease.set_fields(writer, change_number=1)
        assert lease.read(reader).change_number == 0
    with database.read() as reader:
        assert lease.read(reader).change_number == 1


WRITER = """
import datetime, pathlib, sys
import alembic.command
from dawnline.core.model.requests import Run
from dawnline.core.store import lease, requests
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.sqlite import SqliteDatabase
print(flush=True)
sys.stdin.read()
for _ in range(20):
    place = sys.argv[1]
    database = PostgresDatabase.open(place) if '://' in place else SqliteDatabase.open(pathlib.Path(place))
    with database.write() as connection:
        lease.set_fields(connection, change_number=lease.read(connection).change_number + 1)
        requests.append(connection, Run(datetime.date(2026, 3, 1)), "a day", "data-eng", None, 0)
    database.close()
"""


@pytest.mark.slow
def test_many_processes_create_and_write_one_state_at_once(tmp_path, state_url, open_state):
    path = state_url or tmp_path / "state.db"
    command, pipes = [sys.executable, "-c", WRITER, path], dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with ExitStack() as stack:
        writers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(6)]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait() for writer in writers] == [0] * 6
    with closing(open_state()) as database, database.read() as connection:
        assert lease.read(connection).change_number == len(requests.pending(connection)) == 120
    assert not list(tmp_path.glob("draft*"))
