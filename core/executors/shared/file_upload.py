"""Copies an attempt's files into the shared database. A log is copied while it grows."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from sqlalchemy import Connection

from dawnline.core.store import log_chunks
from dawnline.core.store.log_chunks import CHUNK_BYTES, Chunk
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX

# Past this size, only the end of a log is copied: a sample now and then, and more when the attempt ends.
MOST_LOG_BYTES = 100 * CHUNK_BYTES
_SAMPLE_BYTES = 16384
_SAMPLE_SECONDS = 30


@dataclass(slots=True)
class FileUpload:
    """Tracks how much of one file the database has."""

    folder: str
    file: str  # its path below the folder
    # The size of the copy, and the offset in the file up to which it was copied. None if not known.
    extent: tuple[int, int] | None = None
    next_sample: float = 0  # on the monotonic clock
    final_size: int | None = None

    def mark_complete(self) -> None:
        """Copy no more than the file holds now. A process that the task left behind may write forever."""
        self.final_size = self._size()

    def next_chunk(self, connection: Connection) -> Chunk | None:
        """Return the next part to upload, or None if the copy is up to date."""
        size = self._size()
        if not size:
            return None
        self.extent = self.extent or log_chunks.extent(connection, self.file)
        copy_size, offset = self.extent
        note = ""
        if size < offset:
            note = "the task has emptied its log"
            offset = 0
        if copy_size >= MOST_LOG_BYTES and self.file.endswith(".log") and size > offset:
            is_growing = self.final_size is None
            if is_growing and time.monotonic() < self.next_sample:
                return None
            self.next_sample = time.monotonic() + _SAMPLE_SECONDS
            left_out = size - offset - (_SAMPLE_BYTES if is_growing else CHUNK_BYTES)
            if left_out > 0:
                note = f"{left_out:,} bytes are left out here; the worker has them in {self._path}"
                offset += left_out
        data = self._read(offset, min(CHUNK_BYTES, size - offset))
        if not data:
            return None
        prefix = f"\ndawnline: {note}\n".encode(errors="backslashreplace") if note else b""
        return Chunk(self.file, copy_size, offset + len(data), prefix + data)

    @property
    def _path(self) -> Path:
        return Path(self.folder, self.file)

    def _size(self) -> int:
        try:
            size = os.path.getsize(self._path)
        except OSError:
            return 0
        return size if self.final_size is None else min(size, self.final_size)

    def _read(self, start: int, size: int) -> bytes:
        try:
            with self._path.open("rb", 0) as file:
                return os.pread(file.fileno(), size, start)
        except OSError:
            return b""


def reports_beside(log: FileUpload) -> list[FileUpload]:
    """Return the uploads of the report files that a task has left beside its log."""
    names = (str(PurePath(log.file).with_suffix(suffix)) for suffix in (DIFFERENCES_SUFFIX, REPORT_SUFFIX))
    return [FileUpload(log.folder, name) for name in names if os.path.exists(f"{log.folder}/{name}")]


def upload_chunks(connection: Connection, uploads: Sequence[FileUpload]) -> set[str]:
    """Upload one chunk of each file. Return the files that may have more."""
    pending = [(upload, chunk) for upload in uploads if (chunk := upload.next_chunk(connection))]
    for upload, _ in pending:
        upload.extent = None  # If the statement fails, it is not known whether the chunk arrived.
    added = log_chunks.add(connection, [chunk for _, chunk in pending])
    for upload, chunk in pending:
        if chunk.file in added:  # Otherwise another worker is uploading this file too.
            upload.extent = chunk.start + len(chunk.data), chunk.reached
    return {chunk.file for upload, chunk in pending if not upload.extent or len(chunk.data) >= CHUNK_BYTES}
