"""Copies an attempt's files into the database, its log as that grows."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from sqlalchemy import Connection

from dawnline.core.store import chunks
from dawnline.core.store.chunks import CHUNK_BYTES, Chunk
from dawnline.core.tasks.compare.report import DIFFERENCES_SUFFIX, REPORT_SUFFIX

MOST_LOG_BYTES = 100 * CHUNK_BYTES
# Past that, a log's end is sent now and then, and more of it once the attempt is over.
_GLIMPSE_BYTES, _GLIMPSE_SECONDS = 16384, 30


@dataclass(slots=True)
class Shipment:
    folder: str
    file: str
    extent: tuple[int, int] | None = None  # as in `chunks.extent`; None when the database has to be asked
    next_glimpse: float = 0
    end: int | None = None  # its size when the attempt ended: what that left behind may write for ever

    def seal(self) -> None:
        self.end = self._size()

    def next_chunk(self, connection: Connection) -> Chunk | None:
        """None if the copy is up to date."""
        if not (size := self._size()):
            return None
        start, reached = self.extent = self.extent or chunks.extent(connection, self.file)
        note = ""
        if size < reached:
            note, reached = "the task has emptied its log", 0
        if start >= MOST_LOG_BYTES and self.file.endswith(".log") and size > reached:
            if self.end is None and time.monotonic() < self.next_glimpse:
                return None
            self.next_glimpse = time.monotonic() + _GLIMPSE_SECONDS
            if (left_out := size - reached - (_GLIMPSE_BYTES if self.end is None else CHUNK_BYTES)) > 0:
                note = f"{left_out:,} bytes are left out here; the worker has them in {self._path}"
                reached += left_out
        if not (data := self._read(reached, min(CHUNK_BYTES, size - reached))):
            return None
        noted = f"\ndawnline: {note}\n".encode(errors="backslashreplace") if note else b""
        return Chunk(self.file, start, reached + len(data), noted + data)

    @property
    def _path(self) -> Path:
        return Path(self.folder, self.file)

    def _size(self) -> int:
        try:
            return min(os.path.getsize(self._path), 1 << 62 if self.end is None else self.end)
        except OSError:
            return 0

    def _read(self, start: int, size: int) -> bytes:
        try:
            with self._path.open("rb", 0) as file:
                return os.pread(file.fileno(), size, start)
        except OSError:
            return b""


def beside(log: Shipment) -> list[Shipment]:
    """What a comparison leaves."""
    names = (str(PurePath(log.file).with_suffix(suffix)) for suffix in (DIFFERENCES_SUFFIX, REPORT_SUFFIX))
    return [Shipment(log.folder, name) for name in names if os.path.exists(f"{log.folder}/{name}")]


def ship(connection: Connection, shipments: Sequence[Shipment]) -> set[str]:
    """One chunk of each. Returns the files that may have more."""
    found = [(each, chunk) for each in shipments if (chunk := each.next_chunk(connection))]
    for each, _ in found:
        each.extent = None
    added = chunks.add(connection, [chunk for _, chunk in found])
    for each, chunk in found:
        if chunk.file in added:  # or else another keeper is sending it too
            each.extent = chunk.start + len(chunk.data), chunk.reached
    return {chunk.file for each, chunk in found if not each.extent or len(chunk.data) >= CHUNK_BYTES}
