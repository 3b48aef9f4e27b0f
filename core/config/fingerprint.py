"""Tells whether a project's files have changed since a deploy, without parsing them."""

import os
import stat
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from dawnline.core.config.files import SETTINGS_FILE, workflow_files
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Project

_MISSING_FILE = (0, -1)  # the time and the size to record for a file that cannot be found


def fingerprint(root: Path, project: Project) -> dict[str, tuple[int, ...]]:
    """Return the modification time (in ns), the size and the checksum of each file of the project."""
    scripts = {file for node in project.nodes.values() for file in task_kind(node.kind).files(node.task)}
    scripts.update(path for copy in project.folder_copies.values() for path in copy.watched)
    files = [SETTINGS_FILE, *workflow_files(root), *sorted(scripts)]
    return {file: (*_time_and_size(root / file), _checksum(root / file)) for file in files}


def files_differ(root: Path, recorded: Mapping[str, Sequence[int]]) -> bool:
    """Return whether a file was added, removed or changed since the fingerprint was recorded."""
    try:
        if any(file not in recorded for file in workflow_files(root)):
            return True
    except OSError:
        return True
    return any(_differs(root / file, numbers) for file, numbers in recorded.items())


def _differs(path: Path, recorded: Sequence[int]) -> bool:
    recorded_time, recorded_size, *recorded_checksum = recorded  # An older fingerprint has no checksum.
    time, size = _time_and_size(path)
    if size != recorded_size:
        return True
    # A new time does not prove a change: a checkout on another machine has the same content.
    return time != recorded_time and [_checksum(path)] != recorded_checksum


def _checksum(path: Path) -> int:
    try:
        if path.is_dir():  # A new file in a deployed folder changes this.
            names = sorted(name for name in os.listdir(path) if not name.startswith("."))
            return zlib.crc32(os.fsencode("/".join(names)))
        return zlib.crc32(path.read_bytes())
    except OSError:
        return -1


def _time_and_size(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return _MISSING_FILE
    return status.st_mtime_ns, 0 if stat.S_ISDIR(status.st_mode) else status.st_size
