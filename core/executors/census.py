"""The machine's living processes, with what tells whose they are."""

import os
import signal
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from dawnline.core.executors.wrapper import MARKER

_MOST_ROUNDS = 20


@dataclass(frozen=True, slots=True)
class Seen:
    """Equal if it is the same process, and not merely the same pid."""

    process: psutil.Process
    parent: int = field(compare=False)
    group: int = field(compare=False)
    session: int = field(compare=False)
    marker: str | None = field(compare=False)
    errors_to: str | None = field(compare=False)  # not its output, which a person may point at a log

    def send(self, number: signal.Signals) -> None:
        """One that we may not signal keeps its instance in `killing`, which is the truth."""
        with suppress(psutil.Error):
            self.process.send_signal(number)


class Census:
    """Read once for all the sweeps that are under way."""

    def __init__(self) -> None:
        self.processes: dict[int, Seen] = {}
        listed = {0, 1}
        # One that went before it could be read may have left a child that is not in the list.
        for _ in range(_MOST_ROUNDS):
            new = set(psutil.pids()) - listed
            listed |= new
            found = {pid: seen for pid in new if (seen := _look_at(pid))}
            self.processes |= found
            if len(found) == len(new):
                break
        own = _look_at(os.getpid())
        assert own
        self.own = self.processes[os.getpid()] = own
        self._children: dict[int, list[int]] = {}
        for pid, seen in self.processes.items():
            self._children.setdefault(seen.parent, []).append(pid)

    def family(self, pids: Iterable[int], short_of: Container[int] = ()) -> dict[int, Seen]:
        """These and their descendants, parents before children."""
        members: set[int] = set()
        stack = list(pids)
        while stack:
            if (pid := stack.pop()) not in members and pid not in short_of:
                members.add(pid)
                stack += self._children.get(pid, ())
        order = [pid for pid in members if self.processes[pid].parent not in members]
        for pid in order:
            order += members.intersection(self._children.get(pid, ()))
        return {pid: self.processes[pid] for pid in order}

    def wrapper_with(self, marker: str, claim: str) -> int | None:
        leaders = (
            pid for pid, seen in self.processes.items() if seen.marker == marker and seen.session == pid
        )
        return next((pid for pid in leaders if is_wrapper(pid, claim)), None)


def _look_at(pid: int) -> Seen | None:
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        marker = errors_to = None
        with suppress(psutil.Error, OSError):
            marker = process.environ().get(MARKER)
        with suppress(OSError):
            errors_to = os.readlink(f"/proc/{pid}/fd/2").removesuffix(" (deleted)")
        with process.oneshot():
            # A zombie with threads left is a process whose main thread alone has ended.
            if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                return Seen(process, process.ppid(), os.getpgid(pid), os.getsid(pid), marker, errors_to)
    return None


def is_wrapper(pid: int, claim: str) -> bool:
    """Its arguments name its claim, which those of a stranger who inherited the pid do not."""
    try:
        arguments = psutil.Process(pid).cmdline()
    except psutil.Error:
        return False
    return "-c" in arguments and any(
        argument.endswith(f"/{os.path.basename(claim)}") for argument in arguments
    )


def serves_another(pid: int, claim: str) -> bool:
    """Whether it is the wrapper of the original from which this claim was copied."""
    with suppress(psutil.Error, OSError):
        theirs = (
            each for each in psutil.Process(pid).cmdline() if each.endswith(f"/{os.path.basename(claim)}")
        )
        return any(not os.path.samefile(each, claim) for each in theirs)
    return False
