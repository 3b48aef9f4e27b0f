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

    marker: str  # the attempt's random id, which its processes have in their environment
    outputs: Container[str]  # the real path of the attempt's log, and the name of the pipe that leads there
    deadline: float  # the end of the grace period, on the monotonic clock
    session: int | None  # the wrapper's pid, while it is certain that no other process has that number
    claim_pid: int | None  # the pid in the claim file; the system may have reused it long ago
    signalled: set[ProcessInfo] = field(default_factory=set)

    def advance(self, table: ProcessTable, wrapper: int | None, running_markers: Container[str]) -> bool:
        """Send the signals that are due. Return whether any process of the attempt was still alive.

        `wrapper` is the wrapper's pid while it lives. `running_markers` identify all running attempts.
        """
        self._update_session(table, wrapper)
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
            self._send(self._needing_sigterm(members), signal.SIGSTOP, signal.SIGTERM, signal.SIGCONT)
        if wrapper_process and not members:
            wrapper_process.send(signal.SIGKILL if overdue else signal.SIGCONT)
        return bool(members or wrapper)

    def _update_session(self, table: ProcessTable, wrapper: int | None) -> None:
        """Keep `session` only while it is certain that this session is the attempt's."""
        processes = table.processes.values()
        if wrapper:
            self.session = wrapper
        elif any(
            process.session == self.claim_pid and process.marker == self.marker for process in processes
        ):
            self.session = self.claim_pid
        elif self.session in table.processes:  # The wrapper has ended, so its pid was reused.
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
        # If the attempt started this engine, the engine's own children match too, and must be spared.
        if self._belongs_to_attempt(table.own):
            spared.update(table.with_descendants([os.getpid()]))
        matching = [pid for pid, process in table.processes.items() if self._belongs_to_attempt(process)]
        return table.with_descendants(matching, spared)

    def _belongs_to_attempt(self, process: ProcessInfo) -> bool:
        return (
            process.session == self.session
            or process.marker == self.marker
            or (process.stderr_target is not None and process.stderr_target in self.outputs)
            or process in self.signalled
        )

    def _needing_sigterm(self, members: dict[int, ProcessInfo]) -> list[ProcessInfo]:
        """Return the processes that still need SIGTERM.

        A child that a process starts after its SIGTERM counts as cleanup, and is allowed to run.
        """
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
    """Kill a process group. This also ends a process that keeps forking to get a new pid."""
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
