"""Wakes a thread that sleeps on file descriptors, and tells it why."""

import os
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Bell(Generic[T]):
    """Any thread may ring it, even once it is closed."""

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self.fd, ringing = os.pipe()
        self._ends = open(self.fd, "rb", 0), open(ringing, "wb", 0)  # noqa: SIM115
        for end in (self.fd, ringing):
            os.set_blocking(end, False)

    def ring(self, *items: T) -> None:
        self._items.extend(items)
        with suppress(ValueError, OSError):
            self._ends[1].write(b"!")

    def take(self) -> list[T]:
        self._ends[0].read(65536)
        return [self._items.popleft() for _ in range(len(self._items))]

    def close(self) -> None:
        for end in self._ends:
            end.close()
