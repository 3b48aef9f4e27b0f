"""Local copies, for as long as a workspace is open, of the logs and reports in a shared database."""

import threading
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from dawnline.core.errors import UnreachableError
from dawnline.core.store import chunks
from dawnline.core.store.database import Database


class Mirror:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = threading.Lock()
        self._whole: set[Path] = set()

    def path_of(self, file: str) -> Path:
        """Nothing is there until it is fetched."""
        with self._turn:
            return Path(self._folder.name, file)

    def fetch(self, path: Path, *, grows: bool) -> None:
        """One that `grows` may be empty as yet. Any other is there whole, or not at all."""
        with self._turn:
            if path in self._whole:
                return
            file = str(path.relative_to(self._folder.name))
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as copy, self._database.read() as connection:
                    while data := chunks.read(connection, file, copy.tell()):
                        copy.write(data)
            except OSError as error:
                raise UnreachableError(
                    f"cannot copy {file} to {self._folder.name}: {error.strerror}"
                ) from error
            if not grows and path.stat().st_size:
                self._whole.add(path)
            elif not grows:
                path.unlink()

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="dawnline-logs-", ignore_cleanup_errors=True)
