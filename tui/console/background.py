"""Runs calls to the workspace in threads, because they block and the screen must not."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Generic, Protocol, TypeVar

from textual.message_pump import MessagePump

from dawnline.core.common.errors import DawnlineError, UnreachableError

Result = TypeVar("Result")
Fail = Callable[[DawnlineError], None]
_SLOW_READ_SECONDS = 0.03
_REST_FACTOR = 10  # After a slow read, a reader rests for this many times as long as the read took.
_LONGEST_REST_SECONDS = 2.0


class Background:
    """Runs each call in its own daemon thread, and reports the result on the app's thread.

    Textual's thread workers are not used, because the process cannot exit while one of them runs. A
    database that hangs would then keep the console from exiting.
    """

    def __init__(self, app: MessagePump, after_each: Callable[[], None]) -> None:
        self._app = app
        self._after_each = after_each
        self._threads: set[threading.Thread] = set()

    @property
    def busy(self) -> bool:
        return bool(self._threads)

    def run(self, work: Callable[[], Result], done: Callable[[Result], None], fail: Fail) -> None:
        """Call `work` in a thread. Then call `done` or `fail` on the app's thread."""

        def attempt() -> None:
            report: Callable[[], None]
            try:
                report = partial(done, work())
            except DawnlineError as error:
                report = partial(fail, error)
            except Exception as error:  # The engine may run in this process, so the process must survive.
                report = partial(fail, UnreachableError(f"{type(error).__name__}: {error}"))
            self._app.call_later(finish, report)

        def finish(report: Callable[[], None]) -> None:
            self._threads.discard(thread)
            report()
            self._after_each()

        thread = threading.Thread(target=attempt, name="workspace", daemon=True)
        self._threads.add(thread)
        thread.start()

    def call_after(self, seconds: float, callback: Callable[[], None]) -> None:
        self._app.set_timer(seconds, callback)

    def wait(self, seconds: float) -> None:
        """Wait for the running calls to end, for at most `seconds` in all."""
        deadline = time.monotonic() + seconds
        for thread in list(self._threads):
            thread.join(max(0, deadline - time.monotonic()))


class ReaderOwner(Protocol):
    """Describes the owner of a BackgroundReader, usually a page. Results are dropped after it closes."""

    @property
    def background(self) -> Background: ...

    @property
    def is_open(self) -> bool: ...


class BackgroundReader(Generic[Result]):
    """Reads data for the screen in a thread, one read at a time, and passes each result to `show`."""

    def __init__(self, owner: ReaderOwner, show: Callable[[Result], None], fail: Fail) -> None:
        self._owner = owner
        self._show = show
        self._fail = fail
        self._next_query: Callable[[], Result] | None = None
        self._busy = False
        self._resting = False
        self._query_number = 1  # This rises each time that the query changes.
        self._shown_number = 0  # the number of the query whose result is on the screen

    @property
    def is_pending(self) -> bool:
        """Return whether nothing is shown yet, or what is shown answers an older query."""
        return self._shown_number < self._query_number

    def read(self, query: Callable[[], Result], *, query_changed: bool = False) -> None:
        """Run the query when the current read ends. A burst of calls costs only two reads.

        Pass `query_changed` if the user has asked for something else. The result of an older query is then
        dropped.
        """
        self._next_query = query
        if query_changed:
            self._query_number += 1
        self._start()

    def _end_rest(self) -> None:
        self._resting = False
        self._start()

    def _start(self) -> None:
        # Resting after a slow read leaves time for keys and for the engine.
        if self._busy or self._next_query is None or (self._resting and not self.is_pending):
            return
        query = self._next_query
        self._next_query = None
        self._busy = True
        query_number = self._query_number
        began = time.monotonic()

        def finish(report: Callable[[], None]) -> None:
            self._busy = False
            seconds = time.monotonic() - began
            if seconds > _SLOW_READ_SECONDS and not self._resting:
                self._resting = True
                self._owner.background.call_after(
                    min(seconds * _REST_FACTOR, _LONGEST_REST_SECONDS), self._end_rest
                )
            if self._owner.is_open:
                if query_number == self._query_number:
                    self._shown_number = query_number
                    report()
                self._start()

        self._owner.background.run(
            query,
            lambda result: finish(partial(self._show, result)),
            lambda error: finish(partial(self._fail, error)),
        )
