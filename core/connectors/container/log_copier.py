"""Copies a task's output from the attempt's folder to its log, and keeps that folder small."""

import mmap
import os
import time
from contextlib import suppress

from dawnline.core.connectors.container.folder import AttemptFolder
from dawnline.core.interfaces.task_host import HostedOutput

_CHUNK_BYTES = 1 << 20  # This is also the most that a log keeps of the end of its output.
_MOST_BYTES_BEHIND = 16 * _CHUNK_BYTES


class LogCopier:
    """Copies the output of one attempt. What a later watcher must know is in files."""

    def __init__(self, folder: AttemptFolder) -> None:
        self._folder = folder
        self._limit_file = folder.path / "max_log"
        self._skips_file = folder.path / "skips"  # Each line is a number of bytes.

    def set_limit(self, max_log: int) -> None:
        self._limit_file.write_text(str(max_log))

    def copy(self, output: HostedOutput, seconds: float = float("inf")) -> None:
        """Copy all that there is, or stop after `seconds`."""
        deadline = time.monotonic() + seconds
        with suppress(OSError), self._folder.open_file("log", os.O_RDWR) as file:
            while time.monotonic() < deadline:
                first_chunk = output.offset // _CHUNK_BYTES
                self._skip_ahead(file, output)
                data = os.pread(file, _CHUNK_BYTES - output.offset % _CHUNK_BYTES, output.offset)
                if not data:
                    return
                output.write(data)
                _free_chunks(file, first_chunk, output.offset // _CHUNK_BYTES)

    def finish(self, output: HostedOutput) -> None:
        """Copy the rest, and say what the log lacks."""
        self.copy(output)
        if self._folder.progress().has_lost_output:
            output.write(b"\ndawnline: output is missing above; the disk of temp_directory may be full.\n")
        with suppress(OSError, ValueError):
            count = sum(map(int, self._skips_file.read_text().split()))
            output.write(f"\ndawnline: {count:,} more bytes are left out above (max_log).\n".encode())

    def _skip_ahead(self, file: int, output: HostedOutput) -> None:
        """Skip what a full log would drop. Otherwise a task that prints quickly could fill the disk."""
        size = os.fstat(file).st_size
        if size - output.offset < _MOST_BYTES_BEHIND or output.offset < int(self._limit_file.read_text()):
            return
        count = size - 2 * _CHUNK_BYTES - output.offset
        output.offset += count
        with suppress(OSError), self._skips_file.open("a") as skips:
            skips.write(f"{count}\n")


def _free_chunks(file: int, first: int, end: int) -> None:
    """Make a hole in the file, if its file system can. The other bytes keep their offsets."""
    if end > first:
        length = (end - first) * _CHUNK_BYTES
        with suppress(OSError, ValueError), mmap.mmap(file, length, offset=first * _CHUNK_BYTES) as chunks:
            chunks.madvise(mmap.MADV_REMOVE)
