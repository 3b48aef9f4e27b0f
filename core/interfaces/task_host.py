"""Defines what a connector implements so that tasks can run on it: on another host, or in a container."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from dawnline.core.common.errors import DawnlineError


class HostError(DawnlineError):
    """The host gave no answer, so the task may be running there. The message says why."""


class NotStartedError(HostError):
    """The task has surely not started, never will, and has left nothing on the host."""


@dataclass(frozen=True, slots=True, repr=False)
class HostedTask:
    """Says what a host must run. `arguments` and `environment` may hold secrets: never store or log them."""

    name: str  # the node's name, which is the script's `$0`
    # This is for bash. It may create files whose paths begin with `$DAWNLINE_RESULT`.
    script: str
    arguments: tuple[str, ...]
    environment: dict[str, str]  # The host adds DAWNLINE_RESULT.
    max_log: int  # The host should not keep more bytes of output than this.


class HostedEnd(NamedTuple):
    """Says how a task has ended. All of its output has been written by then."""

    exit_code: int | None = None  # This is set only if the task ended by itself.
    results: bytes = b""  # the first RESULT_BYTES + 1 bytes of `$DAWNLINE_RESULT`
    # Without an exit code, this says what happened, and none of its processes is left. With one, it may say
    # why the task has failed.
    reason: str = ""
    is_unknown: bool = False  # The host has no trace of the task. If it was seen to run, it may still run.


class HostedOutput(Protocol):
    """Takes a task's output to its log."""

    # How many bytes the log has received, in this process and in earlier ones. Beyond `max_log`, a host may
    # add to it to skip output.
    offset: int

    def write(self, data: bytes) -> None:
        """Add the bytes that follow `offset`."""

    def confirm(self) -> None:
        """Report that the host has answered, and that the task is there. This ends an outage."""


class TaskHost(Protocol):
    """Runs the task of one attempt. The task must go on when the process that calls these methods dies.

    Each method raises HostError if it gets no answer, and `follow` or `kill` is then called again, perhaps
    in another process. Any call may be interrupted by an exception, so end child processes in `finally`.
    """

    def prepare(self, task: HostedTask) -> None:
        """Do the slow steps that start nothing, such as the login. A kill in this time needs no host."""

    def run(self, task: HostedTask, output: HostedOutput) -> HostedEnd:
        """Start the task, and follow it to its end. This is called at most once for an attempt."""

    def follow(self, output: HostedOutput) -> HostedEnd:
        """Follow the task to its end. If it has not started, make sure that it never will."""

    def kill(self, output: HostedOutput) -> HostedEnd:
        """End every process of the task. If it has not started, make sure that it never will."""

    def remove(self) -> None:
        """Delete what the ended task has left on the host. That may have been done already."""
