"""Whether attempts can keep their files. While they cannot, every start would fail."""

import logging
import time
from collections.abc import Sequence

from dawnline.core.executors.log_files import try_writing

_log = logging.getLogger("dawnline.core.engine")
_RETRY_SECONDS = 1.0


class Fitness:
    """It costs nothing until a start has failed."""

    def __init__(self) -> None:
        self._folders: Sequence[tuple[str, bool]] = ()
        self._trouble: str | None = None
        self._next_trial = 0.0

    @property
    def trouble(self) -> str | None:
        if self._trouble and time.monotonic() >= self._next_trial:
            self._try()
        return self._trouble

    def examine(self, folders: Sequence[tuple[str, bool]]) -> str | None:
        """After a start has failed: what is wrong with its folders, if it is they that are to blame."""
        if not self._trouble:
            self._folders = folders
            self._try()
        return self._trouble

    def _try(self) -> None:
        before, self._trouble = self._trouble, try_writing(self._folders)
        self._next_trial = time.monotonic() + _RETRY_SECONDS
        if self._trouble and not before:
            _log.error("%s; no task starts here until that is mended", self._trouble)
        elif before and not self._trouble:
            _log.warning("the state folder can be written again")
