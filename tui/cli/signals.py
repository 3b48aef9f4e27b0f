"""Signals that end a command, which first has something to stop."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def caught_signals(*, interrupting: bool = False) -> Iterator[list[int]]:
    """Noted, and at most the first is raised, so that a second Ctrl-C cannot cut the stopping short."""
    caught: list[int] = []

    def catch(number: int, _: object) -> None:
        caught.append(number)
        if interrupting and len(caught) == 1:
            raise KeyboardInterrupt

    with ExitStack() as restoring:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                restoring.callback(signal.signal, number, signal.signal(number, catch))
        yield caught
