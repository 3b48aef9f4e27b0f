"""Reads a log of any size by byte offset, in bounded memory.

A line too long to hold is handed out in pieces. Whether a piece ends at an offset depends only on the
bytes just before it, so walking forwards and backwards gives the same pieces from wherever one starts.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_BLOCK = 4096  # a block with no line end or carriage return in it ends a piece
_STRETCH = 256 * _BLOCK  # as does this much of a progress bar that redraws one line
_SEARCH_STEP = 64 * _BLOCK  # small enough that a search soon lets other threads run


@dataclass(frozen=True, slots=True)
class LogLine:
    start: int
    end: int  # where the next one starts
    text: str  # as printed, control codes included; a byte that is not UTF-8 is spelt `\x80`


class Log:
    """A log as it stood at the last `poll`. The file may grow, shrink, vanish or not be there yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self.error: OSError | None = None  # why it cannot be read
        self.restarts = 0  # rises when it is truncated, replaced or deleted, which voids all offsets
        self._file: int | None = None

    def poll(self) -> bool:
        """Catch up with the file, and tell whether anything changed."""
        before = (self.size, self.restarts, type(self.error))
        try:
            now = self.path.stat()
            if self._file is not None and (
                now.st_size < self.size or not os.path.samestat(now, os.fstat(self._file))
            ):
                self.close()
            if self._file is None:
                self._file = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            self.size, self.error = now.st_size, None
        except OSError as error:
            self.close()
            self.error = error
        return before != (self.size, self.restarts, type(self.error))

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file, self.size = None, 0
            self.restarts += 1

    def line_from(self, start: int) -> LogLine | None:
        """The line that begins at `start`; None at the end of the log."""
        if start >= self.size:
            return None
        end = self._end_after(start)
        # A piece longer than this is a progress bar, and what comes earlier was drawn over.
        data = self._read(max(start, end - 3 * _BLOCK), end).removesuffix(b"\n")
        return LogLine(start, end, data.decode(errors="backslashreplace"))

    def line_before(self, offset: int) -> LogLine | None:
        """The line that holds the byte before `offset`; None at the start of the log."""
        offset = min(offset, self.size)
        return self.line_from(self._start_of(offset - 1)) if offset > 0 else None

    def _end_after(self, start: int) -> int:
        at = start
        while at < self.size:
            edge = (at // _BLOCK + 1) * _BLOCK
            if (newline := self._read(at, edge).find(b"\n")) >= 0:
                return at + newline + 1
            if (cut := self._cut_near(edge)) is not None:
                return cut
            at = edge
        return self.size

    def _start_of(self, offset: int) -> int:
        at = offset
        while True:
            edge = at // _BLOCK * _BLOCK
            if (newline := self._read(edge, min(offset, edge + _BLOCK)).rfind(b"\n")) >= 0:
                return edge + newline + 1
            if edge == 0:
                return 0
            if (cut := self._cut_near(edge)) is not None and cut <= offset:
                return cut
            at = edge - 1

    def _cut_near(self, edge: int) -> int | None:
        """Where a piece ends at this edge between blocks, if one does: never inside a character."""
        block = self._read(edge - _BLOCK, edge)
        if b"\n" in block:
            return None
        if b"\r" in block and (edge % _STRETCH or b"\n" in self._read(edge - _STRETCH, edge)):
            return None
        after = self._read(edge, edge + 4)
        cut = next((index for index, byte in enumerate(after) if byte & 0xC0 != 0x80), len(after))
        return None if after[cut : cut + 1] in (b"\r", b"\n") else edge + cut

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
    """The nearest place where `text` begins, at or after `offset` or else before it.

    Case and colour codes are ignored. Slow on a large log; raises OSError if it cannot be read.
    """
    letters = [_either_case(letter) for letter in text]
    plain = re.compile(b"".join(letters))
    coloured = re.compile(rb"(?:\x1b\[[0-9;:]*[mk])*".join(letters))
    overlap = _BLOCK + 4 * len(text)
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        while (offset > 0 if backwards else offset < size) and not cancelled():
            start = max(0, offset - _SEARCH_STEP) if backwards else offset
            length = offset - start if backwards else _SEARCH_STEP
            data = os.pread(file.fileno(), length + overlap, start).lower()
            pattern = coloured if b"\x1b" in data else plain
            places = (start + found.start() for found in pattern.finditer(data) if found.start() < length)
            place = max(places, default=None) if backwards else next(places, None)
            if place is not None:
                return place
            offset = start if backwards else start + length
    return None


def _either_case(letter: str) -> bytes:
    """`bytes.lower` folds ASCII only, so other letters are looked for in both forms."""
    forms = {re.escape(form.encode(errors="replace").lower()) for form in (letter.lower(), letter.upper())}
    return forms.pop() if len(forms) == 1 else b"(?:" + b"|".join(sorted(forms)) + b")"
