"""The file through which an attempt is claimed, and in which its end is recorded.

The wrapper creates it exclusively with the lines `pid N` and `pipe N`, and appends `exit N`. Before
the engine sends a signal it appends `stop`, so the order of the lines tells whether the task ended by itself.
A claim with no lines whose time is zero is void: its attempt never began. That needs no room on the disk.
"""

import os
from contextlib import suppress
from dataclasses import dataclass

from dawnline.core.executors.log_files import make_folder


@dataclass(frozen=True, slots=True)
class Claim:
    pid: int | None
    exit_code: int | None
    stopped: bool  # before any exit
    written: float  # the real time of its last line
    pipe: int | None  # the inode of the task's output, unless an earlier release started it

    @property
    def is_void(self) -> bool:
        return self.pid is None and not self.stopped and self.written == 0


def read_claim(path: str) -> Claim | None:
    try:
        with open(path, "rb") as file:
            lines, written = file.read().split(b"\n")[:-1], os.fstat(file.fileno()).st_mtime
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


def note_stop(path: str) -> None:
    """This also takes the claim if no wrapper has yet. A full disk must not prevent a kill."""
    with suppress(OSError):
        make_folder(os.path.dirname(path), shared=False)
        with open(path, "ab") as file:
            file.write(b"stop\n")


def forestall(path: str) -> bool:
    """Take the claim, so that no wrapper can. False if one already has."""
    try:
        make_folder(os.path.dirname(path), shared=False)
        open(path, "xb").close()
    except OSError:
        return not os.path.exists(path)
    return True


def void(path: str) -> None:
    """For a claim that was forestalled, or that its wrapper could not write in."""
    with suppress(OSError):
        os.utime(path, (0, 0))
