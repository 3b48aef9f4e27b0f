"""Keeps calls to the workspace, which block, off the thread that draws."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from textual.message_pump import MessagePump

from dawnline.core.errors import DawnlineError, UnreachableError

if TYPE_CHECKING:
    from dawnline.tui.app import Console

Result = TypeVar("Result")
Fail = Callable[[DawnlineError], None]
_QUICK_SECONDS = 0.03
_REST = 10  # times as long as a slow read took
_LONGEST_REST = 2.0


class Background:
    """Its threads are daemons, so that a database that hangs cannot keep the console from ending."""

    def __init__(self, app: MessagePump, after_each: Callable[[], None]) -> None:
        self._app, self._after_each = app, after_each
        self._threads: set[threading.Thread] = set()

    @property
    def busy(self) -> bool:
        return bool(self._threads)

    def run(self, work: Callable[[], Result], done: Callable[[Result], None], fail: Fail) -> None:
        """`done` or `fail` is then called on the app's thread."""

        def attempt() -> None:
            report: Callable[[], None]
            try:
                report = partial(done, work())
            except DawnlineError as error:
                report = partial(fail, error)
            except Exception as error:  # the engine may live in this process, so it must go on
                report = partial(fail, UnreachableError(f"{type(error).__name__}: {error}"))
            self._app.call_later(finish, report)

        def finish(report: Callable[[], None]) -> None:
            self._threads.discard(thread)
            report()
            self._after_each()

        thread = threading.Thread(target=attempt, name="workspace", daemon=True)
        self._threads.add(thread)
        thread.start()

    def wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in list(self._threads):
            thread.join(max(0, deadline - time.monotonic()))


class Owner(Protocol):
    @property
    def console(self) -> "Console": ...

    @property
    def is_open(self) -> bool: ...


class Reader(Generic[Result]):
    """Keeps something on the screen up to date, one read at a time."""

    def __init__(self, owner: Owner, show: Callable[[Result], None], fail: Fail) -> None:
        self._owner, self._show, self._fail = owner, show, fail
        self._next: Callable[[], Result] | None = None
        self._busy = False
        self._resting = False
        self._asked, self._answered = 1, 0

    @property
    def awaited(self) -> bool:
        """Whether nothing is shown yet, or what is shown is no longer what the user asked for."""
        return self._answered < self._asked

    def read(self, query: Callable[[], Result], *, anew: bool = False) -> None:
        """A burst of calls costs two reads. `anew` says that the question has changed."""
        self._next = query
        self._asked += anew
        self._start()

    def _wake(self) -> None:
        self._resting = False
        self._start()

    def _start(self) -> None:
        # A slow read rests before it is repeated, which leaves time for keys and for the engine.
        if self._busy or self._next is None or (self._resting and not self.awaited):
            return
        query, self._next, self._busy = self._next, None, True
        asked, began = self._asked, time.monotonic()

        def finish(report: Callable[[], None]) -> None:
            self._busy, took = False, time.monotonic() - began
            if took > _QUICK_SECONDS and not self._resting:
                self._resting = True
                self._owner.console.set_timer(min(took * _REST, _LONGEST_REST), self._wake)
            if self._owner.is_open:
                if asked == self._asked:
                    self._answered = asked
                    report()
                self._start()

        self._owner.console.background.run(
            query,
            lambda result: finish(partial(self._show, result)),
            lambda error: finish(partial(self._fail, error)),
        )
