"""Keeps a SQL task's record of server work true while its statements run."""

from collections.abc import Callable

from dawnline.core.connections.database import (
    DatabaseError,
    NoAnswerError,
    Notify,
    Result,
    ServerSession,
    unheard,
)
from dawnline.core.tasks.server_work import ServerWorkRecord


class RecordedSession:
    """A session on a server. The record exists from its first statement until its work is surely over."""

    def __init__(
        self, session: ServerSession, record: ServerWorkRecord, connection: str, mask: Callable[[str], str]
    ) -> None:
        self._session = session
        self._record = record
        self._connection = connection
        self._mask = mask
        self._is_recorded = False
        self._awaits_answer = False
        self.obstacle = ""  # the latest reason why the work could not be stopped, without secrets
        self.place = ""  # of the statement that is run next, such as "load.sql:3"

    @property
    def doubt(self) -> str:
        """Say what may still be running, where to look for it, and why it was not stopped."""
        text = f"{self.place} may still be running on {self._connection}"
        if label := self._session.label:
            text += f" ({label})"
        return f"{text}: {self.obstacle or 'the server has not confirmed that it stopped'}"

    def run(self, statement: str, keep: int, notify: Notify = unheard) -> Result:
        def notify_and_record(notice: str) -> None:
            self._record.update(self.doubt)  # MaxCompute's first notice brings the job's id
            notify(notice)

        if self._is_recorded:
            self._record.update(self.doubt)
        else:
            self._record.create(self.doubt)
            self._is_recorded = True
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
            self._note(error)

    def roll_back(self) -> bool:
        return self._session.roll_back()

    def close(self) -> None:
        self._session.close()
        try:
            if self._awaits_answer:
                self._session.confirm_end()
        except DatabaseError as error:
            self._note(error)
            print(f"warning: {self.doubt}")
        else:
            self._record.remove()

    def _note(self, obstacle: DatabaseError) -> None:
        self.obstacle = self._mask(str(obstacle))
        self._record.update(self.doubt)
