"""Finds how much room a disk has, and why state cannot be written. SQLite's own errors do not say why."""

import os
import sys
from contextlib import suppress

# A disk with less free space counts as full, because a write that has just failed may leave a little.
_LEAST_BYTES = 128 * 1024


def free_bytes(disk: os.statvfs_result) -> int:
    """Return how much this user may still write. A disk that reports no size counts as unlimited."""
    if not disk.f_blocks:
        return sys.maxsize
    return (disk.f_bfree if os.getuid() == 0 else disk.f_bavail) * disk.f_frsize


def full_disk_reason(disk: os.statvfs_result) -> str | None:
    """Return a message if the disk has run out of space or of inodes, and otherwise None."""
    if free_bytes(disk) < _LEAST_BYTES:
        return "its disk is full"
    if disk.f_files and not (disk.f_ffree if os.getuid() == 0 else disk.f_favail):
        return "its disk has no room for more files"
    return None


def obstacle_to_writing(folder: os.PathLike[str], *file_names: str) -> str | None:
    """Return why the folder, or one of these files in it, cannot be written.

    This function does not try a write, so it does not notice an exceeded quota.
    """
    with suppress(OSError):
        disk = os.statvfs(folder)
        if disk.f_flag & os.ST_RDONLY:
            return "its disk is read-only"
        if reason := full_disk_reason(disk):
            return reason
    for path in (os.fspath(folder), *(os.path.join(folder, name) for name in file_names)):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            return f"{path} is read-only"
    return None
