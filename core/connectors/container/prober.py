"""Tests a container connection for `dawnline connections --test`."""

import os
from pathlib import Path

from dawnline.core.common.errors import DawnlineError
from dawnline.core.connectors.container.client import ContainerClient
from dawnline.core.connectors.container.connector import ContainerSettings
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget


class ContainerProber:
    """Asks the container engine for the image, and looks for the folders. It starts no container."""

    def __init__(self, settings: ContainerSettings, root: Path, seconds: float) -> None:
        self._settings = settings
        self._root = root

    def probe(self, target: ProbeTarget) -> ProbeResult:
        raise ProbeError("a check cannot use a container connection")

    def test(self) -> str:
        try:
            client = ContainerClient(self._settings, self._root)
            client.create_options()
            must_pull = client.must_pull()
        except DawnlineError as error:
            raise ProbeError(str(error)) from None
        folder = client.temp_directory
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ProbeError(f"cannot write in {folder}; set temp_directory")
        if must_pull:
            return f"{client.name} answers; a task will pull {self._settings.image}, which was not tried"
        return f"{client.name} has the image {self._settings.image}"

    def close(self) -> None:
        pass
