"""Copies of logs and reports in a shared database. They only ever grow."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from dawnline.core.store.tables import CHUNK

CHUNK_BYTES = 1 << 20
_ADD = """INSERT INTO chunk (file, start, reached, data)
    SELECT * FROM unnest(%s::text[], %s::bigint[], %s::bigint[], %b::bytea[])
    ON CONFLICT DO NOTHING RETURNING file"""


class Chunk(NamedTuple):
    file: str
    start: int
    reached: int
    data: bytes


def add(connection: Connection, chunks: Sequence[Chunk]) -> set[str]:
    """One for each file at most. Returns the files of those whose place was still free."""
    if not chunks:
        return set()
    return set(connection.exec_driver_sql(_ADD, tuple(map(list, zip(*chunks, strict=True)))).scalars())


def append(connection: Connection, file: str, data: bytes) -> None:
    """For a file that has no original, in a writer's turn."""
    size, _ = extent(connection, file)
    add(connection, [Chunk(file, size, size + len(data), data)])


def extent(connection: Connection, file: str) -> tuple[int, int]:
    """The copy's size, and how far it reaches in the original."""
    query = select(CHUNK.c.start + func.length(CHUNK.c.data), CHUNK.c.reached).where(CHUNK.c.file == file)
    size, reached = connection.execute(query.order_by(CHUNK.c.start.desc()).limit(1)).first() or (0, 0)
    return size, reached


def read(connection: Connection, file: str, start: int) -> bytes:
    """Some megabytes at most, from the end of an earlier reading."""
    query = select(CHUNK.c.data).where(
        CHUNK.c.file == file, CHUNK.c.start.between(start, start + 8 * CHUNK_BYTES)
    )
    return b"".join(connection.execute(query.order_by(CHUNK.c.start)).scalars())


def tail(connection: Connection, file: str, size: int) -> bytes:
    start = extent(connection, file)[0] - size
    query = select(CHUNK.c.data).where(
        CHUNK.c.file == file, CHUNK.c.start + func.length(CHUNK.c.data) > start
    )
    return b"".join(connection.execute(query.order_by(CHUNK.c.start)).scalars())[-size:]
