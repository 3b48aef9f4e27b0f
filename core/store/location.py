"""Opens a project's state, which is in its folder or in the database that dawnline.yaml names."""

import os
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from dawnline.core.common.errors import ProjectError, RefusedError, UsageError
from dawnline.core.config.database_setting import DatabaseSetting, read_database_setting
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from dawnline.core.store.postgres import PostgresDatabase


def shared_setting(folder: StateFolder) -> DatabaseSetting | None:
    """Return the `database` setting, or None for SQLite. If the file is broken, use the last setting."""
    last = last_used_database(folder)
    try:
        setting = read_database_setting(folder.root)
    except ProjectError:
        return DatabaseSetting(last, None) if last else None
    if last and not setting:
        raise RefusedError(
            "this project's state is in PostgreSQL, but dawnline.yaml has no `database`: put it back,"
            f" or delete {folder.last_database_file} to begin with no history"
        )
    return setting


def open_database(folder: StateFolder, setting: DatabaseSetting | None) -> Database:
    """Open the state. A project must never have two states, because two engines would run everything."""
    if setting is None:
        if not os.path.exists(folder.database):
            folder.create()
        return SqliteDatabase.open(folder.database)
    if os.path.exists(folder.database):
        raise RefusedError(
            f"dawnline.yaml names a `database`, but there is state in {folder.database}:"
            " `dawnline move-state` moves it there"
        )
    with ExitStack() as on_failure:
        database = open_shared(folder, setting)
        on_failure.callback(database.close)
        if last_used_database(folder) != setting.url:
            with database.read() as connection:
                stored_project = Catalog(connection).settings.project
            if stored_project and setting.project not in (None, stored_project):
                raise RefusedError(
                    f"{database.name} holds the project {stored_project}: give {setting.project} a schema"
                    " of its own, with ?schema=NAME at the end of `database`"
                )
            remember_database(folder, setting)
        on_failure.pop_all()
    return database


def open_shared(folder: StateFolder, setting: DatabaseSetting) -> "PostgresDatabase":
    """Open the PostgreSQL state. Its driver is optional and slow to import, so it is imported only here."""
    from dawnline.core.config.inline_secrets import Secrets

    try:
        import_module("psycopg")
    except ImportError:
        raise RefusedError("`database` needs a driver: pip install 'dawnline[postgres]'") from None
    from dawnline.core.store.postgres import PostgresDatabase

    try:
        return PostgresDatabase.open(Secrets(folder.root, os.environ).reveal(setting.url))
    except UsageError as error:
        raise UsageError(f"dawnline.yaml: database: {error}") from None


def remember_database(folder: StateFolder, setting: DatabaseSetting) -> None:
    """Record in the state folder that this is the database that was last used."""
    folder.create()
    folder.last_database_file.write_text(setting.url, "utf-8")


def last_used_database(folder: StateFolder) -> str | None:
    return folder.last_database_file.read_text("utf-8") if os.path.exists(folder.last_database_file) else None
