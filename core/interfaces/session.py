"""Defines what SQL tasks need from a database, whatever its type."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from dawnline.core.common.errors import DawnlineError

Notify = Callable[[str], None]  # receives the database's notices and warnings, which may quote a secret


def ignore_notice(notice: str) -> None:
    """Do nothing. This is the default for a caller that keeps no log."""


class DatabaseError(DawnlineError):
    """Holds the database's own message, which may quote a secret. `line` counts from 1 in the statement."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class MissingTableError(DatabaseError):
    """The database itself says that a table does not exist."""


class BusyError(DatabaseError):
    """Another process holds the database. Nothing was done, and it is safe to try again."""


class NoAnswerError(DatabaseError):
    """The server did not say how the statement ended, so it may still be running."""


@dataclass(frozen=True, slots=True)
class StatementResult:
    """Holds what one statement returned."""

    columns: tuple[str, ...] = ()  # This is empty if the statement is not a query.
    rows: Sequence[Sequence[object]] = ()  # Only the first few are kept.
    changed: int | None = None  # This is the number of rows written, if the database reports it.
    boolean_columns: tuple[int, ...] = ()  # the positions of the columns that give "t" for true, and else "f"


class Session(Protocol):
    """Runs SQL on one open connection. Outside a transaction, each statement commits by itself."""

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        """Run the statement to its end, and keep at most `keep` of its rows."""

    def interrupt(self) -> None:
        """Make the current `run` raise. This is called from another thread, perhaps many times.

        `run` must not end before the database has stopped the statement.
        Raise DatabaseError if the request could not be sent.
        """

    def roll_back(self) -> bool:
        """Roll back the open transaction. Return whether there was one."""

    def close(self) -> None: ...


@runtime_checkable
class ServerSession(Session, Protocol):
    """Runs statements on a server, where they can keep running after this process has ended."""

    @property
    def label(self) -> str:
        """Return what a person should look for on the server, such as "session 42". It may be empty."""

    def terminate(self) -> None:
        """Interrupt in a way that the statement cannot catch, if possible. The session is not used again."""

    def confirm_end(self) -> None:
        """After NoAnswerError and `close`, wait until the server shows that the work is over.

        Raise DatabaseError, with the reason, if the server does not show that in time.
        """


@runtime_checkable
class RecoverableSession(ServerSession, Protocol):
    """A session whose work another process can cancel, through its connector's `cancel_path`."""

    @property
    def handle(self) -> str:
        """Return the text by which that process finds the work. It holds no secret, and at most 2,000 bytes.

        It is stored before each statement is sent, and again at each notice. The process may die just after
        it has sent a statement, so the text from before the statement should be enough.
        """
