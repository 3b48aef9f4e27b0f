"""Finds the database file of a SQLite or DuckDB connection."""

import os
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.home_folder import expand_home
from dawnline.core.interfaces.prober import ProbeError
from dawnline.core.interfaces.session import DatabaseError

IN_MEMORY = ":memory:"


@dataclass(frozen=True)
class DatabaseFileSettings:
    """Holds the path of a database file as the user wrote it, or IN_MEMORY."""

    path: str


class MissingFileError(ProbeError):
    """The database file does not exist yet."""


def prepare_file(path: str, root: Path) -> str:
    """Create the folder of a database file, and return the file's path."""
    if path == IN_MEMORY:
        return path
    file = root / expand_home(path)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DatabaseError(f"cannot create the folder {file.parent}: {error.strerror}") from error
    return str(file)


def existing_file(path: str, root: Path) -> Path:
    """Return the absolute path of a database file, or raise MissingFileError."""
    file = root / expand_home(path)
    try:
        file.stat()
    except FileNotFoundError:
        raise MissingFileError(f"the database file {path} does not exist") from None
    except OSError as error:
        raise ProbeError(f"{path}: {error.strerror}") from error
    return file.absolute()


def file_target(path: str, root: Path) -> str | None:
    """Return the real path of a database file. A database in memory has none."""
    return None if path == IN_MEMORY else os.path.realpath(root / expand_home(path))
