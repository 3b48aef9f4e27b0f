"""Long jobs that the engine does a slice at a time, between its other work."""

import time
from collections.abc import Generator, Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

from dawnline.core.engine.ledger import Ledger

T = TypeVar("T")

# It yields how many instances, or the like, it has dealt with, and is sent the ledger to go on in.
# It begins with `ledger = yield 0`. Each slice is committed, so a new engine must be able to begin it anew.
Chore = Generator[int, Ledger, None]

SLICE = 500  # takes some hundredths of a second
_AT_ONCE = 4  # slices to a commit, if no task is being started
_REST = 2  # after a slice, times as long as it took, if tasks are being started


class Errand(IntEnum):
    """The most pressing first."""

    TOMORROW = 1
    RETENTION = 2


class Chores:
    def __init__(self) -> None:
        self._chores: dict[Errand, Chore] = {}
        self._rest_until = 0.0
        self._is_in_the_way = False

    @property
    def wait(self) -> float | None:
        """The real seconds until the next slice. None if there is none."""
        if not self._chores:
            return None
        return max(0, self._rest_until - time.monotonic()) if self._is_in_the_way else 0

    def __contains__(self, name: Errand) -> bool:
        return name in self._chores

    def set(self, name: Errand, chore: Chore | None) -> None:
        """In place of any with that name."""
        self._chores.pop(name, None)
        if chore:
            next(chore)
            self._chores[name], self._is_in_the_way = chore, True

    def give_way(self) -> None:
        self._is_in_the_way = True

    def work(self, ledger: Ledger) -> None:
        began, left = time.monotonic(), SLICE if self._is_in_the_way else _AT_ONCE * SLICE
        while self._chores and left > 0:
            name = min(self._chores)
            try:
                left -= self._chores[name].send(ledger)
            except StopIteration:
                del self._chores[name]
        ended = time.monotonic()
        self._rest_until, self._is_in_the_way = ended + _REST * (ended - began), False


def finish(chore: Chore, ledger: Ledger) -> None:
    """All of it, now."""
    next(chore)
    while True:
        try:
            chore.send(ledger)
        except StopIteration:
            return


def slices(weighed: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Each but the last weighs a slice, or as little more as it can."""
    taken, total = [], 0
    for item, weight in weighed:
        taken.append(item)
        if (total := total + weight) >= SLICE:
            yield taken
            taken, total = [], 0
    if taken:
        yield taken
