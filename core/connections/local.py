"""This machine's own files."""

import errno
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from dawnline.core.connections.files import Found, digest, sight_of_path
from dawnline.core.connections.probes import ProbeError, Sight, Target


class LocalProber:
    def __init__(self, root: Path) -> None:
        self._root = root

    def look(self, target: Target) -> Sight:
        path = os.path.join(self._root, os.path.expanduser(target.path or "")).rstrip("/") or "/"
        try:
            status = os.stat(path)
            is_folder = stat.S_ISDIR(status.st_mode)
            marks = _listing(path) if is_folder else [(status.st_ino, status.st_size, status.st_mtime_ns)]
            found = Found(is_folder, status.st_size, digest(marks) if target.watch else None)
        except (FileNotFoundError, NotADirectoryError):
            return sight_of_path(target, None)
        except OSError as error:
            raise ProbeError(f"{error.filename}: {error.strerror}") from error
        return sight_of_path(target, found)

    def test(self) -> str:
        return "this machine's files"

    def close(self) -> None:
        pass


def _listing(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # renamed under our eyes, which the next probe will see
                status = entry.stat(follow_symlinks=False)
                yield entry.path, status.st_size, status.st_mtime_ns
                if entry.is_dir(follow_symlinks=False):
                    yield from _listing(entry.path)
                elif entry.is_symlink() and (linked := _linked_file(entry.path)):
                    yield entry.path, linked.st_size, linked.st_mtime_ns


def _linked_file(link: str) -> os.stat_result | None:
    """Return None if the link is broken, or leads to something other than a file."""
    try:
        status = os.stat(link)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return status if stat.S_ISREG(status.st_mode) else None


def open_prober(settings: Mapping[str, str], root: Path, seconds: float) -> LocalProber:
    return LocalProber(root)
