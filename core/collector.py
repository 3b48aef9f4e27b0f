"""Pauses Python's garbage collector during work that creates a great many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Save the time of its passes over objects that are all in use.

    Only a caller that will turn the collector on again turns it off. So it cannot stay off,
    however the pauses of several threads overlap. At worst, one of them ends early.
    """
    if not gc.isenabled():
        yield
        return
    try:
        gc.disable()
        yield
    finally:
        gc.enable()
