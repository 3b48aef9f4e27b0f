"""Tests whether attempts can write their files. While they cannot, every start would fail."""

import logging
import time
from collections.abc import Sequence

from dawnline.core.executors.local.log_files import find_write_error

_log = logging.getLogger("dawnline.core.engine")
_RETRY_SECONDS = 1.0


class DiskCheck:
    """Does nothing until a start has failed. Then it tests the folders until they can be written again."""

    def __init__(self) -> None:
        self._folders: Sequence[tuple[str, bool]] = ()  # each path, and whether the state's group may read it
        self._trouble: str | None = None
        self._next_test = 0.0

    @property
    def trouble(self) -> str | None:
        """Return why the folders cannot be written, or None. They are tested at most once a second."""
        if self._trouble and time.monotonic() >= self._next_test:
            self._test_folders()
        return self._trouble

    def check_after_failure(self, folders: Sequence[tuple[str, bool]]) -> str | None:
        """Return what is wrong with the folders of an attempt that could not start, or None."""
        if not self._trouble:
            self._folders = folders
            self._test_folders()
        return self._trouble

    def _test_folders(self) -> None:
        earlier_trouble = self._trouble
        self._trouble = find_write_error(self._folders)
        self._next_test = time.monotonic() + _RETRY_SECONDS
        if self._trouble and not earlier_trouble:
            _log.error("%s; no task starts here until that is fixed", self._trouble)
        elif earlier_trouble and not self._trouble:
            _log.warning("the state folder can be written again")
