"""Sets the state folder's permissions, for its owner and for the Unix group that `state_group` names."""

import grp
import os
import stat
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.errors import RefusedError

_PRIVATE_FOLDER = 0o700
_GROUP_WRITABLE_FOLDER = 0o2770  # The group must write here, as SQLite creates its journal even for a reader.
_GROUP_READABLE_FOLDER = 0o2750
_PRIVATE_FILE = 0o600
_GROUP_WRITABLE_FILE = 0o660
_GROUP_READABLE_FILE = 0o640
_WRITTEN_BY_TEAMMATES = ("state.db", "state.db-wal", "state.db-shm", "doorbell")


def share(folder: Path, group: str | None) -> None:
    """Let a group read the state and append requests, or with None make the folder private.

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
    shared_with = before.st_gid if stat.S_IMODE(before.st_mode) == _GROUP_WRITABLE_FOLDER else None
    if shared_with != group:
        # The folder stays private until the end. So if this change is interrupted, the next call repeats it.
        _set_mode(folder, _PRIVATE_FOLDER, None)
    if group is not None and before.st_gid != group:
        os.chown(folder, -1, group)
    _set_contents_access(folder, group, recursive=shared_with != group, is_top=True)
    _set_mode(folder, _PRIVATE_FOLDER if group is None else _GROUP_WRITABLE_FOLDER, group)


def _set_contents_access(folder: Path, group: int | None, *, recursive: bool, is_top: bool = False) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            # A file may be deleted at any moment, and a teammate's journal is not ours to change.
            with suppress(FileNotFoundError, PermissionError):
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    is_claims = is_top and entry.name == "claims"
                    is_private = group is None or is_claims
                    _set_mode(path, _PRIVATE_FOLDER if is_private else _GROUP_READABLE_FOLDER, group)
                    if recursive and not is_claims:
                        _set_contents_access(path, group, recursive=True)
                elif not entry.is_symlink():
                    is_writable = is_top and entry.name in _WRITTEN_BY_TEAMMATES
                    shared_mode = _GROUP_WRITABLE_FILE if is_writable else _GROUP_READABLE_FILE
                    _set_mode(path, _PRIVATE_FILE if group is None else shared_mode, group)


def _set_mode(path: Path, mode: int, group: int | None) -> None:
    current = path.stat()
    if group not in (None, current.st_gid):
        os.chown(path, -1, group)
    if stat.S_IMODE(current.st_mode) != mode:
        path.chmod(mode)
