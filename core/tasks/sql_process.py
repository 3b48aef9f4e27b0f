"""Inside a SQL task's process: runs the statements in order and writes the log."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from textwrap import indent
from typing import TypeVar

from dawnline.core.connections.database import READ_ONLY, BusyError, DatabaseError, ServerSession, Session
from dawnline.core.connections.statements import Statement, split
from dawnline.core.connections.types import database_of
from dawnline.core.errors import DawnlineError
from dawnline.core.project.lineage.read_only import only_reads
from dawnline.core.project.references import shown
from dawnline.core.project.secrets import Secrets
from dawnline.core.project.sql_text import fill_sql
from dawnline.core.tasks.masking import Mask, secrets_in
from dawnline.core.tasks.recorded_session import RecordedSession
from dawnline.core.tasks.server_work import ServerWorkRecord
from dawnline.core.tasks.sql import SqlWork
from dawnline.core.tasks.sql_log import ROWS_SHOWN, result_lines, statement_line

T = TypeVar("T")

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1
_OPENING_SECONDS = 1  # how long after a SIGTERM a connection that is being made is waited for
_DOUBT_SECONDS = 4  # just short of the executor's grace, after which nothing more can be said
_INTERRUPTED = "interrupted: the rest of the script was not run"


class _Stop:
    """Turns SIGTERM into an interruption of the query.

    It takes a thread: Python runs a signal handler only once the driver's call has returned.
    """

    def __init__(self) -> None:
        self.asked = threading.Event()
        self.session: Session | None = None
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        signal.sigwait([signal.SIGTERM])
        self.asked.set()
        began = time.monotonic()
        doubt = threading.Timer(_DOUBT_SECONDS, self._doubt)
        doubt.daemon = True
        doubt.start()
        # Again and again, as an interruption that comes just before a query starts is forgotten.
        while True:
            if session := self.session:
                with suppress(Exception):  # it may be closing
                    session.interrupt()
            elif time.monotonic() - began > _OPENING_SECONDS:
                print(_INTERRUPTED, flush=True)
                os._exit(128 + signal.SIGTERM)
            time.sleep(_POLL_SECONDS)

    def _doubt(self) -> None:
        warning = "warning: the database has not confirmed the stop, and may still be at work"
        if isinstance(self.session, RecordedSession) and (obstacle := self.session.obstacle):
            warning += f": {obstacle}"
        print(warning, flush=True)


class _Script:
    def __init__(self, work: SqlWork, stop: _Stop, record: ServerWorkRecord) -> None:
        self._work = work
        self._record = record
        self._stop = stop
        self._database = database_of(work.connection.type)
        texts = [work.text, *work.values.values(), *work.connection.settings.values()]
        secrets = secrets_in(texts, os.environ)
        file, settings = Secrets(Path.cwd(), os.environ), work.connection.settings
        self._settings = {key: file.reveal(text) for key, text in settings.items()}
        if work.connection.type == "duckdb" and only_reads(work.text):
            self._settings[READ_ONLY] = "true"
        self._mask = Mask(secrets | file.behind(settings.values()))
        # The engine has resolved the values, and passed them in the environment.
        self._values = {name: os.environ[name] for name in work.values}
        self._shown = {name: shown(text) for name, text in work.values.items()}
        for reference, secret in secrets.items():
            name = reference.removeprefix("${").removesuffix("}")
            self._values[name], self._shown[name] = secret, reference

    def run(self) -> None:
        statements = split(self._work.text, self._database.SYNTAX)
        # All are filled in first, so that a missing value cannot leave the work half done.
        filled = [self._filled(statement) for statement in statements]
        started = time.monotonic()
        with closing(self._connect()) as session:
            self._stop.session = session
            for statement, text in zip(statements, filled, strict=True):
                self._run_statement(session, statement, text)
            if self._left_open(session):
                raise DawnlineError(
                    f"{self._work.source}: a transaction was begun and not committed, so it was rolled back"
                )
        count = "1 statement" if len(statements) == 1 else f"{len(statements)} statements"
        print(f"{count} on {self._work.connection.name} in {time.monotonic() - started:.2f}s")

    def _left_open(self, session: Session) -> bool:
        try:
            return session.roll_back()
        except DatabaseError as error:
            raise DawnlineError(f"{self._work.source}: {self._mask(str(error))}") from error

    def _fill(self, text: str, values: dict[str, str]) -> str:
        return fill_sql(text, values, self._work.connection.type)

    def _filled(self, statement: Statement) -> str:
        try:
            return self._fill(statement.text, self._values)
        except DawnlineError as error:
            raise DawnlineError(f"{self._place(statement)}: {self._mask(str(error))}") from error

    def _place(self, statement: Statement) -> str:
        return f"{self._work.source}:{statement.line}"

    def _connect(self) -> Session:
        connection = self._work.connection
        try:
            session = self._when_free(lambda: self._database.connect(self._settings, Path.cwd()))
        except DatabaseError as error:
            raise DawnlineError(f"cannot open {connection.name}: {self._mask(str(error))}") from error
        if isinstance(session, ServerSession):
            return RecordedSession(session, self._record, connection.name, self._mask)
        return session

    def _run_statement(self, session: Session, statement: Statement, text: str) -> None:
        print(statement_line(self._place(statement), self._fill(statement.code, self._shown)))
        if isinstance(session, RecordedSession):
            session.place = self._place(statement)
        started = time.monotonic()
        try:
            result = self._when_free(lambda: session.run(text, ROWS_SHOWN + 1, self._log_notice))
        except DatabaseError as error:
            message = f"{self._place(statement)}: {self._mask(str(error))}"
            raise DawnlineError(message + _excerpt(statement, text, error.line)) from error
        print(*result_lines(result, time.monotonic() - started, self._mask), sep="\n")

    def _log_notice(self, notice: str) -> None:
        print(indent(self._mask(notice), "    "))

    def _when_free(self, action: Callable[[], T]) -> T:
        pause = 0.0
        while not self._stop.asked.is_set():
            try:
                return action()
            except BusyError as error:
                if not pause:
                    print(
                        f"waiting for {self._work.connection.name}, which is busy: {self._mask(str(error))}"
                    )
                pause = min(pause + _POLL_SECONDS, _LONGEST_PAUSE_SECONDS)
                self._stop.asked.wait(pause)
        raise DawnlineError("stopped")


def _excerpt(statement: Statement, filled: str, line: int | None) -> str:
    """The line that the database points at, as written, unless a value has shifted the lines."""
    lines = statement.text.split("\n")
    if line is None or line > len(lines) or len(lines) != filled.count("\n") + 1:
        return ""
    return f"\n  line {statement.line + line - 1}: {lines[line - 1].strip()}"


def main(scratch: Path) -> int:
    stop = _Stop()
    try:
        _Script(SqlWork.read(scratch), stop, ServerWorkRecord(scratch)).run()
    except DawnlineError as error:
        if stop.asked.is_set():
            print(_INTERRUPTED)
            return 128 + signal.SIGTERM
        print(f"error: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
