"""Pauses Python's garbage collector during work that creates a great many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the collector, which would waste time on objects that are all still in use.

    Only a caller that will turn the collector on again turns it off. So it cannot stay off when the pauses of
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
