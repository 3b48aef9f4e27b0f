"""Starts, follows and kills a task on a host. remote.sh does the work there."""

import random
import time
from pathlib import Path

from dawnline.core.common.limits import RESULT_BYTES
from dawnline.core.connectors.ssh.call import RemoteCall, bash_word
from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.connectors.ssh.connector import SshSettings
from dawnline.core.connectors.ssh.errors import may_pass_soon
from dawnline.core.interfaces.task_host import HostedEnd, HostedOutput, HostedTask, HostError, NotStartedError
from dawnline.core.tasks.result_file import NOT_A_FILE_CONTENT

_START_PAUSES = (0.2, 0.5, 1, 2)  # seconds before further tries to connect
_REMOVE_SECONDS = 5


class SshHost:
    """The TaskHost of one attempt. If the link holds, the whole attempt needs one session."""

    def __init__(self, settings: SshSettings, root: Path, attempt_id: str) -> None:
        self._client = SshClient(settings, root)
        self._variables = {
            "id": attempt_id,
            "directory": settings.directory,
            "temp_directory": settings.temp_directory,
            "result_bytes": RESULT_BYTES + 1,
        }
        self._waiting_call: RemoteCall | None = None  # It waits for the task, or for the word to remove it.

    def prepare(self, task: HostedTask) -> None:
        pauses = iter(_START_PAUSES)
        while self._waiting_call is None:
            try:
                self._waiting_call = self._call("start", name=task.name, max_log=task.max_log)
            except HostError as error:
                pause = next(pauses, None)
                if pause is None or not may_pass_soon(str(error)):
                    raise
                time.sleep(pause * random.uniform(0.5, 1.5))

    def run(self, task: HostedTask, output: HostedOutput) -> HostedEnd:
        call = self._take_waiting_call()
        assert call
        variables = " ".join(bash_word(f"{name}={text}") for name, text in task.environment.items())
        arguments = " ".join(map(bash_word, task.arguments))
        call.send(f"export {variables}", f"set -- {arguments}; dawnline_script={bash_word(task.script)}")
        return self._read_to_end(call, output, is_start=True)

    def follow(self, output: HostedOutput) -> HostedEnd:
        return self._read_to_end(self._call("follow", offset=output.offset), output)

    def kill(self, output: HostedOutput) -> HostedEnd:
        return self._read_to_end(self._call("kill", offset=output.offset), output)

    def remove(self) -> None:
        try:
            _confirm_removal(self._take_waiting_call() or self._call("remove"))
        except HostError:  # The link may have broken a moment ago.
            _confirm_removal(self._call("remove"))

    def _call(self, action: str, **variables: object) -> RemoteCall:
        return RemoteCall(self._client, {"action": action, **self._variables, **variables})

    def _take_waiting_call(self) -> RemoteCall | None:
        call = self._waiting_call
        self._waiting_call = None
        return call

    def _read_to_end(self, call: RemoteCall, output: HostedOutput, *, is_start: bool = False) -> HostedEnd:
        def take(data: bytes) -> None:
            output.confirm()
            output.write(data)

        try:
            while (message := call.receive(take))[0] == "alive":
                output.confirm()
            kind, text = message
            if kind == "error":
                raise NotStartedError(text) if is_start else HostError(text)
            end = (
                HostedEnd(int(text), _read_results(call))
                if kind == "exit"
                else HostedEnd(reason=text, is_unknown=kind == "unknown")
            )
        except BaseException:
            call.close()
            raise
        self._waiting_call = call
        return end


def _read_results(call: RemoteCall) -> bytes:
    content = bytearray()
    kind, _ = call.receive(content.extend)
    return bytes(content) if kind == "results" else NOT_A_FILE_CONTENT


def _confirm_removal(call: RemoteCall) -> None:
    try:
        call.send("remove")
        call.receive(lambda _: None, _REMOVE_SECONDS)
    finally:
        call.close()
