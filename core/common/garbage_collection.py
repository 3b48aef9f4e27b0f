"""Pauses Python's garbage collector during work that creates a great many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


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
