"""Writes a task's output to its log, and keeps the start and the end of output that is too long.

The file only ever grows, so readers can follow it by offset. When it may grow no further, the newest
output is held in memory. That is added when the task ends, after a line that says how much is left out.
"""

import os
from contextlib import suppress

from dawnline.core.store.disk import free_bytes

_MOST_END_BYTES = 1 << 20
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
        self._held = bytearray()
        self._left_out = 0  # bytes that came before those that are held
        self._cause = _OVER_LIMIT
        self._is_explained = False
        self._has_open_line = False  # whether the file's last line has no line break yet

    @property
    def is_behind(self) -> bool:
        """Whether some output has not reached the file yet."""
        return bool(self._held or self._left_out)

    def add(self, output: bytes) -> None:
        if not self.is_behind:
            room = self._room()
            fitting = output if len(output) <= room else _whole_lines(output[:room])
            written = self._write(fitting)
            output = output[written:]
            if not output:
                return
            is_at_limit = self._size + len(output) > self._start_bytes
            self._cause = _OVER_LIMIT if is_at_limit else _NO_ROOM
            self._is_explained = False
        self._held += output
        self._hold_at_most(self._end_bytes)

    def retry(self) -> None:
        """Catch up if the disk has room again. If not, tell readers once why the log has stopped growing."""
        if len(self._held) + _NOTE_BYTES <= self._room():
            self._write_held()
        elif not self._is_explained and self._size + _NOTE_BYTES <= self._limit - self._end_bytes:
            self._is_explained = True
            self._write(self._note(f"{self._cause}. The end of the output will follow when the task ends."))

    def finish(self) -> None:
        """Write the end of the output. If the disk is full, the log stays behind."""
        if not self.is_behind:
            return
        room = self._limit - self._size - _NOTE_BYTES // 2
        if room < 0:  # The end has been written already, so this output is from a background process.
            self._held.clear()
            self._left_out = 0
            return
        self._hold_at_most(min(room, max(_SMALL_BYTES, self._free_bytes() // 4)))
        self._write_held()

    def _room(self) -> int:
        """Return how many bytes may be added. A log leaves at least its own size free, for other tasks."""
        on_disk = max(_SMALL_BYTES - self._size, (self._free_bytes() - self._size) // 2)
        return max(0, min(on_disk, self._start_bytes - self._size))

    def _free_bytes(self) -> int:
        try:
            return free_bytes(os.fstatvfs(self.file))
        except OSError:
            return 0

    def _hold_at_most(self, size: int) -> None:
        excess = len(self._held) - size
        if excess > 0:
            # Begin with a whole line, unless the lines are very long.
            line_break = self._held.find(b"\n", excess - 1, excess + size // 2)
            excess = max(excess, line_break + 1)
            del self._held[:excess]
            self._left_out += excess

    def _write_held(self) -> None:
        if self._left_out:
            note = self._note(f"{self._left_out:,} bytes are left out here, because {self._cause}.")
            if self._write(note) < len(note):
                return
            self._left_out = 0
        written = self._write(bytes(self._held))
        del self._held[:written]

    def _note(self, text: str) -> bytes:
        line_break = "\n" if self._has_open_line else ""
        return f"{line_break}dawnline: {text}\n".encode()

    def _write(self, data: bytes) -> int:
        """Return how many bytes the disk took."""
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
