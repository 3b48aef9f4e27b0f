"""Reads and writes a claim: the file that lets an attempt start only once, and records its end.

The wrapper creates it exclusively with the lines `pid N` and `pipe N`, and appends `exit N`. Before
the engine sends a signal it appends `stop`, so the order of the lines tells whether the task ended by itself.
An empty claim whose modification time is zero is void: its attempt never began. Marking a claim in this way
needs no room on the disk.
"""

import os
from contextlib import suppress
from dataclasses import dataclass

from dawnline.core.executors.local.log_files import make_folder

UNCLAIMED = 125  # the exit code of a wrapper that did not get its claim


@dataclass(frozen=True, slots=True)
class Claim:
    """The content of a claim file."""

    pid: int | None
    exit_code: int | None
    stopped: bool  # whether `stop` came before `exit`
    written: float  # the real time of its last line
    pipe: int | None  # the inode of the task's output pipe; None if an earlier release started the task

    @property
    def is_void(self) -> bool:
        return self.pid is None and not self.stopped and self.written == 0


def read_claim(path: str) -> Claim | None:
    try:
        with open(path, "rb") as file:
            lines = file.read().split(b"\n")[:-1]
            written = os.fstat(file.fileno()).st_mtime
    except (FileNotFoundError, NotADirectoryError):
        return None
    pid = exit_code = pipe = None
    stopped = False
    for line in lines:
        word, _, number = line.partition(b" ")
        if word == b"stop" and exit_code is None:
            stopped = True
        elif word == b"pid" and number.isdigit():
            pid = int(number)
        elif word == b"pipe" and number.isdigit():
            pipe = int(number)
        elif word == b"exit" and number.isdigit():
            exit_code = int(number)
    return Claim(pid, exit_code, stopped, written, pipe)


def create_claim(path: str, pipe: int) -> bool:
    """Claim an attempt for this process. Return False if the claim exists, or cannot be written."""
    try:
        _append(path, b"pid %d\npipe %d\n" % (os.getpid(), pipe), os.O_CREAT | os.O_EXCL)
    except OSError:
        return False
    return True


def record_exit(path: str, code: int) -> None:
    with suppress(OSError):
        _append(path, b"exit %d\n" % code, os.O_CREAT)


def _append(path: str, lines: bytes, flags: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | flags, 0o666)
    try:
        os.write(descriptor, lines)
    finally:
        os.close(descriptor)


def record_stop(path: str) -> None:
    """Append `stop`. If no wrapper has created the claim yet, this creates it, so the task cannot start.

    Errors are ignored, because a full disk must not prevent a kill.
    """
    with suppress(OSError):
        make_folder(os.path.dirname(path), shared=False)
        with open(path, "ab") as file:
            file.write(b"stop\n")


def block_claim(path: str) -> bool:
    """Create an empty claim, so that no wrapper can start the task. Return False if the claim exists."""
    try:
        make_folder(os.path.dirname(path), shared=False)
        open(path, "xb").close()
    except OSError:
        return not os.path.exists(path)
    return True


def mark_void(path: str) -> None:
    """Mark an empty claim as void. Either `block_claim` created it, or its wrapper could not write in it."""
    with suppress(OSError):
        os.utime(path, (0, 0))
