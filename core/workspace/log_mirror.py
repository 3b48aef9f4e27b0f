"""Keeps local copies of the logs and reports in a shared database, while a workspace is open."""

import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.common.errors import UnreachableError
from dawnline.core.store import log_chunks
from dawnline.core.store.database import Database


class LogMirror:
    """A temporary folder that is filled from the database on demand. Any thread may use it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._complete: set[Path] = set()

    def path_of(self, file: str) -> Path:
        """Return the path of a file's copy, which does not exist until it is fetched."""
        with self._lock:
            return Path(self._folder.name, file)

    def fetch(self, path: Path, *, grows: bool) -> None:
        """Bring a file's copy up to date.

        `grows` is true for a log, which may get more data later. Any other file is fetched only once, and
        has no copy if the database has no data for it.
        """
        with self._lock:
            if path in self._complete:
                return
            file = str(path.relative_to(self._folder.name))
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as copy, self._database.read() as connection:
                    while data := log_chunks.read(connection, file, copy.tell()):
                        copy.write(data)
            except OSError as error:
                raise UnreachableError(
                    f"cannot copy {file} to {self._folder.name}: {error.strerror}"
                ) from error
            if not grows and path.stat().st_size:
                self._complete.add(path)
            elif not grows:
                path.unlink()

    def stream(self, path: Path) -> Iterator[bytes]:
        """Yield a file's bytes from the database, without a copy. Raise FileNotFoundError if it has none."""
        file = str(path.relative_to(self._folder.name))
        offset = 0
        while True:
            with self._database.read() as connection:
                data = log_chunks.read(connection, file, offset)
            if not data:
                break
            offset += len(data)
            yield data
        if not offset:
            raise FileNotFoundError(file)

    def close(self) -> None:
        if "_folder" in vars(self):  # The folder is created only on first use.
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="dawnline-logs-", ignore_cleanup_errors=True)
