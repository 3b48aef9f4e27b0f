"""Opens a project's state, which is in its folder or in the database that dawnline.yaml names."""

import os
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.config.database_setting import DatabaseSetting, read_database_setting
from dawnline.core.store import lease
from dawnline.core.store.catalog import Catalog, live_version
from dawnline.core.store.database import Database
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from dawnline.core.store.postgres import PostgresDatabase


def shared_setting(folder: StateFolder) -> DatabaseSetting | None:
    """Return the `database` setting, or None for SQLite. If the file is broken, use the last setting."""
    last = last_used_database(folder)
    try:
        setting = read_database_setting(folder.root, folder.environment)
    except UsageError:  # The file has mistakes, or it no longer has this environment.
        return DatabaseSetting(last, None) if last else None
    if last and not setting and not folder.is_default:
        raise RefusedError(
            f"the state of {folder.environment} is in PostgreSQL, but its entry in dawnline.yaml has no"
            " `database`, and only the default entry inherits one: add it to the entry,"
            f" or delete {folder.last_database_file} to begin with no history"
        )
    if last and not setting:
        raise RefusedError(
            "this project's state is in PostgreSQL, but dawnline.yaml has no `database`: put it back,"
            f" or delete {folder.last_database_file} to begin with no history"
        )
    return setting


def open_database(folder: StateFolder, setting: DatabaseSetting | None) -> Database:
    """Open the state. A project must never have two states, because two engines would run everything."""
    if (owner := folder.deployed_environment()) not in (None, folder.environment, folder.renamed_from):
        raise RefusedError(f"{folder.path} belongs to the environment {owner}: use another folder")
    if setting is None and not os.path.exists(folder.database):
        folder.create()
    if setting and os.path.exists(folder.database):
        raise RefusedError(
            f"dawnline.yaml names a `database`, but there is state in {folder.database}:"
            " `dawnline move-state` moves it there"
        )
    with ExitStack() as on_failure:
        database = open_shared(folder, setting) if setting else SqliteDatabase.open(folder.database)
        on_failure.callback(database.close)
        require_own_state(folder, database)
        if setting and last_used_database(folder) != setting.url:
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


def require_own_state(folder: StateFolder, database: Database) -> None:
    """Refuse a state that belongs to another environment. An empty state belongs to nobody yet."""
    name = folder.environment
    with database.read() as connection:
        owner = lease.read(connection).environment
        if owner is None and (folder.is_first or not live_version(connection)):
            return
    if owner is not None and owner in (name, folder.renamed_from):
        return
    if name is None:
        raise RefusedError(
            f"{database.name} holds the state of the environment {owner}: name it with --env, and make sure"
            " that dawnline.yaml lists it under `environments`"
        )
    if database.is_shared:
        remedy = f"Give {name} a schema of its own, with ?schema=NAME at the end of its `database`"
    else:
        remedy = f"Move that file away, or restore a backup of {name}"
    if owner is None:
        raise RefusedError(
            f"{database.name} holds the state from before the project had environments, which only the"
            f" default entry may keep. {remedy}"
        )
    raise RefusedError(
        f"{database.name} holds the state of the environment {owner}, not of {name}. {remedy}."
        f" If {name} is the new name of {owner}, add `renamed_from: {owner}` to its entry"
    )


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
