"""Reports a loop as an error as soon as one of its items has failed, although the loop still runs.

The event is about the loop. So a thousand failed items are one event, which goes on when the loop ends.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dawnline.core.baselines.forecast.events import Event, EventKind, Observation
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State
from dawnline.core.scheduling.loops import loop_outcome
from dawnline.core.store import items
from dawnline.core.store.snapshot import Snapshot


class LoopErrors:
    """Reads the failed and the lost items of the running loops."""

    def __init__(self, snapshot: Snapshot, running: Iterable[Instance]) -> None:
        self.failing: list[Instance] = []
        self._loops: dict[int | None, Instance] = {each.key: each for each in running if each.is_running_loop}
        self._texts: dict[int | None, str] = {}
        for loop in self._loops.values():
            if failed := items.of_loop(snapshot.connection, loop.key, (State.FAILED, State.LOST)):
                outcome = loop_outcome(loop, failed, snapshot.now)
                self.failing.append(loop)
                self._texts[loop.key] = f"is still running, but {outcome.reason}"

    def applied_to(self, observations: Iterable[Observation], live: Iterable[Event]) -> Iterator[Observation]:
        """Yield the observations. An error of a running loop is changed or dropped to match its items."""
        reported = {(event.instance, event.attempt) for event in live if event.kind is EventKind.ERROR}
        for observation in observations:
            loop = self._loops.get(observation.instance) if observation.kind is EventKind.ERROR else None
            if loop is None:
                yield observation
            elif loop.key in self._texts:
                yield replace(observation, text=self._texts[loop.key], recovering=False)
            # The failed items run again. If this attempt was reported, its observation is dropped. That
            # closes its event, so the next failure is a new event.
            elif (loop.key, loop.attempts) not in reported:
                yield observation
