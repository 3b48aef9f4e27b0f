"""Starts, follows, kills and removes the container of one attempt."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dawnline.core.connectors.container.client import ContainerClient
from dawnline.core.connectors.container.connector import ContainerSettings
from dawnline.core.connectors.container.folder import MOUNT_POINT, AttemptFolder, input_for
from dawnline.core.connectors.container.lasting_calls import LastingCalls
from dawnline.core.connectors.container.log_copier import LogCopier
from dawnline.core.interfaces.task_host import HostedEnd, HostedOutput, HostedTask, HostError, NotStartedError

_SHELL = "/bin/sh"
_GRACE_SECONDS = 5  # between TERM and KILL
_START_SECONDS = 600  # Some storage drivers copy the whole image for each container.
_WRAPPER_SECONDS = 60  # from the start of the container to the first sign of its wrapper
_LATE_START_SECONDS = 10  # After this, `why` says that a kill is waiting for a start.
_REMOVE_SECONDS = 120
_INSPECT_SECONDS = 3  # between two questions to the container engine about a running task
_BACKGROUND_SECONDS = 1  # Background processes get this long to finish their output after the task's end.
_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 0.2
_KILLED_CODE = 128 + signal.SIGKILL
_SHELL_ERROR_CODES = (2, 127)  # sh gives these for the syntax and the commands that only bash has.


class ContainerHost:
    """The TaskHost of one attempt. It reports an end only when the container has been removed."""

    def __init__(self, settings: ContainerSettings, root: Path, attempt_id: str) -> None:
        self._settings = settings
        self._client = ContainerClient(settings, root)
        self._name = f"dawnline-{attempt_id}"
        self._folder = AttemptFolder(self._client.temp_directory / f"dawnline-container-{attempt_id}")
        self._lasting_calls = LastingCalls(self._client, self._folder.path)
        self._log_copier = LogCopier(self._folder)
        self._options: list[str] = []
        self._start_failure = ""

    def prepare(self, task: HostedTask) -> None:
        self._options = self._client.create_options()
        if self._client.must_pull():
            self._client.pull()

    def run(self, task: HostedTask, output: HostedOutput) -> HostedEnd:
        try:
            with self._file_errors():
                self._folder.create()
                self._log_copier.set_limit(task.max_log)
        except HostError as error:
            self._folder.remove()
            raise NotStartedError(str(error)) from None
        try:
            with self._file_errors():
                self._start_container(task)
                self._send(task)
        except HostError as error:
            self._start_failure = str(error)
        end = self.follow(output)
        if self._start_failure and not self._folder.progress().has_started:
            self._folder.remove()
            raise NotStartedError(self._start_failure)
        return end

    def follow(self, output: HostedOutput) -> HostedEnd:
        with self._file_errors():
            self._block_start()
            if self._folder.progress().has_started:
                self._copy_log_while_running(output)
            return self._end(output)

    def kill(self, output: HostedOutput) -> HostedEnd:
        with self._file_errors():
            self._block_start()
            return self._end(output)

    def remove(self) -> None:
        self._folder.remove()

    def _start_container(self, task: HostedTask) -> None:
        own_options = (
            f"--name={self._name}",
            f"--label=dawnline.instance={task.environment.get('DAWNLINE_INSTANCE', '')}",
            f"--volume={self._folder.shared}:{MOUNT_POINT}:z",  # With z, SELinux lets the container use it.
            f"--entrypoint={_SHELL}",
            "--init=false",
            "--no-healthcheck",
            "--pull=never",
            "--stop-signal=SIGUSR1",  # The wrapper can tell it from a TERM that the task sends to its group.
            f"--stop-timeout={_GRACE_SECONDS}",
        )
        command = (self._settings.image, f"{MOUNT_POINT}/wrapper.sh", task.name)
        call = self._lasting_calls.call
        # Our options come first, so that a mistake in the user's cannot leave a container with another name.
        call(
            "create",
            *own_options,
            *self._options,
            "--",
            *command,
            directory=self._client.root,
            seconds=_START_SECONDS,
        )
        try:
            # After an out-of-memory kill, podman's supervisor leaves a file in the folder where it started.
            call("start", self._name, directory=self._folder.path, seconds=_START_SECONDS)
        except HostError as error:
            if _SHELL in str(error) and "no such file" in str(error).lower():
                raise HostError(f"the image {self._settings.image} has no {_SHELL}") from None
            raise

    def _send(self, task: HostedTask) -> None:
        """Give the task its script and its values, and wait until it has started."""
        unsent = input_for(task)
        is_sent = False
        deadline = time.monotonic() + _WRAPPER_SECONDS
        for is_time_to_ask in _polls():
            if not is_sent and (pipe := self._folder.open_pipe("input")):
                with pipe, suppress(BrokenPipeError):
                    os.set_blocking(pipe.fileno(), True)
                    while unsent:
                        unsent = unsent[pipe.write(unsent) :]
                is_sent = True
            if self._folder.progress().has_started:
                return
            if is_time_to_ask and not self._folder.is_wrapper_alive():
                self._check_wrapper_is_coming(deadline)

    def _check_wrapper_is_coming(self, deadline: float) -> None:
        """Raise HostError if the task has not started, and its container will not start it."""
        state = self._client.state_of(self._name)
        is_running = state is not None and state.is_running
        if self._folder.progress().has_started or (is_running and time.monotonic() < deadline):
            return
        printed = self._client.last_output_of(self._name)
        if is_running or "wrapper.sh" in printed:
            raise HostError(
                f"the container cannot use {self._folder.path.parent}; its engine must run on this machine,"
                " and must see the same temp_directory"
            )
        raise HostError(f"the container ended before its task began: {printed or 'it printed nothing'}")

    def _block_start(self) -> None:
        """Make sure that a task which has not started never will."""
        if not self._folder.progress().has_started:
            self._folder.record("blocked")
        self._lasting_calls.wait(_LATE_START_SECONDS)

    def _copy_log_while_running(self, output: HostedOutput) -> None:
        deadline = None
        for is_time_to_ask in _polls():
            self._log_copier.copy(output, _LONGEST_PAUSE_SECONDS)
            if deadline is None and self._folder.progress().exit_code is not None:
                deadline = time.monotonic() + _BACKGROUND_SECONDS
            if deadline is not None and time.monotonic() > deadline:
                return
            if not self._folder.is_wrapper_alive():
                return
            if is_time_to_ask:
                self._client.state_of(self._name)
                output.confirm()

    def _end(self, output: HostedOutput) -> HostedEnd:
        """Stop the container if it still runs, remove it, and return how its task has ended."""
        self._log_copier.copy(output, _LONGEST_PAUSE_SECONDS)
        state = self._client.state_of(self._name)
        if state is not None:
            if state.is_out_of_memory:
                self._folder.record("memory")
            if self._folder.is_wrapper_alive():
                with suppress(HostError):  # A paused container cannot be stopped, but it can be removed.
                    self._client.call("stop", self._name)
            self._remove_container()
        if self._folder.is_wrapper_alive():
            raise HostError(
                f"the container {self._name} still runs, but {self._client.name} does not list it"
            )
        if state is None and not self._folder.path.exists():
            return HostedEnd(reason="neither its container nor its files were found", is_unknown=True)
        self._log_copier.finish(output)
        return self._task_end()

    def _remove_container(self) -> None:
        try:
            self._client.call("rm", "--force", "--volumes", self._name, seconds=_REMOVE_SECONDS)
        except HostError:
            if self._client.state_of(self._name) is not None:
                raise

    def _task_end(self) -> HostedEnd:
        progress = self._folder.progress()
        code = progress.exit_code
        limit = f" (its limit is {self._settings.memory})" if self._settings.memory else ""
        out_of_memory = f"the container ran out of memory{limit}"
        if not progress.has_started:
            return HostedEnd(reason=self._start_failure or "it never started, or its files were deleted")
        if code is None and progress.was_out_of_memory and not progress.was_stopped:
            return HostedEnd(_KILLED_CODE, reason=out_of_memory)  # The kernel has killed the wrapper too.
        if code is None:
            return HostedEnd(reason="its container was stopped before the task had ended")
        reason = ""
        if code and progress.was_out_of_memory:
            reason = f"exit code {code}: {out_of_memory}"
        elif code in _SHELL_ERROR_CODES and progress.had_no_bash and not self._folder.results():
            reason = f"exit code {code}; the image has no bash, so the task ran in sh"
        return HostedEnd(code, self._folder.results(), reason)

    @contextmanager
    def _file_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise HostError(f"cannot use {self._folder.path}: {error.strerror}; see temp_directory") from None


def _polls() -> Iterator[bool]:
    """Yield for ever, with growing pauses. Yield True when it is time to ask the container engine."""
    began = time.monotonic()
    next_question = began + _LONGEST_PAUSE_SECONDS
    while True:
        is_time_to_ask = time.monotonic() >= next_question
        yield is_time_to_ask
        if is_time_to_ask:
            next_question = time.monotonic() + _INSPECT_SECONDS
        time.sleep(min(_SHORTEST_PAUSE_SECONDS + (time.monotonic() - began) / 20, _LONGEST_PAUSE_SECONDS))
