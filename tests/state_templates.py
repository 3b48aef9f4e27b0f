"""Empty state databases that are built once and then copied, which is much faster than migrating each."""

import os
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Engine, event, inspect

from dawnline.core.store.folder import StateFolder
from dawnline.core.store.sqlite import SqliteDatabase

_postgres_script = []


def create_state(root, url=None):
    """Give a project an empty state of the newest format, in its folder or in the schema of `url`."""
    if url:
        _create_postgres_state(url)
        return
    folder = StateFolder(root)
    folder.create()
    if not os.path.exists(folder.database):
        folder.database.touch(0o600)
        folder.database.write_bytes(_sqlite_template())


@cache
def _sqlite_template():
    with TemporaryDirectory() as folder:
        path = Path(folder, "state.db")
        SqliteDatabase.open(path).close()
        return path.read_bytes()


def _create_postgres_state(url):
    """The first call migrates and records its statements. Later calls send them all in one message."""
    from dawnline.core.store.postgres import PostgresDatabase

    if not _postgres_script:
        _postgres_script.extend(_record_statements(lambda: PostgresDatabase.open(url).close()))
        return
    schema = url.rpartition("schema=")[2]
    with closing(PostgresDatabase(url)) as database, database.write() as connection:
        if inspect(connection).has_schema(schema):
            return
        script = ";\n".join([f'CREATE SCHEMA "{schema}"', *_postgres_script])
        connection.connection.driver_connection.execute(script, prepare=False)


def _record_statements(migrate):
    from psycopg import ClientCursor

    statements = []

    def record(_connection, cursor, statement, parameters, *_):
        if not statement.lstrip().startswith(("SELECT", "SHOW", "CREATE SCHEMA")):
            statements.append(ClientCursor(cursor.connection).mogrify(statement, parameters))

    event.listen(Engine, "before_cursor_execute", record)
    try:
        migrate()
    finally:
        event.remove(Engine, "before_cursor_execute", record)
    return statements
