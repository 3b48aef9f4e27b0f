"""Finds every process of an attempt, and ends them."""

import os
import signal
import time
from collections.abc import Collection, Container
from contextlib import suppress
from dataclasses import dataclass, field

from dawnline.core.executors.census import Census, Seen


@dataclass(slots=True)
class Sweep:
    """TERM to its processes, KILL once the grace has passed, and the wrapper last."""

    marker: str
    outputs: Container[str]  # the real path of its log, and the name of the pipe that leads there
    deadline: float  # on the monotonic clock
    session: int | None  # the wrapper's pid, while it is certain that no stranger has that number
    claimant: int | None  # the pid in the claim, which may have gone to a stranger long ago
    signalled: set[Seen] = field(default_factory=set)

    def advance(self, census: Census, wrapper: int | None, attempts: Container[str]) -> bool:
        """Whether anything of the attempt was still there.

        `wrapper` is its pid while it lives, and `attempts` are the markers of all that are running.
        """
        self._follow_session(census, wrapper)
        members = self._members(census, attempts)
        leader = members.pop(wrapper, None) if wrapper else None
        overdue = time.monotonic() >= self.deadline
        if overdue:
            self._send(members.values(), signal.SIGKILL)
            mixed = {seen.group for pid, seen in census.processes.items() if pid not in members}
            for group in {seen.group for seen in members.values()} - mixed - {0, 1}:
                _kill_group(group)
        else:
            # Held still meanwhile, so that none takes another's end as the cue for its next step.
            self._send(self._unwarned(members), signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT)
        if leader and not members:
            leader.send(signal.SIGKILL if overdue else signal.SIGCONT)
        return bool(members or wrapper)

    def _follow_session(self, census: Census, wrapper: int | None) -> None:
        everyone = census.processes.values()
        if wrapper:
            self.session = wrapper
        elif any(seen.session == self.claimant and seen.marker == self.marker for seen in everyone):
            self.session = self.claimant
        elif self.session in census.processes:
            self.session = None
        elif self.session and all(seen.session != self.session for seen in everyone):
            _kill_group(self.session)
            self.session = None

    def _members(self, census: Census, attempts: Container[str]) -> dict[int, Seen]:
        """Parents come before their children."""
        spared = {
            pid
            for pid, seen in census.processes.items()
            if pid == os.getpid() or (seen.marker != self.marker and seen.marker in attempts)
        }
        if self._bears_marks(census.own):  # this very attempt started us, so our children bear them too
            spared.update(census.family([os.getpid()]))
        return census.family(
            [pid for pid, seen in census.processes.items() if self._bears_marks(seen)], spared
        )

    def _bears_marks(self, seen: Seen) -> bool:
        return (
            seen.session == self.session
            or seen.marker == self.marker
            or (seen.errors_to is not None and seen.errors_to in self.outputs)
            or seen in self.signalled
        )

    def _unwarned(self, members: dict[int, Seen]) -> list[Seen]:
        """What a process starts after its TERM is its cleaning up, which the grace is for."""
        cleaning: set[int] = set()
        for pid, seen in members.items():
            if seen in self.signalled or seen.parent in cleaning:
                cleaning.add(pid)
        return [seen for pid, seen in members.items() if pid not in cleaning]

    def _send(self, processes: Collection[Seen], *signals: signal.Signals) -> None:
        self.signalled.update(processes)
        for each in signals:
            for seen in processes:
                seen.send(each)


def _kill_group(group: int) -> None:
    """A process that keeps forking and exiting is gone before a signal to its pid, but not to its group."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
