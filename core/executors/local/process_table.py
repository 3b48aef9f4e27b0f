"""Lists this machine's living processes, with the facts that show which attempt each belongs to."""

import os
import signal
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from dawnline.core.executors.local.wrapper import MARKER

_MOST_ROUNDS = 20  # The list of pids is read at most this many times for one table.


@dataclass(frozen=True, slots=True)
class ProcessInfo:
    """One process. Two of these are equal if they are the same process, and not only the same pid."""

    process: psutil.Process
    parent: int = field(compare=False)
    group: int = field(compare=False)
    session: int = field(compare=False)
    marker: str | None = field(compare=False)  # the id of its attempt, from its environment
    # The file or pipe of its stderr. Stdout is not used, because a person may redirect that to a log.
    stderr_target: str | None = field(compare=False)

    def send(self, number: signal.Signals) -> None:
        """Send a signal. If that is not allowed, the instance stays `killing`, which is the truth."""
        with suppress(psutil.Error):
            self.process.send_signal(number)


class ProcessTable:
    """All processes at one moment. It is read once for all the kills that are in progress."""

    def __init__(self) -> None:
        self.processes: dict[int, ProcessInfo] = {}
        listed = {0, 1}
        # A process that ended before it could be read may have left a child that is not in the list.
        for _ in range(_MOST_ROUNDS):
            new = set(psutil.pids()) - listed
            listed |= new
            found = {pid: info for pid in new if (info := _read_process(pid))}
            self.processes |= found
            if len(found) == len(new):
                break
        own = _read_process(os.getpid())
        assert own
        self.own = own  # the process that runs this code
        self.processes[os.getpid()] = own
        self._children: dict[int, list[int]] = {}
        for pid, info in self.processes.items():
            self._children.setdefault(info.parent, []).append(pid)

    def with_descendants(self, pids: Iterable[int], excluding: Container[int] = ()) -> dict[int, ProcessInfo]:
        """Return these processes and their descendants, parents before children."""
        members: set[int] = set()
        stack = list(pids)
        while stack:
            pid = stack.pop()
            if pid not in members and pid not in excluding:
                members.add(pid)
                stack += self._children.get(pid, ())
        order = [pid for pid in members if self.processes[pid].parent not in members]
        for pid in order:  # The list grows during the loop, so descendants are visited too.
            order += members.intersection(self._children.get(pid, ()))
        return {pid: self.processes[pid] for pid in order}

    def find_wrapper(self, marker: str, claim: str) -> int | None:
        leaders = (
            pid for pid, info in self.processes.items() if info.marker == marker and info.session == pid
        )
        return next((pid for pid in leaders if is_wrapper(pid, claim)), None)


def _read_process(pid: int) -> ProcessInfo | None:
    """Return the facts about a process, or None if it has ended or cannot be read."""
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        marker = stderr_target = None
        with suppress(psutil.Error, OSError):
            marker = process.environ().get(MARKER)
        with suppress(OSError):
            stderr_target = os.readlink(f"/proc/{pid}/fd/2").removesuffix(" (deleted)")
        with process.oneshot():
            # A zombie with threads left is a process whose main thread alone has ended.
            if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                return ProcessInfo(
                    process, process.ppid(), os.getpgid(pid), os.getsid(pid), marker, stderr_target
                )
    return None


def is_wrapper(pid: int, claim: str) -> bool:
    """Return whether the process is this claim's wrapper, and not a later process with the same pid."""
    try:
        arguments = psutil.Process(pid).cmdline()
    except psutil.Error:
        return False
    claim_ending = f"/{os.path.basename(claim)}"
    return "-c" in arguments and any(argument.endswith(claim_ending) for argument in arguments)


def belongs_to_another_project(pid: int, claim: str) -> bool:
    """Return whether the process is a wrapper in the project from which this claim was copied."""
    with suppress(psutil.Error, OSError):
        claim_ending = f"/{os.path.basename(claim)}"
        claim_arguments = (
            argument for argument in psutil.Process(pid).cmdline() if argument.endswith(claim_ending)
        )
        return any(not os.path.samefile(path, claim) for path in claim_arguments)
    return False
