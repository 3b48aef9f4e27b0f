"""Wakes a thread that sleeps on file descriptors, and tells it why."""

import os
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Wakeup(Generic[T]):
    """A queue whose `fd` becomes readable after `ring`. Any thread may call `ring`, even after `close`."""

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self.fd, writing_end = os.pipe()
        self._reader = open(self.fd, "rb", 0)  # noqa: SIM115
        self._writer = open(writing_end, "wb", 0)  # noqa: SIM115
        for end in (self.fd, writing_end):
            os.set_blocking(end, False)

    def ring(self, *items: T) -> None:
        self._items.extend(items)
        with suppress(ValueError, OSError):
            self._writer.write(b"!")

    def take(self) -> list[T]:
        """Return the items that were added since the last call."""
        self._reader.read(65536)
        return [self._items.popleft() for _ in range(len(self._items))]

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
