"""The main module of a SQL task's process. It runs the script's statements in order, and writes the log."""

import codecs
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from textwrap import indent
from typing import NoReturn, TypeVar

from dawnline.core.common.env_references import ENV_REFERENCE, default_of
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.session import BusyError, DatabaseError, ServerSession, Session, StatementResult
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.data_values import UnsafeDataError
from dawnline.core.sql.parameters import fill_sql, shown_sql
from dawnline.core.sql.read_only import only_reads
from dawnline.core.sql.splitting import Statement, split
from dawnline.core.tasks.result_file import BadResultError, ResultFile, refuse_secrets
from dawnline.core.tasks.result_secrets import secret_in
from dawnline.core.tasks.server_work import ServerWorkRecord
from dawnline.core.tasks.sql.log import ROWS_SHOWN, result_lines, statement_line
from dawnline.core.tasks.sql.recorded_session import RecordedSession
from dawnline.core.tasks.sql.results import ROWS_NEEDED, results_of
from dawnline.core.tasks.sql.script import SqlWork

T = TypeVar("T")

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 1
_CONNECT_SECONDS = 1  # After a SIGTERM, wait this long for a connection that is still being made.
_WARNING_SECONDS = 4  # The executor kills the process soon after this, so it is the last chance to warn.
_INTERRUPTED = "interrupted: the rest of the script was not run"


class _StopSignal:
    """Turns SIGTERM into an interruption of the query.

    This needs a thread, because Python runs a signal handler only after the driver's call has returned.
    """

    def __init__(self) -> None:
        self.requested = threading.Event()
        self.session: Session | None = None
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        signal.sigwait([signal.SIGTERM])
        self.requested.set()
        began = time.monotonic()
        warning = threading.Timer(_WARNING_SECONDS, self._warn)
        warning.daemon = True
        warning.start()
        # Interrupt repeatedly, because an interruption that comes just before a query starts has no effect.
        while True:
            if session := self.session:
                with suppress(Exception):  # The session may be closing.
                    session.interrupt()
            elif time.monotonic() - began > _CONNECT_SECONDS:
                print(_INTERRUPTED, flush=True)
                os._exit(128 + signal.SIGTERM)
            time.sleep(_POLL_SECONDS)

    def _warn(self) -> None:
        warning = "warning: the database has not confirmed the stop, and may still be at work"
        if isinstance(self.session, RecordedSession) and self.session.stop_error:
            warning += f": {self.session.stop_error}"
        print(warning, flush=True)


class _SqlRunner:
    """Runs one script on one connection."""

    def __init__(self, work: SqlWork, stop: _StopSignal, scratch: Path) -> None:
        self._work = work
        self._record = ServerWorkRecord(scratch)
        self._result_file = ResultFile(scratch)
        self._stop = stop
        self._connector = CONNECTORS[work.connection.type]
        self._dialect = self._connector.dialect_for(work.connection.settings)
        texts = [work.text, *work.values.values(), *work.connection.settings.values()]
        secrets = secrets_in(texts, os.environ)
        stored_secrets = Secrets(Path.cwd(), os.environ)
        settings = work.connection.settings
        self._settings = {key: stored_secrets.reveal(text) for key, text in settings.items()}
        self._secrets = secrets | stored_secrets.values_by_reference(settings.values())
        self._mask = Mask(self._secrets)
        # The engine has resolved the values, and passed them in the environment.
        self._values = {name: work.value_of(name) for name in work.values}
        for found in ENV_REFERENCE.finditer(work.text):
            name = found[0].removeprefix("${").removesuffix("}")
            default = default_of(found[0])
            if default is not None and not os.environ.get(found[1]):
                self._values[name] = default
            elif found[1] in os.environ:
                self._values[name] = work.value_of(found[1])
        self._rows_kept = ROWS_NEEDED if work.returns_result else ROWS_SHOWN + 1
        self._last_query: tuple[Statement, StatementResult] | None = None

    def run(self) -> None:
        statements = split(self._work.text, self._dialect)
        # All statements are filled in first, so that a missing value cannot leave the work half done.
        filled = [self._fill_parameters(statement) for statement in statements]
        started = time.monotonic()
        with closing(self._connect()) as session:
            self._stop.session = session
            for statement, text in zip(statements, filled, strict=True):
                self._run_statement(session, statement, text)
            if self._roll_back(session):
                raise DawnlineError(
                    f"{self._work.source}: a transaction was begun and not committed, so it was rolled back"
                )
        if self._work.returns_result:
            self._return_last_query()
        count = "1 statement" if len(statements) == 1 else f"{len(statements)} statements"
        print(f"{count} on {self._work.connection.name} in {time.monotonic() - started:.2f}s")

    def _return_last_query(self) -> None:
        if self._last_query is None:
            self._fail_with_reason(f"{self._work.source}: `result: true` needs a query, but there is none")
        statement, query = self._last_query
        try:
            results = results_of(query)
            text = "\n".join(chain(results, *results.values()))
            refuse_secrets(text, partial(secret_in, self._secrets))
            self._result_file.add(results)
        except BadResultError as error:
            self._fail_with_reason(f"{self._place(statement)}: {error}")
        except OSError as error:
            self._fail_with_reason(f"cannot write the results: {error.strerror}")

    def _fail_with_reason(self, reason: str) -> NoReturn:
        """Fail, and give the attempt a reason in addition to the line in its log."""
        masked = self._mask(reason)
        self._result_file.set_failure_reason(masked)
        raise DawnlineError(masked)

    def _roll_back(self, session: Session) -> bool:
        """Roll back a transaction that was left open, and return whether there was one."""
        try:
            return session.roll_back()
        except DatabaseError as error:
            raise DawnlineError(f"{self._work.source}: {self._mask(str(error))}") from error

    def _fill_parameters(self, statement: Statement) -> str:
        try:
            return fill_sql(statement.text, self._values, self._dialect)
        except UnsafeDataError as error:
            self._fail_with_reason(f"{self._place(statement)}: {error}")
        except DawnlineError as error:
            raise DawnlineError(f"{self._place(statement)}: {self._mask(str(error))}") from error

    def _place(self, statement: Statement) -> str:
        return f"{self._work.source}:{statement.line}"

    def _connect(self) -> Session:
        connection = self._work.connection
        read_only = self._connector.has_read_only_sessions and only_reads(self._work.text, self._dialect)
        try:
            session = self._retry_while_busy(
                lambda: self._connector.open_session(self._settings, Path.cwd(), read_only=read_only)
            )
        except DatabaseError as error:
            raise DawnlineError(f"cannot open {connection.name}: {self._mask(str(error))}") from error
        if isinstance(session, ServerSession):
            return RecordedSession(session, self._record, connection, self._mask)
        return session

    def _run_statement(self, session: Session, statement: Statement, text: str) -> None:
        shown = shown_sql(statement.code, self._work.values, self._dialect)
        print(statement_line(self._place(statement), shown))
        if isinstance(session, RecordedSession):
            session.place = self._place(statement)
        started = time.monotonic()
        try:
            result = self._retry_while_busy(lambda: session.run(text, self._rows_kept, self._log_notice))
        except DatabaseError as error:
            message = f"{self._place(statement)}: {self._mask(str(error))}"
            raise DawnlineError(message + _excerpt(statement, text, error.line)) from error
        print(*result_lines(result, time.monotonic() - started, self._mask), sep="\n")
        if result.columns:
            self._last_query = statement, result

    def _log_notice(self, notice: str) -> None:
        print(indent(self._mask(notice), "    "))

    def _retry_while_busy(self, action: Callable[[], T]) -> T:
        pause = 0.0
        while not self._stop.requested.is_set():
            try:
                return action()
            except BusyError as error:
                if not pause:
                    print(
                        f"waiting for {self._work.connection.name}, which is busy: {self._mask(str(error))}"
                    )
                pause = min(pause + _POLL_SECONDS, _LONGEST_PAUSE_SECONDS)
                self._stop.requested.wait(pause)
        raise DawnlineError("stopped")


def _excerpt(statement: Statement, filled: str, line: int | None) -> str:
    """Quote the line that the database's error names, as the user wrote it.

    Return an empty text if a filled-in value has line breaks, because the line number is then wrong.
    """
    lines = statement.text.split("\n")
    if line is None or line > len(lines) or len(lines) != filled.count("\n") + 1:
        return ""
    return f"\n  line {statement.line + line - 1}: {lines[line - 1].strip()}"


def prepare(connection_type: str) -> None:
    """Do once, in the warm process, what each task would otherwise repeat."""
    connector = CONNECTORS[connection_type]
    connector.warm_up()
    codecs.lookup("utf-8-sig")  # A task needs this to read a password from dawnline.yaml.
    if connector.is_fork_safe:
        _compile_patterns(connector.dialect)


def _compile_patterns(dialect: SqlDialect) -> None:
    """Handle a small script, because a dialect's patterns are compiled when they are first used."""
    values = {"name": "text"}
    for statement in split("select '${name}' -- comment", dialect):
        fill_sql(statement.text, values, dialect)
        shown_sql(statement.code, values, dialect)
        only_reads(statement.text, dialect)


def main(scratch: Path) -> int:
    stop = _StopSignal()
    try:
        _SqlRunner(SqlWork.read(scratch), stop, scratch).run()
    except DawnlineError as error:
        if stop.requested.is_set():
            print(_INTERRUPTED)
            return 128 + signal.SIGTERM
        print(f"error: {error}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
