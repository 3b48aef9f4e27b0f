"""Creates an attempt's files so that only the owner and the state's group can read them, with any umask.

The state's group is the Unix group that the setting `state_group` names.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

_TEST_BYTES = 64 * 1024


def make_folder(folder: str, *, shared: bool) -> None:
    """Create a day's folder and the one above it. If `shared`, the state's group may read them."""
    if not os.path.isdir(folder):
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        if shared:
            os.chmod(folder, 0o2750)
            os.chmod(os.path.dirname(folder), 0o2750)


def open_log(path: str, *, shared: bool) -> int:
    log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if shared:
        os.fchmod(log, 0o640)
    return log


def find_write_error(folders: Iterable[tuple[str, bool]]) -> str | None:
    """Write a test file in each folder, and return why that failed, or None.

    Each item is a folder's path, and whether the state's group may read it.
    """
    for folder, shared in folders:
        test_file = f"{folder}/.trial-{os.getpid()}"
        try:
            make_folder(folder, shared=shared)
            with open(open_log(test_file, shared=False), "wb") as file:
                file.write(os.urandom(_TEST_BYTES))  # Zeros would take no room on a disk that compresses.
        except OSError as error:
            return f"cannot write in {folder}: {error.strerror}"
        finally:
            with suppress(OSError):
                os.unlink(test_file)
    return None
