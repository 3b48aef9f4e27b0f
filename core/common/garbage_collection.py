"""Keeps Python's garbage collector from wasting time on objects that are all still in use."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# The collector runs after this many new objects. A command's imports create about 200,000.
_START_UP_THRESHOLD = 300_000
_USUAL_THRESHOLD = 100_000


def begin_start_up() -> None:
    """Delay the first collection until the imports are done."""
    gc.set_threshold(_START_UP_THRESHOLD)


def end_start_up() -> None:
    """Leave the imported objects out of all later collections, and collect more often from now on."""
    if gc.get_threshold()[0] == _START_UP_THRESHOLD:
        gc.freeze()
        gc.set_threshold(_USUAL_THRESHOLD)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector, which would waste time on objects that are all still in use.

    If the collector is already off, this does nothing. So the collector cannot stay off when the pauses of
    several threads overlap. At worst, one pause ends early.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
