"""Writes a task's output to its log, and keeps the start and the end of output that is too long.

The file only ever grows, so readers can follow it by offset. When it may grow no further, the newest
output is held in memory. That is added when the task ends, after a line that says how much is left out.
"""

import os
from contextlib import suppress

from dawnline.core.store.disk import free_bytes

_MOST_END_BYTES = 1 << 20  # At most this much of the end of the output is kept.
_NOTE_BYTES = 256  # room for the two notes of a log that reaches its limit
_SMALL_BYTES = 64 * 1024  # This much is written even to a disk that is nearly full.
_OVER_LIMIT = "the log has reached its size limit (max_log)"
_NO_ROOM = "the disk has too little room"


class LimitedLog:
    """One log that never grows past its limit, and never fills the disk."""

    def __init__(self, file: int, limit: int) -> None:
        """`file` is a descriptor that is open for appending. `limit` is in bytes."""
        self.file = file
        self._limit = limit
        self._end_bytes = min(_MOST_END_BYTES, limit // 4)
        self._start_bytes = limit - self._end_bytes - _NOTE_BYTES
        self._size = os.fstat(file).st_size
        self._buffer = bytearray()  # the newest output, which is not in the file yet
        self._dropped_bytes = 0  # how much output was dropped between the file's end and the buffer
        self._cause = _OVER_LIMIT  # why the file has stopped growing
        self._has_written_cause = False
        self._has_open_line = False  # whether the file's last line has no line break yet

    @property
    def has_unwritten_output(self) -> bool:
        return bool(self._buffer or self._dropped_bytes)

    def add(self, output: bytes) -> None:
        if not self.has_unwritten_output:
            room = self._room()
            fitting = output if len(output) <= room else _whole_lines(output[:room])
            written = self._write(fitting)
            output = output[written:]
            if not output:
                return
            is_at_limit = self._size + len(output) > self._start_bytes
            self._cause = _OVER_LIMIT if is_at_limit else _NO_ROOM
            self._has_written_cause = False
        self._buffer += output
        self._trim_buffer(self._end_bytes)

    def retry(self) -> None:
        """Write the buffer if there is room again. If not, note once why the log has stopped growing."""
        if len(self._buffer) + _NOTE_BYTES <= self._room():
            self._write_buffer()
        elif not self._has_written_cause and self._size + _NOTE_BYTES <= self._limit - self._end_bytes:
            self._has_written_cause = True
            self._write(self._note(f"{self._cause}. The end of the output will follow when the task ends."))

    def finish(self) -> None:
        """Write the end of the output. If the disk is full, that output stays in the buffer."""
        if not self.has_unwritten_output:
            return
        room = self._limit - self._size - _NOTE_BYTES // 2
        if room < 0:  # The end has been written already, so this output is from a background process.
            self._buffer.clear()
            self._dropped_bytes = 0
            return
        self._trim_buffer(min(room, max(_SMALL_BYTES, self._free_bytes() // 4)))
        self._write_buffer()

    def _room(self) -> int:
        """Return how many bytes may be added. A log leaves at least its own size free, for other tasks."""
        on_disk = max(_SMALL_BYTES - self._size, (self._free_bytes() - self._size) // 2)
        return max(0, min(on_disk, self._start_bytes - self._size))

    def _free_bytes(self) -> int:
        try:
            return free_bytes(os.fstatvfs(self.file))
        except OSError:
            return 0

    def _trim_buffer(self, size: int) -> None:
        """Drop the oldest output, so that the buffer has at most `size` bytes."""
        excess = len(self._buffer) - size
        if excess > 0:
            # Begin with a whole line, unless the lines are very long.
            line_break = self._buffer.find(b"\n", excess - 1, excess + size // 2)
            excess = max(excess, line_break + 1)
            del self._buffer[:excess]
            self._dropped_bytes += excess

    def _write_buffer(self) -> None:
        if self._dropped_bytes:
            note = self._note(f"{self._dropped_bytes:,} bytes are left out here, because {self._cause}.")
            if self._write(note) < len(note):
                return
            self._dropped_bytes = 0
        written = self._write(bytes(self._buffer))
        del self._buffer[:written]

    def _note(self, text: str) -> bytes:
        line_break = "\n" if self._has_open_line else ""
        return f"{line_break}dawnline: {text}\n".encode()

    def _write(self, data: bytes) -> int:
        """Append the data, and return how many bytes were written."""
        written = 0
        with suppress(OSError):
            written = os.write(self.file, data)
        if written:
            self._size += written
            self._has_open_line = not data.endswith(b"\n", 0, written)
        return written


def _whole_lines(output: bytes) -> bytes:
    """Cut after the last line break, if there is one."""
    return output[: output.rfind(b"\n") + 1] or output
