"""Catches the signals that end a command, so that it can stop its work first."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def caught_signals(*, interrupting: bool = False) -> Iterator[list[int]]:
    """Yield a list that collects the numbers of the signals that arrive.

    With `interrupting`, the first signal also raises KeyboardInterrupt. Later signals do not, so that a
    second Ctrl-C cannot interrupt the clean-up.
    """
    caught: list[int] = []

    def catch(number: int, _: object) -> None:
        caught.append(number)
        if interrupting and len(caught) == 1:
            raise KeyboardInterrupt

    with ExitStack() as restoring:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            # An ignored signal stays ignored, as under nohup.
            if signal.getsignal(number) is not signal.SIG_IGN:
                previous_handler = signal.signal(number, catch)
                restoring.callback(signal.signal, number, previous_handler)
        yield caught
