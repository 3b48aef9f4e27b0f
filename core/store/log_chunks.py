"""Stores copies of logs and reports in a shared database, so that other machines can read them.

A copy is a series of chunks. Chunks are appended, and never changed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from dawnline.core.store.tables import CHUNK

CHUNK_BYTES = 1 << 20
_ADD = """INSERT INTO chunk (file, start, reached, data)
    SELECT * FROM unnest(%s::text[], %s::bigint[], %s::bigint[], %b::bytea[])
    ON CONFLICT DO NOTHING RETURNING file"""


class Chunk(NamedTuple):
    """One piece of a copy."""

    file: str  # its path below the state folder
    start: int  # the chunk's offset in the copy
    reached: int  # where the chunk ends in the original file; a long log's copy leaves parts out
    data: bytes


def add(connection: Connection, chunks: Sequence[Chunk]) -> set[str]:
    """Add at most one chunk to each file. Return the files that had no chunk at that place yet."""
    if not chunks:
        return set()
    columns = tuple(list(column) for column in zip(*chunks, strict=True))
    return set(connection.exec_driver_sql(_ADD, columns).scalars())


def append(connection: Connection, file: str, data: bytes) -> None:
    """Append to a file that exists only in the database. Call this in a write transaction."""
    size, _ = extent(connection, file)
    add(connection, [Chunk(file, size, size + len(data), data)])


def extent(connection: Connection, file: str) -> tuple[int, int]:
    """Return the copy's size, and the offset in the original file up to which it has been copied."""
    query = select(CHUNK.c.start + func.length(CHUNK.c.data), CHUNK.c.reached).where(CHUNK.c.file == file)
    size, reached = connection.execute(query.order_by(CHUNK.c.start.desc()).limit(1)).first() or (0, 0)
    return size, reached


def read(connection: Connection, file: str, start: int) -> bytes:
    """Return at most a few megabytes from `start`, which must be where an earlier read ended."""
    query = select(CHUNK.c.data).where(
        CHUNK.c.file == file, CHUNK.c.start.between(start, start + 8 * CHUNK_BYTES)
    )
    return b"".join(connection.execute(query.order_by(CHUNK.c.start)).scalars())


def tail(connection: Connection, file: str, size: int) -> bytes:
    """Return the last `size` bytes of the copy."""
    copy_size, _ = extent(connection, file)
    start = copy_size - size
    query = select(CHUNK.c.data).where(
        CHUNK.c.file == file, CHUNK.c.start + func.length(CHUNK.c.data) > start
    )
    return b"".join(connection.execute(query.order_by(CHUNK.c.start)).scalars())[-size:]
