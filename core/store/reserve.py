"""Sets disk space aside, so that timeouts, kills and alerts still work when a task fills the disk.

There are two parts. SQLite's write-ahead log is allocated before it is needed, so no task can take that
room, however fast it writes. That log exists only while the database is open. The files in `reserve/`
are deleted one at a time, to make room for new files: a task's claim and log, or a new write-ahead log.
"""

import logging
import os
import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from dawnline.core.store.disk import free_bytes, full_disk_reason

_log = logging.getLogger("dawnline.core.engine")

_JOURNAL_BYTES = 8 << 20
_PAGE_BYTES = 4096
_FILES = 8
_FILE_BYTES = 512 << 10
_REFILL_SECONDS = 10.0
# On a small disk, the write-ahead log and the reserve files each take no more than a fifth of it.
_SHARE_OF_DISK = 5
_SMALLEST_FILE_BYTES = 256 << 10


class DiskReserve:
    """The reserve of one state folder. Its methods ignore errors, because all else works without it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = folder / "reserve"
        try:
            disk = os.statvfs(folder)
            share = disk.f_blocks * disk.f_frsize // _SHARE_OF_DISK
        except OSError:
            share = 0
        self._journal_bytes = min(_JOURNAL_BYTES, share or _JOURNAL_BYTES)
        self._file_bytes = max(_SMALLEST_FILE_BYTES, min(_FILE_BYTES, share // _FILES))
        self._file_count = min(_FILES, share // self._file_bytes)
        self._last_refill: float | None = None

    def make_room_for_journal(self, database: Path) -> None:
        """Call this before connecting. The first connection creates the journal files, even to read."""
        if not os.path.exists(f"{database}-shm"):
            self.release_if_full()

    def limit_journal(self, connection: sqlite3.Connection) -> None:
        """Make SQLite reuse its write-ahead log long before the allocated part is used up."""
        connection.execute(f"PRAGMA wal_autocheckpoint={self._journal_bytes // _PAGE_BYTES // 2}")

    def allocate_journal(self, database: Path) -> None:
        """Extend the write-ahead log with zeros, which SQLite ignores. Call this with the write lock."""
        journal = f"{database}-wal"
        with suppress(OSError):
            missing = self._journal_bytes - os.stat(journal).st_size
            if missing > 0 and free_bytes(os.statvfs(self._folder)) >= 2 * missing:
                # Closing a file drops this process's locks on it, but SQLite keeps none on this one.
                _allocate(journal, self._journal_bytes, os.O_NOFOLLOW)

    def refill(self) -> None:
        """Create the files that are missing, as far as that leaves plenty of room on the disk."""
        now = time.monotonic()
        if self._last_refill is not None and now - self._last_refill < _REFILL_SECONDS:
            return
        self._last_refill = now
        with suppress(OSError):
            self._files.mkdir(0o700, exist_ok=True)
            wanted = {str(number) for number in range(self._file_count)}
            for name in sorted(wanted - self._names()):
                if free_bytes(os.statvfs(self._folder)) < 4 * self._file_bytes:
                    return
                _allocate(str(self._files / name), self._file_bytes, os.O_CREAT | os.O_EXCL)

    def release_if_full(self) -> None:
        """Delete one reserve file if the disk is full."""
        with suppress(OSError):
            if full_disk_reason(os.statvfs(self._folder)) and (names := self._names()):
                (self._files / max(names)).unlink()
                _log.warning("the disk of %s is full, so its reserve is being used", self._folder)

    def remove(self) -> None:
        """Delete the reserve files, if this object has called `refill`. Call this when no task is running."""
        if self._last_refill is not None:
            shutil.rmtree(self._files, ignore_errors=True)
            self._last_refill = None

    def _names(self) -> set[str]:
        return set(os.listdir(self._files))


def _allocate(path: str, size: int, flags: int) -> None:
    descriptor = os.open(path, os.O_RDWR | flags, 0o600)
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, size)
    finally:
        os.close(descriptor)
