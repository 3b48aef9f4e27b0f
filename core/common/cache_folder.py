"""Keeps results that are slow to compute in the user's cache folder, such as `~/.cache/dawnline`.

The folder is not part of a project or its state, and anyone may delete it at any time. So nothing here
raises an error: a file that is missing, damaged or not writable only means that the work is done again.
Store only plain data, such as JSON, and never a secret.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.limits import CACHE_BYTES, CACHE_FILES


class CacheFile:
    """Holds one kind of result for one project."""

    def __init__(self, kind: str, root: Path, version: str) -> None:
        """`version` names all that the whole content depends on. Content of another version is not read."""
        project = hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:32]
        self._path = _cache_folder() / f"{kind}-{project}"
        self._version = version

    def read(self) -> bytes | None:
        """Return what was last written, or None."""
        try:
            if not _is_usable(self._path.parent) or self._path.stat().st_size > CACHE_BYTES:
                return None
            header, _, content = self._path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if header != self._header(content):
            return None
        with suppress(OSError):
            os.utime(self._path)  # The files that were not used for longest are deleted first.
        return content

    def write(self, content: bytes) -> None:
        """Replace the content in one step. If two commands write at once, the later one wins."""
        folder = self._path.parent
        draft = folder / f"{self._path.name}.{os.urandom(4).hex()}"
        with suppress(OSError):
            if len(content) > CACHE_BYTES or not _is_usable(folder):
                return
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.touch(mode=0o600)
                draft.write_bytes(self._header(content) + b"\n" + content)
                draft.replace(self._path)
            finally:
                draft.unlink(missing_ok=True)
            _delete_old_files(folder)

    def _header(self, content: bytes) -> bytes:
        version = hashlib.sha256(self._version.encode()).hexdigest()
        return f"{version} {len(content)} {zlib.crc32(content)}".encode()


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "dawnline")


def _is_usable(folder: Path) -> bool:
    """Return whether the folder is this user's alone, or else may be created.

    Under `sudo`, the home folder may be that of another user, who must not find root's files there.
    """
    if not folder.is_absolute():  # The user has no home folder.
        return False
    if folder.exists():
        status = folder.stat()
        return status.st_uid == os.geteuid() and not status.st_mode & 0o022
    parent = next(each for each in folder.parents if each.exists())
    return parent.stat().st_uid in (os.geteuid(), 0)


def _delete_old_files(folder: Path) -> None:
    statuses = {}
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # Another command may have deleted it.
            statuses[path] = path.lstat()
    total_bytes = 0
    newest_first = sorted(statuses, key=lambda path: statuses[path].st_mtime_ns, reverse=True)
    for position, path in enumerate(newest_first):
        total_bytes += statuses[path].st_size
        if position >= CACHE_FILES or total_bytes > CACHE_BYTES:
            path.unlink(missing_ok=True)
