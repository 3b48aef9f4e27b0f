"""Runs checks on this machine's own files."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dawnline.core.connectors.local.connector import LocalSettings
from dawnline.core.connectors.shared.file_probes import FoundFile, digest, result_for_path
from dawnline.core.interfaces.prober import ProbeError, ProbeResult, ProbeTarget


class LocalProber:
    """Probes files and folders. A relative path starts at the project's folder."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def probe(self, target: ProbeTarget) -> ProbeResult:
        path = os.path.join(self._root, os.path.expanduser(target.path or "")).rstrip("/") or "/"
        try:
            status = os.stat(path)
            is_folder = stat.S_ISDIR(status.st_mode)
            entries = _walk(path) if is_folder else [(status.st_ino, status.st_size, status.st_mtime_ns)]
            found = FoundFile(is_folder, status.st_size, digest(entries) if target.watch else None)
        except (FileNotFoundError, NotADirectoryError):
            return result_for_path(target, None)
        except OSError as error:
            raise ProbeError(f"{error.filename}: {error.strerror}") from error
        return result_for_path(target, found)

    def test(self) -> str:
        return "this machine's files"

    def close(self) -> None:
        pass


def _walk(folder: str) -> Iterator[tuple[str, int, int]]:
    """Yield the path, the size and the modification time of everything in the folder and its subfolders."""
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # The entry was just renamed. The next probe will see that.
                status = entry.stat(follow_symlinks=False)
                yield entry.path, status.st_size, status.st_mtime_ns
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk(entry.path)
                elif entry.is_symlink() and (linked := _linked_file(entry.path)):
                    yield entry.path, linked.st_size, linked.st_mtime_ns


def _linked_file(link: str) -> os.stat_result | None:
    """Return the status of the link's target, or None if the target is missing or is not a file."""
    try:
        status = os.stat(link)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if stat.S_ISREG(status.st_mode) else None


def open_prober(settings: LocalSettings, root: Path, seconds: float) -> LocalProber:
    return LocalProber(root)
