"""Writes the engine's warnings and errors to a file."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MAX_BYTES = 10_000_000  # a larger file is renamed to engine.log.1


class _EngineLog(logging.Handler):
    """Opens the file for each line, so that the file can be deleted, and a full disk loses only that line."""

    def __init__(self, path: Path) -> None:
        super().__init__(logging.WARNING)  # less serious events are in the database
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            if self._path.stat().st_size > _MAX_BYTES:
                self._path.replace(f"{self._path}.1")
        with suppress(OSError), open(self._path, "ab", opener=self._open) as file:
            # The group may read the file if it may read the folder.
            group_may_read = self._path.parent.stat().st_mode & 0o040
            os.fchmod(file.fileno(), 0o600 | group_may_read)
            file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    @staticmethod
    def _open(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW, 0o600)


@contextmanager
def logging_to_file(path: Path) -> Iterator[None]:
    logger = logging.getLogger("dawnline.core.engine")
    handler = _EngineLog(path)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
