"""Runs the checkpoints of SQLite's write-ahead log, and only while nobody can write.

A checkpoint copies the log's pages into the database file.
SQLite's automatic checkpoint runs after its commit has given up the write lock. Before version 3.51.3,
a write by another connection at that moment can make SQLite lose pages (its "WAL-reset bug").
"""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Engine
from sqlalchemy.exc import DatabaseError

from dawnline.core.store.database import BUSY_SECONDS

# These come from SQLite's description of its file format.
_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
_PAGE_SIZE = slice(8, 12)
_HEADER_SALT = slice(16, 24)
_FRAME_SALT = slice(8, 16)


class Checkpointer:
    """Replaces SQLite's automatic checkpoints with ones that hold the write lock."""

    def __init__(self, engine: Engine, database: Path) -> None:
        self._engine = engine
        self._journal = f"{database}-wal"
        self._most_pages = 0

    def take_over(self, connection: sqlite3.Connection, _: object) -> None:
        """Turn off a new connection's automatic checkpoints, and remember their page limit for our own."""
        (self._most_pages,) = connection.execute("PRAGMA wal_autocheckpoint").fetchone()
        connection.execute("PRAGMA wal_autocheckpoint=0")

    def run_if_due(self) -> None:
        """Call this after a commit. If the checkpoint fails, the commit stays and the next writer retries."""
        with suppress(OSError, DatabaseError, sqlite3.DatabaseError):
            if self._is_due():
                self._run()

    def _is_due(self) -> bool:
        """Return whether the log has reached its limit.

        SQLite reuses the file, so its size does not tell. Instead, read the first frame (one logged page)
        after the limit. It is in use if its salt, a number that changes at each reuse, equals the header's.
        """
        # Closing a file drops this process's locks on it, but SQLite keeps none on this one.
        journal = os.open(self._journal, os.O_RDONLY)
        try:
            header = os.pread(journal, _HEADER_BYTES, 0)
            frame_bytes = _FRAME_HEADER_BYTES + int.from_bytes(header[_PAGE_SIZE])
            frame = os.pread(journal, _FRAME_HEADER_BYTES, _HEADER_BYTES + self._most_pages * frame_bytes)
        finally:
            os.close(journal)
        return any(header) and frame[_FRAME_SALT] == header[_HEADER_SALT]

    def _run(self) -> None:
        # Two connections are needed, because SQLite refuses a checkpoint inside a transaction.
        with self._engine.connect() as lock_holder, self._engine.connect() as worker:
            lock_holder.exec_driver_sql("PRAGMA busy_timeout=0")
            try:
                lock_holder.exec_driver_sql("BEGIN IMMEDIATE")
            finally:
                lock_holder.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
            worker.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
            lock_holder.rollback()
