"""What SQL tasks need from a database, whatever its type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from dawnline.core.connections.statements import Syntax
from dawnline.core.errors import DawnlineError

READ_ONLY = "read_only"  # among the settings of a DuckDB connection, if its session will not write
Notify = Callable[[str], None]  # is given each notice or warning, which may quote a secret


def unheard(notice: str) -> None:
    """For a caller that keeps no log."""


class DatabaseError(DawnlineError):
    """The database's own message, which may quote a secret. `line` counts from 1 in the statement."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class BusyError(DatabaseError):
    """Another process holds the database. Nothing was done, and it is safe to try again."""


class NoAnswerError(DatabaseError):
    """The server did not say how the statement ended, so it may still be running."""


@dataclass(frozen=True, slots=True)
class Result:
    columns: tuple[str, ...] = ()  # none if the statement is not a query
    rows: Sequence[Sequence[object]] = ()  # the first few
    changed: int | None = None  # rows written, where the database says


class Session(Protocol):
    """One open connection. Each statement commits by itself unless the SQL begins a transaction."""

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        """Runs it to its end, and keeps at most `keep` of its rows."""

    def interrupt(self) -> None:
        """Called from another thread, perhaps often: makes a `run` that is under way raise.

        That `run` returns only once the database has stopped. DatabaseError: it could not be asked to.
        """

    def roll_back(self) -> bool:
        """Whether a transaction was open."""

    def close(self) -> None: ...


@runtime_checkable
class ServerSession(Session, Protocol):
    """A session whose statements run on a server, where they can outlive this process."""

    @property
    def label(self) -> str:
        """What a person should look for on the server, such as "session 42". It may be empty."""

    def terminate(self) -> None:
        """Like `interrupt`, but the statement should not be able to catch it. The session is not reused."""

    def confirm_end(self) -> None:
        """After NoAnswerError and `close`, wait until the server shows that the work is over.

        Raises DatabaseError, with the reason, if the server does not show that in time.
        """


class Database(Protocol):
    """The module of a connection type that runs SQL."""

    SYNTAX: Syntax

    def connect(self, settings: Mapping[str, str], root: Path) -> Session:
        """`settings` are resolved. Relative paths start at `root`."""


def prepared_file(path: str, root: Path) -> str:
    """Where an embedded database lives, with its folder made."""
    if path == ":memory:":
        return path
    file = root / Path(path).expanduser()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DatabaseError(f"cannot create the folder {file.parent}: {error.strerror}") from error
    return str(file)
