"""Reads ClickHouse's responses. An error can follow the status 200, and can even follow some rows."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice, takewhile
from typing import Any, BinaryIO

from urllib3.exceptions import HTTPError

from dawnline.core.interfaces.session import DatabaseError, MissingTableError, NoAnswerError

Rows = list[tuple[Any, ...]]

_CHUNK_BYTES = 1 << 20
_TAIL_BYTES = 1 << 15  # The server limits an error at the end of a response to half of this.
_END_OF_ARROW = b"\xff\xff\xff\xff\0\0\0\0"
_ERROR = re.compile(r"Code: (\d+)\. (?:DB::\w*Exception: )?(.*?)(?: \(version .*)?\s*\Z", re.DOTALL)
_MISSING_TABLE_CODES = (60, 81)
# After these errors the work may go on: a mutation has not finished, or the end of an insert is unknown.
_UNFINISHED_CODES = (319, 341)
_IN_BACKGROUND = re.compile(r"in background|asynchronously|Wait for async insert timeout")
_ESCAPES = {b"0": b"\0", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t"}
_NESTED_TYPES = ("Array", "Map", "Tuple", "Nullable(Tuple")
_WRAPPED_TYPE = re.compile(r"(?:Nullable|LowCardinality)\((?!Tuple)(.*)\)", re.DOTALL)


def error_for_message(text: str) -> DatabaseError:
    """Return the error for a server's message, such as `Code: 60. DB::Exception: ...`."""
    found = _ERROR.search(text)
    if not found:
        return DatabaseError(text.strip() or "the server gave an error with no message")
    code = int(found[1])
    # The rest of these messages is a long list of words, or a copy of the statement.
    message = re.sub(r"(?s)\. (?:Expected one of:|In scope) .*(?=\. \(\w+\)\Z)", "", found[2])
    if code in _UNFINISHED_CODES or _IN_BACKGROUND.search(message):
        return NoAnswerError(message)
    if code in _MISSING_TABLE_CODES:
        return MissingTableError(message)
    place = re.search(r"\(line (\d+), col \d+\)", message)
    return DatabaseError(message, int(place[1]) if place else None)


def plain_type(declared: str) -> str:
    """Return a type on one line, without the wrappers that do not change its values."""
    declared = re.sub(r"\n *", " ", re.sub(r"\(\n *", "(", declared))
    while found := _WRAPPED_TYPE.fullmatch(declared):
        declared = found[1]
    return declared


class ServerResponse(io.RawIOBase):
    """Gives the body of one response as a stream, and remembers its end, where an error would be."""

    def __init__(self, response: Any) -> None:
        self._response = response
        self._chunks = response.stream(_CHUNK_BYTES)
        self._unread = memoryview(b"")
        self._tail = b""
        self._link_error: HTTPError | None = None
        self.output_format: str | None = response.headers.get("X-ClickHouse-Format")

    @property
    def rows_written(self) -> int | None:
        summary = json.loads(self._response.headers.get("X-ClickHouse-Summary", "{}"))
        return int(summary["written_rows"]) if "written_rows" in summary else None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._next_chunk())
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size

    def read_table(self, keep: int | None) -> tuple[tuple[str, ...], Rows]:
        """Read tab-separated rows to their end. Return the names of the columns, and the first rows."""
        with self._stream() as stream:
            names = _cells(stream.readline())
            types = [plain_type(str(_value(cell, "String"))) for cell in _cells(stream.readline())]
            # The rows of WITH TOTALS follow an empty line. With one column, such a line is an empty string.
            lines = takewhile(lambda line: line != b"\n" or len(names) == 1, stream)
            rows = [tuple(map(_value, _cells(line), types)) for line in islice(lines, keep)]
        return tuple(str(_value(name, "String")) for name in names), rows

    def read_lines(self, keep: int) -> Rows:
        """Read any format to its end, and return its first lines as rows."""
        with self._stream() as stream:
            return [(line.rstrip(b"\n").decode(errors="replace"),) for line in islice(stream, keep)]

    def arrow_batches(self) -> Iterator[Any]:
        import pyarrow

        with self._stream() as stream:
            for batch in pyarrow.ipc.open_stream(stream):
                batch.validate(full=True)  # A String may hold any bytes.
                yield batch
        if not self._tail.endswith(_END_OF_ARROW):
            raise NoAnswerError("the server's answer ended too early")

    @contextmanager
    def _stream(self) -> Iterator[BinaryIO]:
        """Yield the body. Then skip the rest of it, and raise unless the statement has ended well."""
        stream = io.BufferedReader(self)
        try:
            yield stream
        except (ValueError, ArithmeticError, OSError) as error:  # Perhaps an error's text was read as data.
            self._check_end(is_unreadable=True)
            raise DatabaseError(f"cannot read the server's answer: {error}") from error
        else:
            self._check_end(is_unreadable=False)
        finally:
            self._response.close()

    def _next_chunk(self) -> bytes:
        try:
            chunk: bytes = next(self._chunks, b"")
        except HTTPError as error:
            self._link_error = error
            return b""
        self._tail = (self._tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        return chunk

    def _check_end(self, *, is_unreadable: bool) -> None:
        while self._next_chunk():
            pass
        tail = self._tail.decode(errors="replace")
        # Since version 25.11, the server marks its error with a random tag, so data cannot be taken for one.
        if tag := self._response.headers.get("X-ClickHouse-Exception-Tag"):
            if found := re.search(rf"(?s){re.escape(tag)}\s+(.*)\n\d+ {re.escape(tag)}", tail):
                raise error_for_message(found[1])
        elif (is_unreadable or self._link_error) and (found := _ERROR.search(tail)):
            # The text might be data, so the end of the statement must still be confirmed.
            raise NoAnswerError(str(error_for_message(found[0])))
        if self._link_error:
            raise NoAnswerError(f"the connection broke during the server's answer: {self._link_error}")


def _cells(line: bytes) -> list[bytes]:
    return line.removesuffix(b"\n").split(b"\t") if line else []


def _value(cell: bytes, type: str) -> object:
    """Return numbers and booleans as such, and any other value as the text that ClickHouse writes."""
    if cell == b"\\N":
        return None
    if re.fullmatch(r"U?Int\d+", type):
        return int(cell)
    if type.startswith(("Float", "BFloat")):
        return float(cell)
    if type.startswith("Decimal"):
        return Decimal(cell.decode())
    if type == "Bool":
        return cell == b"true"
    if not type.startswith(_NESTED_TYPES):  # These have escapes only inside their own quotes.
        cell = re.sub(rb"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell)
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell
