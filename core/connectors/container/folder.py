"""Keeps the files through which Dawnline and a task's container talk.

The container engine's own log is not used, because it may rotate, or change bytes that are not UTF-8.
Only the engine's user can enter the attempt's folder. The container mounts its subfolder `shared`:

    wrapper.sh   the container's first process
    input        a pipe that gives the task its script and its values
    output, log  a pipe for the task's output, and the file to which the wrapper copies it
    alive        a pipe that the wrapper holds open for as long as it lives
    state        the lines that wrapper.sh describes
    result       the task's `$DAWNLINE_RESULT`
"""

import errno
import os
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from dawnline.core.common.limits import RESULT_BYTES
from dawnline.core.interfaces.task_host import HostedTask
from dawnline.core.tasks.result_file import NOT_A_FILE_CONTENT

MOUNT_POINT = "/.dawnline"
_WRAPPER = Path(__file__).with_name("wrapper.sh").read_bytes()
_MOST_STATE_BYTES = 4096
# The task's shell claims the attempt only when it has all of its values. `blocked` may have come first.
_CLAIM = f"""echo started >>{MOUNT_POINT}/state
read -r dawnline_claim <{MOUNT_POINT}/state
[ "$dawnline_claim" = started ] || exit"""


class TaskProgress(NamedTuple):
    """Holds what the file `state` says."""

    has_started: bool
    exit_code: int | None  # This is set only if the task ended by itself.
    was_stopped: bool
    was_out_of_memory: bool
    had_no_bash: bool
    has_lost_output: bool


def input_for(task: HostedTask) -> bytes:
    """Return the shell code for the pipe `input`. It is one command, so a part of it runs nothing."""
    environment = task.environment | {"DAWNLINE_RESULT": f"{MOUNT_POINT}/result"}
    lines = [
        "{",
        _CLAIM,
        shlex.join(["export", *(f"{name}={text}" for name, text in environment.items())]),
        shlex.join(["set", "--", *task.arguments]),
        # With the space, a script that begins with `-` is not read as an option of `eval`.
        f"dawnline_script={shlex.quote(' ' + task.script)}",
        "}\n",
    ]
    return os.fsencode("\n".join(lines))


class AttemptFolder:
    """The folder of one attempt."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shared = path / "shared"

    def create(self) -> None:
        """Create every file now, so that it belongs to this user, and any user in the container can write."""
        self.path.mkdir(0o700)
        self.shared.mkdir()
        self.shared.chmod(0o777)
        for name in ("input", "output", "alive"):
            os.mkfifo(self.shared / name)
        for name in ("log", "state", "result"):
            (self.shared / name).touch()
        (self.shared / "wrapper.sh").write_bytes(_WRAPPER)
        for file in self.shared.iterdir():
            file.chmod(0o666)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def open_pipe(self, name: str) -> FileIO | None:
        """Open a pipe for writing. Return None if no process in the container has it open."""
        try:
            return FileIO(os.open(self.shared / name, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "w")
        except OSError as error:
            if error.errno in (errno.ENXIO, errno.ENOENT, errno.ELOOP, errno.EISDIR):
                return None
            raise

    def is_wrapper_alive(self) -> bool:
        pipe = self.open_pipe("alive")
        if pipe is None:
            return False
        pipe.close()
        return True

    def record(self, word: str) -> None:
        """Append a line to the file `state`. On a full disk, the line is left out."""
        with suppress(OSError), self.open_file("state", os.O_WRONLY | os.O_APPEND) as file:
            os.write(file, f"{word}\n".encode())

    def progress(self) -> TaskProgress:
        lines = []
        with suppress(OSError), self.open_file("state") as file:
            lines = os.read(file, _MOST_STATE_BYTES).decode(errors="replace").split("\n")[:-1]
        has_started = lines[:1] == ["started"]
        end = next((line for line in lines if line.startswith(("exit ", "stop"))), "")
        code = end.removeprefix("exit ")
        exit_code = int(code) if has_started and code.isdecimal() else None
        return TaskProgress(
            has_started, exit_code, "stop" in lines, "memory" in lines, "no_bash" in lines, "gap" in lines
        )

    def results(self) -> bytes:
        try:
            with self.open_file("result") as file:
                return os.read(file, RESULT_BYTES + 1)
        except FileNotFoundError:
            return b""
        except OSError:
            return NOT_A_FILE_CONTENT

    @contextmanager
    def open_file(self, name: str, flags: int = os.O_RDONLY) -> Iterator[int]:
        """Open a regular file. The task may have put a link there, which means another file out here."""
        descriptor = os.open(self.shared / name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                raise OSError(errno.EINVAL, "not a regular file")
            yield descriptor
        finally:
            os.close(descriptor)
