"""Opens the state folder to its owner, and to the Unix group that `state_group` names."""

import grp
import os
import stat
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.errors import RefusedError

_CLOSED = 0o700
_OPEN = 0o2770  # The group must write here, because SQLite creates its journal even for a reader.
_WRITTEN_BY_TEAMMATES = ("state.db", "state.db-wal", "state.db-shm", "doorbell")


def share(folder: Path, group: str | None) -> None:
    """Let a group read the state and append requests, or close it to all but its owner.

    Every engine calls this when it starts. To be quick, it visits the logs only if the group has changed.
    """
    try:
        _set_access(folder, None if group is None else _group_id(group))
    except RefusedError:
        _set_access(folder, None)  # Otherwise an earlier group would keep its access.
        raise


def _group_id(group: str) -> int:
    try:
        number = grp.getgrnam(group).gr_gid
    except KeyError:
        raise RefusedError(f"state_group: this machine has no group {group!r}") from None
    if os.getuid() != 0 and number not in (os.getgid(), *os.getgroups()):
        raise RefusedError(f"state_group: the owner of the state is not in group {group!r}")
    return number


def _set_access(folder: Path, group: int | None) -> None:
    before = folder.stat()
    shared_with = before.st_gid if stat.S_IMODE(before.st_mode) == _OPEN else None
    if shared_with != group:
        # The folder stays closed until the end. So if this change is interrupted, the next call repeats it.
        _set_mode(folder, _CLOSED, None)
    if group is not None and before.st_gid != group:
        os.chown(folder, -1, group)
    _set_inside(folder, group, deep=shared_with != group, top=True)
    _set_mode(folder, _CLOSED if group is None else _OPEN, group)


def _set_inside(folder: Path, group: int | None, *, deep: bool, top: bool = False) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            # A file may be deleted at any moment, and a teammate's journal is not ours to change.
            with suppress(FileNotFoundError, PermissionError):
                path = Path(entry.path)
                is_claims = top and entry.name == "claims"
                if entry.is_dir(follow_symlinks=False):
                    _set_mode(path, _CLOSED if group is None or is_claims else 0o2750, group)
                elif not entry.is_symlink():
                    mode = 0o660 if top and entry.name in _WRITTEN_BY_TEAMMATES else 0o640
                    _set_mode(path, 0o600 if group is None else mode, group)
                if deep and not is_claims and entry.is_dir(follow_symlinks=False):
                    _set_inside(path, group, deep=True)


def _set_mode(path: Path, mode: int, group: int | None) -> None:
    current = path.stat()
    if group not in (None, current.st_gid):
        os.chown(path, -1, group)
    if stat.S_IMODE(current.st_mode) != mode:
        path.chmod(mode)
