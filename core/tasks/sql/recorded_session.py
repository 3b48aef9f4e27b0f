"""Records which statement of a SQL task may be running on the server.

If the task's process dies, the executor finds this record and reports the attempt as lost.
Where it can, it first cancels the statement (recovery.py). See server_work.py.
"""

from collections.abc import Callable

from dawnline.core.interfaces.session import (
    DatabaseError,
    NoAnswerError,
    Notify,
    RecoverableSession,
    ServerSession,
    StatementResult,
    ignore_notice,
)
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.server_work import ServerWorkRecord
from dawnline.core.tasks.sql.recovery import recovery_on


class RecordedSession:
    """Wraps a session on a server. The record exists from the first statement until the work has ended."""

    def __init__(
        self,
        session: ServerSession,
        record: ServerWorkRecord,
        connection: Connection,
        mask: Callable[[str], str],
    ) -> None:
        self._session = session
        self._record = record
        self._connection = connection
        self._mask = mask
        self._is_recorded = False
        self._awaits_answer = False
        self.stop_error = ""  # the latest reason why the work could not be stopped, without secrets
        self.place = ""  # where the next statement is written, such as "load.sql:3"

    @property
    def unconfirmed_work(self) -> str:
        """Say what may still be running, where to look for it, and why it was not stopped."""
        text = f"{self.place} may still be running on {self._connection.name}"
        if label := self._session.label:
            text += f" ({label})"
        return f"{text}: {self.stop_error or 'the server has not confirmed that it stopped'}"

    def run(self, statement: str, keep: int, notify: Notify = ignore_notice) -> StatementResult:
        def notify_and_record(notice: str) -> None:
            self._record_work()  # A notice may bring the id of the query.
            notify(notice)

        self._record_work()
        self._awaits_answer = True
        try:
            result = self._session.run(statement, keep, notify_and_record)
        except DatabaseError as error:
            self._awaits_answer = isinstance(error, NoAnswerError)
            raise
        self._awaits_answer = False
        return result

    def interrupt(self) -> None:
        try:
            self._session.terminate()
        except DatabaseError as error:
            self._record_stop_error(error)

    def roll_back(self) -> bool:
        return self._session.roll_back()

    def close(self) -> None:
        self._session.close()
        try:
            if self._awaits_answer:
                self._session.confirm_end()
        except DatabaseError as error:
            self._record_stop_error(error)
            print(f"warning: {self.unconfirmed_work}")
        else:
            self._record.remove()

    def _record_work(self) -> None:
        handle = self._session.handle if isinstance(self._session, RecoverableSession) else None
        if self._is_recorded:
            self._record.update(self.unconfirmed_work)
            if handle is not None:
                self._record.update_handle(handle)
        else:
            recovery = None if handle is None else recovery_on(self._connection)
            self._record.create(self.unconfirmed_work, recovery, handle or "")
            self._is_recorded = True

    def _record_stop_error(self, error: DatabaseError) -> None:
        self.stop_error = self._mask(str(error))
        self._record.update(self.unconfirmed_work)
