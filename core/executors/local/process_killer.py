"""Finds every process of an attempt, and ends them."""

import os
import signal
import time
from collections.abc import Collection, Container
from contextlib import suppress
from dataclasses import dataclass, field

from dawnline.core.executors.local.process_table import ProcessInfo, ProcessTable


@dataclass(slots=True)
class ProcessKiller:
    """Sends TERM to an attempt's processes, and KILL after the grace period. The wrapper is ended last."""

    marker: str
    outputs: Container[str]  # the real path of its log, and the name of the pipe that leads there
    deadline: float  # on the monotonic clock
    session: int | None  # the wrapper's pid, while it is certain that no other process has that number
    claim_pid: int | None  # the pid in the claim, which another process may have had for a long time
    signalled: set[ProcessInfo] = field(default_factory=set)

    def advance(self, table: ProcessTable, wrapper: int | None, running_markers: Container[str]) -> bool:
        """Send the signals that are due. Return whether any process of the attempt was still alive.

        `wrapper` is the wrapper's pid while it lives. `running_markers` are those of all running attempts.
        """
        self._follow_session(table, wrapper)
        members = self._members(table, running_markers)
        wrapper_process = members.pop(wrapper, None) if wrapper else None
        overdue = time.monotonic() >= self.deadline
        if overdue:
            self._send(members.values(), signal.SIGKILL)
            groups_with_outsiders = {
                process.group for pid, process in table.processes.items() if pid not in members
            }
            member_groups = {process.group for process in members.values()}
            # Kill a whole group only if all its processes are the attempt's. Never signal group 0 or 1.
            for group in member_groups - groups_with_outsiders - {0, 1}:
                _kill_group(group)
        else:
            # Stop them all first. Otherwise a script could see its command end, and start its next one.
            self._send(self._not_yet_warned(members), signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT)
        if wrapper_process and not members:
            wrapper_process.send(signal.SIGKILL if overdue else signal.SIGCONT)
        return bool(members or wrapper)

    def _follow_session(self, table: ProcessTable, wrapper: int | None) -> None:
        """Keep `session` only while it is certain that this session is the attempt's."""
        processes = table.processes.values()
        if wrapper:
            self.session = wrapper
        elif any(
            process.session == self.claim_pid and process.marker == self.marker for process in processes
        ):
            self.session = self.claim_pid
        elif self.session in table.processes:  # The wrapper has ended, so this is another process.
            self.session = None
        elif self.session and all(process.session != self.session for process in processes):
            _kill_group(self.session)
            self.session = None

    def _members(self, table: ProcessTable, running_markers: Container[str]) -> dict[int, ProcessInfo]:
        """Return the attempt's processes by pid, parents before children."""
        spared = {
            pid
            for pid, process in table.processes.items()
            if pid == os.getpid() or (process.marker != self.marker and process.marker in running_markers)
        }
        if self._belongs_to_attempt(table.own):  # This attempt started us, so our children match too.
            spared.update(table.family([os.getpid()]))
        matching = [pid for pid, process in table.processes.items() if self._belongs_to_attempt(process)]
        return table.family(matching, spared)

    def _belongs_to_attempt(self, process: ProcessInfo) -> bool:
        return (
            process.session == self.session
            or process.marker == self.marker
            or (process.errors_to is not None and process.errors_to in self.outputs)
            or process in self.signalled
        )

    def _not_yet_warned(self, members: dict[int, ProcessInfo]) -> list[ProcessInfo]:
        """Return those that still need TERM. What a process starts after its TERM is cleanup, and may run."""
        cleaning_up: set[int] = set()
        for pid, process in members.items():
            if process in self.signalled or process.parent in cleaning_up:
                cleaning_up.add(pid)
        return [process for pid, process in members.items() if pid not in cleaning_up]

    def _send(self, processes: Collection[ProcessInfo], *signals: signal.Signals) -> None:
        self.signalled.update(processes)
        for each in signals:
            for process in processes:
                process.send(each)


def _kill_group(group: int) -> None:
    """Kill a process group. A process that keeps forking escapes a signal to its pid, but not this one."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
