"""Writes deployed folders to this machine's disk, when a task first needs them."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.folder_copy import FolderCopy, digest_of
from dawnline.core.common.identity import boot_id

_KEPT_SECONDS = 7 * 86400  # after the last use


class UnpackedFolders:
    """Keeps each folder in `NAME/files`. Tasks may keep files of their own beside `files`."""

    def __init__(self, home: Path, read_copy: Callable[[str], FolderCopy]) -> None:
        self._home = home
        self._read_copy = read_copy

    def path_of(self, digest: str) -> Path:
        """Return the folder that holds the files with this digest."""
        # The files are not synced to disk, so after a restart of the machine they are written again.
        folder = self._home / digest_of(f"{digest} {boot_id()}".encode())[:20]
        try:
            os.utime(folder)
        except FileNotFoundError:
            self._unpack(digest, folder)
        return folder / "files"

    def _unpack(self, digest: str, folder: Path) -> None:
        self._home.mkdir(mode=0o700, exist_ok=True)
        for old in self._home.iterdir():
            with suppress(OSError):
                if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    shutil.rmtree(old)
        with tempfile.TemporaryDirectory(dir=self._home) as scratch:
            draft = Path(scratch, "draft")
            self._read_copy(digest).write_to(draft / "files")
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():  # Another worker on this machine may have been quicker.
                    raise
