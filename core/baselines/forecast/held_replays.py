"""Starts the tasks of the possible nights around pauses and windows.

A replay keeps the simulation's order of starts, but a window changes that order. A task that just misses a
window's start waits for hours, and other tasks use its slot meanwhile. So the time is divided into *stages*
at the end of each pause, and each stage has its own list of free slots.
"""

from bisect import bisect_right, insort
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dawnline.core.baselines.forecast.held_times import HeldTimes


class HeldWork(NamedTuple):
    """Describes a task, or a batch of items, in each replay."""

    held: HeldTimes
    seconds: Sequence[float]
    items: int = 1
    retries: Mapping[int, Sequence[float]] | None = None  # by replay: after how many seconds each is due

    def finish(self, replay: int, start: float) -> float:
        """Return when the work finishes, if it starts at a time at which it is not held."""
        seconds = self.seconds[replay]
        if self.items > 1:
            return self.held.finish_of_series(start, seconds, self.items)
        if self.retries and replay in self.retries:
            return start + seconds + self.held.wait_of_retries(start, self.retries[replay])
        return start + seconds


class StagedSlots:
    """Tracks when each slot of one pool is free, in each stage of each replay."""

    def __init__(self, size: int, now: float, stage_ends: Sequence[float], replays: int) -> None:
        self._all_free = [now] * size
        self._stage_ends = stage_ends
        self._slots: list[dict[int, list[float]]] = [{} for _ in range(replays)]

    def keep(self, finishes: Sequence[float]) -> None:
        """Let a running task keep its slot until it finishes."""
        for replay, finish in enumerate(finishes):
            self._keep_from(bisect_right(self._stage_ends, self._all_free[0]), replay, finish)

    def run(self, ready: Sequence[float], work: HeldWork) -> list[float]:
        """Give the work a slot at the first time at which it is not held. Return when it starts."""
        starts = []
        for replay, earliest in enumerate(ready):
            while True:
                start = work.held.free_at(earliest)
                stage = bisect_right(self._stage_ends, start)
                slots = self._slots_in(stage, replay)
                if slots[0] <= start:
                    break
                earliest = slots[0]
            finish = work.finish(replay, start)
            del slots[bisect_right(slots, start) - 1]
            insort(slots, finish)
            self._keep_from(stage + 1, replay, finish)
            starts.append(start)
        return starts

    def _keep_from(self, first_stage: int, replay: int, finish: float) -> None:
        for stage in range(first_stage, bisect_right(self._stage_ends, finish) + 1):
            slots = self._slots_in(stage, replay)
            insort(slots, finish)
            del slots[0]

    def _slots_in(self, stage: int, replay: int) -> list[float]:
        stages = self._slots[replay]
        if stage not in stages:
            stages[stage] = list(self._all_free)
        return stages[stage]


def corrected_starts(
    starts: Sequence[float], simulated: float, ready: Sequence[float], held: HeldTimes, ends: Sequence[float]
) -> Sequence[float]:
    """Return the starts, moved so that the first replay agrees with the simulation.

    Only the nights in the first replay's stage are moved. In the others, a pause decides the start.
    """
    error = simulated - starts[0]
    if abs(error) <= 0.001:
        return starts
    stage = bisect_right(ends, starts[0])
    return [
        held.free_at(max(earliest, start + error)) if bisect_right(ends, start) == stage else start
        for start, earliest in zip(starts, ready, strict=True)
    ]
