"""Finds the lines of one log that match a pattern, in bounded memory.

A line is matched as `dawnline logs` shows it: without colour codes, and a progress bar in its last state.
Secrets are masked afterwards, so a mask never hides the fact that a line matches.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, count
from typing import NamedTuple

from dawnline.core.common.errors import UsageError
from dawnline.core.common.masking import Mask
from dawnline.core.common.plain_text import terminal_safe

LONGEST_TEXT = 2000  # Of a longer line, only this many characters around the match are returned.
_LONGEST_LINE_BYTES = 1 << 20  # A longer line is searched in pieces.
_OVERLAP_BYTES = 1 << 14  # Each piece repeats this much of the piece before it.
# A cut may split a character or a colour code, so this many characters next to a cut are not trusted.
_CUT_MARGIN = 64
_DRAWING_CHARACTERS = "\x1b\r\b\x07"  # These change which text a terminal shows.
# A pattern matches the same lines without a leading `.*` or `.*?`, whose cost grows with the square of a
# line's length. It is kept if it is the whole pattern, or if it is the start of `.*+`.
_NEEDLESS_START = re.compile(r"^\.\*\??(?=[^+?])")


class LinePattern:
    """Holds what the user is looking for. Creating one raises UsageError if the pattern is not valid."""

    def __init__(self, text: str, *, is_plain: bool = False, ignore_case: bool = False) -> None:
        if not text:
            raise UsageError("the pattern is empty; to match every line, give ^")
        self.is_plain = is_plain or re.escape(text).replace("\\ ", " ") == text
        flags = re.IGNORECASE if ignore_case else re.NOFLAG
        self.regex = re.compile(re.escape(text), flags) if self.is_plain else _compile(text, flags)


class MatchingLine(NamedTuple):
    """Holds one line that matches. Its text is safe to show, and is split around the first match."""

    number: int  # The first line is 1.
    offset: int  # where the match is in the log, in bytes; or where the line begins, if that is not known
    before: str
    matched: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.matched + self.after


def matching_lines(blocks: Iterable[bytes], pattern: LinePattern, mask: Mask) -> Iterator[list[MatchingLine]]:
    """Yield the matches that each block completes, even if there are none, so that the caller can stop."""
    scanner = _LineScanner(pattern, mask)
    for block in blocks:
        yield scanner.add(block)
    yield scanner.finish()


def _compile(text: str, flags: re.RegexFlag) -> re.Pattern[str]:
    hint = "to find the text as it is, add --fixed"
    if posix_class := re.search(r"\[:[a-z]+:\]", text):
        raise UsageError(f"classes such as {posix_class[0]} are not supported; write \\d, \\s, \\w or [a-z]")
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of sets such as `[[a]`.
            re.compile(text, flags)  # The position in an error must refer to the text as it was typed.
            return re.compile(_NEEDLESS_START.sub("", text), flags)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(f"the pattern {text!r} is not a valid regular expression: {error}; {hint}") from None


class _LineScanner:
    """Splits blocks of bytes into lines, and searches them."""

    def __init__(self, pattern: LinePattern, mask: Mask) -> None:
        self._pattern = pattern
        self._mask = mask
        self._pending = b""  # the bytes that have not been searched yet
        self._offset = 0  # where those bytes begin
        self._number = 1  # the number of the line that they begin in
        self._is_inside_line = False  # whether they continue a very long line
        self._last_matched_number = 0

    def add(self, block: bytes) -> list[MatchingLine]:
        self._pending += block
        found = []
        if self._is_inside_line and (end := self._pending.find(b"\n")) >= 0:
            found += self._search_piece(self._pending[:end], ends_line=True)
            self._advance(end + 1, lines=1)
            self._is_inside_line = False
        if (end := self._pending.rfind(b"\n")) >= 0:
            whole_lines = self._pending[:end]
            found += self._search_lines(whole_lines)
            self._advance(end + 1, lines=whole_lines.count(b"\n") + 1)
        if len(self._pending) > _LONGEST_LINE_BYTES:
            found += self._shorten_long_line()
        return found

    def finish(self) -> list[MatchingLine]:
        """Search the last line, if it has no line break."""
        return self.add(b"\n") if self._pending else []

    def _advance(self, length: int, lines: int = 0) -> None:
        self._pending = self._pending[length:]
        self._offset += length
        self._number += lines

    def _search_lines(self, data: bytes) -> list[MatchingLine]:
        search = self._pattern.regex.search
        text = _shown_text(_decoded(data))
        if self._pattern.is_plain and not search(text):
            return []
        lines = text.split("\n")
        indexes = list(compress(count(), map(search, lines)))
        if not indexes:
            return []
        raw_lines = data.split(b"\n")
        lengths_before = [0, *accumulate(map(len, raw_lines))]
        found = []
        for index in indexes:
            match = search(lines[index])
            assert match
            offset = self._offset + lengths_before[index] + index  # Each earlier line has a line break.
            found.append(self._matching_line(self._number + index, offset, raw_lines[index], match))
        return found

    def _shorten_long_line(self) -> list[MatchingLine]:
        """Search the unfinished line so far, and keep only its end."""
        keep_from = len(self._pending) - _OVERLAP_BYTES
        redraw = self._pending.rfind(b"\r", keep_from // 2, keep_from)
        if redraw >= 0:  # This is a progress bar, which has overwritten all that came before.
            self._advance(redraw)
            self._is_inside_line = False
            return []
        found = self._search_piece(self._pending, ends_line=False)
        self._advance(keep_from)
        self._is_inside_line = True
        return found

    def _search_piece(self, data: bytes, *, ends_line: bool) -> list[MatchingLine]:
        """Search one piece of a very long line. `^` and `$` do not match where the line was cut."""
        if self._last_matched_number == self._number:
            return []
        text = _shown_text(_decoded(data))
        is_cut_before = self._is_inside_line and b"\r" not in data.rstrip(b"\r")
        match = self._pattern.regex.search(text, _CUT_MARGIN if is_cut_before else 0)
        if match is None:
            return []
        is_in_next_piece = match.start() > len(text) - LONGEST_TEXT
        if is_in_next_piece and not ends_line:
            return []
        self._last_matched_number = self._number
        return [self._matching_line(self._number, self._offset, data, match, is_cut_before=is_cut_before)]

    def _matching_line(
        self, number: int, offset: int, raw_line: bytes, match: re.Match[str], *, is_cut_before: bool = False
    ) -> MatchingLine:
        # Dropping what a terminal would overwrite can cut a secret in half, or join two halves of one.
        # So the line is masked both before and after that.
        line = self._mask(_shown_text(self._mask(_decoded(raw_line))))
        start, end = match.span()
        if line != match.string:
            new_match = match.re.search(line, match.pos)
            # If only the secret matched, no part of the line is marked.
            start, end = new_match.span() if new_match else (min(start, len(line)),) * 2
        before, matched, after = _around_match(line, start, end, _CUT_MARGIN if is_cut_before else 0)
        offset += max(0, raw_line.find(matched.encode()))
        return MatchingLine(number, offset, before, matched, after)


def _decoded(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


def _shown_text(text: str) -> str:
    if "\r" in text:  # Windows line ends are common, and this is much quicker than `terminal_safe`.
        text = text.replace("\r\n", "\n").removesuffix("\r")
    if any(character in text for character in _DRAWING_CHARACTERS):
        return terminal_safe(text, colour=False)
    return text


def _around_match(line: str, match_start: int, match_end: int, start: int) -> tuple[str, str, str]:
    """Return the safe text before, in and after a match. It begins at `start`, or later in a long line."""
    if len(line) > LONGEST_TEXT:
        start = max(start, min(match_start - LONGEST_TEXT // 4, len(line) - LONGEST_TEXT))
    end = start + LONGEST_TEXT
    match_end = min(match_end, end)
    parts = line[start:match_start], line[match_start:match_end], line[match_end:end]
    before, matched, after = (terminal_safe(part, colour=False) for part in parts)
    if start:
        before = f"…{before}"
    if end < len(line):
        after = f"{after}…"
    return before, matched, after
