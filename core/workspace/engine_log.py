"""The file that keeps the engine's warnings and errors."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MOST_BYTES = 10_000_000  # after which it becomes engine.log.1


class _EngineLog(logging.Handler):
    """It holds nothing open, so the file may be deleted, and a full disk costs only the line."""

    def __init__(self, path: Path) -> None:
        super().__init__(logging.WARNING)  # the database has the rest
        self.setFormatter(logging.Formatter("%(asctime)s %(process)d %(levelname)s %(message)s"))
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):
            if self._path.stat().st_size > _MOST_BYTES:
                self._path.replace(f"{self._path}.1")
        with suppress(OSError), open(self._path, "ab", opener=self._open) as file:
            os.fchmod(file.fileno(), 0o600 | self._path.parent.stat().st_mode & 0o040)
            file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    @staticmethod
    def _open(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW, 0o600)


@contextmanager
def keeping_engine_log(path: Path) -> Iterator[None]:
    logger, handler = logging.getLogger("dawnline.core.engine"), _EngineLog(path)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
