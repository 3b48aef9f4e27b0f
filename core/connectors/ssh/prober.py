"""Tests an SSH connection for `dawnline connections --test`."""

from contextlib import closing
from pathlib import Path

from dawnline.core.connectors.ssh.call import RemoteCall
from dawnline.core.connectors.ssh.client import SshClient
from dawnline.core.connectors.ssh.connector import SshSettings
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget
from dawnline.core.interfaces.task_host import HostError


class SshProber:
    """Logs in, and checks what a task needs on the host."""

    def __init__(self, settings: SshSettings, root: Path, seconds: float) -> None:
        self._settings = settings
        self._root = root
        self._seconds = seconds

    def probe(self, target: ProbeTarget) -> ProbeResult:
        raise ProbeError("a check cannot use an ssh connection")

    def test(self) -> str:
        settings = self._settings
        variables = {
            "action": "test",
            "directory": settings.directory,
            "temp_directory": settings.temp_directory,
        }
        try:
            # A link that is already open would not prove that the login still works.
            with closing(RemoteCall(SshClient(settings, self._root), variables, shared=False)) as call:
                kind, text = call.receive(lambda _: None, self._seconds)
        except HostError as error:
            raise ProbeError(str(error)) from None
        if kind == "error":
            raise ProbeError(text)
        return text

    def close(self) -> None:
        pass
