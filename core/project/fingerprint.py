"""Telling whether the files changed since a deploy, without parsing them."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from dawnline.core.project.definitions import Project, PythonTask, SqlTask
from dawnline.core.project.files import SETTINGS_FILE, workflow_files

_ABSENT = (0, -1)


def fingerprint(root: Path, project: Project) -> dict[str, tuple[int, ...]]:
    """The time in nanoseconds, the size and the checksum of each file that the project was read from."""
    tasks = (node.task for node in project.nodes.values())
    scripts = {task.file for task in tasks if isinstance(task, PythonTask | SqlTask) and task.file}
    files = [SETTINGS_FILE, *workflow_files(root), *sorted(scripts)]
    return {file: (*_stamp(root / file), _checksum(root / file)) for file in files}


def files_differ(root: Path, recorded: Mapping[str, Sequence[int]]) -> bool:
    try:
        if any(file not in recorded for file in workflow_files(root)):
            return True
    except OSError:
        return True
    return any(_differs(root / file, marks) for file, marks in recorded.items())


def _differs(path: Path, marks: Sequence[int]) -> bool:
    """It is read only if its time alone is another, as in a checkout on another machine."""
    time, size = _stamp(path)
    return size != marks[1] or (time != marks[0] and [_checksum(path)] != list(marks[2:]))


def _checksum(path: Path) -> int:
    try:
        return zlib.crc32(path.read_bytes())
    except OSError:
        return -1


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return _ABSENT
    return status.st_mtime_ns, status.st_size
