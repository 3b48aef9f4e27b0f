"""Why state cannot be written, which SQLite's and the shell's own errors do not say."""

import os
from contextlib import suppress
from pathlib import Path

_LEAST_BYTES = 128 * 1024  # a write that has just failed may have left a little


def obstacle_to_writing(folder: Path, *inside: str) -> str | None:
    """It only looks, so it knows nothing of quotas."""
    with suppress(OSError):
        disk, is_root = os.statvfs(folder), os.getuid() == 0
        blocks, files = (disk.f_bfree, disk.f_ffree) if is_root else (disk.f_bavail, disk.f_favail)
        if disk.f_flag & os.ST_RDONLY:
            return "its disk is read-only"
        if disk.f_blocks and blocks * disk.f_frsize < _LEAST_BYTES:
            return "its disk is full"
        if disk.f_files and not files:
            return "its disk has no room for more files"
    for path in (folder, *(folder / name for name in inside)):
        if os.path.exists(path) and not os.access(path, os.W_OK):
            return f"{path} is read-only"
    return None
