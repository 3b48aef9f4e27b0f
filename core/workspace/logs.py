"""Reads a log of any size by byte offset, in bounded memory.

A very long line is returned in pieces. Whether a piece ends at an offset depends only on the
bytes just before it, so walking forwards and backwards gives the same pieces from wherever one starts.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_BLOCK_BYTES = 4096  # A block with no line break or carriage return in it ends a piece.
_PROGRESS_BAR_BYTES = 256 * _BLOCK_BYTES  # A progress bar that redraws one line is cut at this size.
_SEARCH_STEP = 64 * _BLOCK_BYTES  # This is small, so a search soon lets other threads run.


@dataclass(frozen=True, slots=True)
class LogLine:
    """One line of a log, or one piece of a very long line."""

    start: int
    end: int  # where the next one starts
    text: str  # as printed, control codes included; a byte that is not UTF-8 is spelt `\x80`


class Log:
    """A log as it was at the last `poll`. The file may grow, shrink, vanish or not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.error: OSError | None = None  # why it cannot be read
        # This rises when the file is truncated, replaced or deleted. Old offsets are then wrong.
        self.restarts = 0
        self._file: int | None = None

    def poll(self) -> bool:
        """Examine the file again, and return whether anything changed."""
        before = (self.size, self.restarts, type(self.error))
        try:
            status = self.path.stat()
            if self._file is not None and (
                status.st_size < self.size or not os.path.samestat(status, os.fstat(self._file))
            ):
                self.close()
            if self._file is None:
                self._file = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            self.size = status.st_size
            self.error = None
        except OSError as error:
            self.close()
            self.error = error
        return before != (self.size, self.restarts, type(self.error))

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None
            self.size = 0
            self.restarts += 1

    def line_from(self, start: int) -> LogLine | None:
        """Return the line that begins at `start`, or None at the end of the log."""
        if start >= self.size:
            return None
        end = self._end_after(start)
        # A piece longer than three blocks is a progress bar. Read only its end, which overwrote the rest.
        data = self._read(max(start, end - 3 * _BLOCK_BYTES), end).removesuffix(b"\n")
        return LogLine(start, end, data.decode(errors="backslashreplace"))

    def line_before(self, offset: int) -> LogLine | None:
        """Return the line that holds the byte before `offset`, or None at the start of the log."""
        offset = min(offset, self.size)
        return self.line_from(self._start_of(offset - 1)) if offset > 0 else None

    def _end_after(self, start: int) -> int:
        """Return where the line or piece that begins at `start` ends."""
        at = start
        while at < self.size:
            boundary = (at // _BLOCK_BYTES + 1) * _BLOCK_BYTES
            if (newline := self._read(at, boundary).find(b"\n")) >= 0:
                return at + newline + 1
            if (cut := self._cut_near(boundary)) is not None:
                return cut
            at = boundary
        return self.size

    def _start_of(self, offset: int) -> int:
        """Return where the line or piece that holds the byte at `offset` begins."""
        at = offset
        while True:
            boundary = at // _BLOCK_BYTES * _BLOCK_BYTES
            if (newline := self._read(boundary, min(offset, boundary + _BLOCK_BYTES)).rfind(b"\n")) >= 0:
                return boundary + newline + 1
            if boundary == 0:
                return 0
            if (cut := self._cut_near(boundary)) is not None and cut <= offset:
                return cut
            at = boundary - 1

    def _cut_near(self, boundary: int) -> int | None:
        """Return where a piece ends at this block boundary, if one does. It is never inside a character."""
        block = self._read(boundary - _BLOCK_BYTES, boundary)
        if b"\n" in block:
            return None
        if b"\r" in block:  # This is a progress bar, which is cut only after a much longer stretch.
            if boundary % _PROGRESS_BAR_BYTES != 0:
                return None
            if b"\n" in self._read(boundary - _PROGRESS_BAR_BYTES, boundary):
                return None
        after = self._read(boundary, boundary + 4)
        # Skip the bytes that continue a UTF-8 character. Their top two bits are 10.
        cut = next((index for index, byte in enumerate(after) if byte & 0xC0 != 0x80), len(after))
        return None if after[cut : cut + 1] in (b"\r", b"\n") else boundary + cut

    def _read(self, start: int, end: int) -> bytes:
        if self._file is None:
            return b""
        try:
            return os.pread(self._file, max(0, min(end, self.size) - start), start)
        except OSError as error:
            self.error = error
            return b""


def find_in_log(
    path: Path, text: str, offset: int, *, backwards: bool, cancelled: Callable[[], bool] = lambda: False
) -> int | None:
    """Return the nearest offset at which `text` begins: from `offset` on, or before it if `backwards`.

    Case and colour codes are ignored. This is slow on a large log. It raises OSError if it cannot read.
    """
    letters = [_either_case(letter) for letter in text]
    plain = re.compile(b"".join(letters))
    # This pattern allows colour codes, such as `ESC[31m`, between the letters.
    coloured = re.compile(rb"(?:\x1b\[[0-9;:]*[mk])*".join(letters))
    overlap = _BLOCK_BYTES + 4 * len(text)
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        while (offset > 0 if backwards else offset < size) and not cancelled():
            start = max(0, offset - _SEARCH_STEP) if backwards else offset
            length = offset - start if backwards else _SEARCH_STEP
            data = os.pread(file.fileno(), length + overlap, start).lower()
            pattern = coloured if b"\x1b" in data else plain
            offsets = (start + match.start() for match in pattern.finditer(data) if match.start() < length)
            nearest = max(offsets, default=None) if backwards else next(offsets, None)
            if nearest is not None:
                return nearest
            offset = start if backwards else start + length
    return None


def _either_case(letter: str) -> bytes:
    """Return a pattern for a letter in either case. `bytes.lower` changes only ASCII letters."""
    forms = {re.escape(form.encode(errors="replace").lower()) for form in (letter.lower(), letter.upper())}
    return forms.pop() if len(forms) == 1 else b"(?:" + b"|".join(sorted(forms)) + b")"
