"""Keeps resolved secrets out of text that a task or a database hands back."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from dawnline.core.common.plain_text import ESCAPE_SEQUENCE
from dawnline.core.common.secret_parts import looks_random, secret_parts

_REFERENCE = re.compile(r"\$\{env:(\w+)(?:\}|:-)")
_WORD = re.compile(r"[^\W_]+")  # letters and digits
_QUOTES = ("'", '"', "`")
_ELLIPSES = ("...", "…")
_SHORTEST_WORD = 4  # A shorter word inside a secret is not masked on its own.
_SHORTEST_FRAGMENT = 6  # A shorter piece of a word, or of a secret that was cut short, is not masked.
_DISTINCTIVE_LENGTH = 8  # A secret of this length is masked even inside a longer word.
_LONG_FRAGMENT = 12  # A piece of this length is unlikely to appear by chance.

# This matches a control character, an invisible character, or a byte that did not decode.
_CONTROL = r"[\x00-\x1f\x7f-\x9f\xad\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff]"
_LINE_BREAK = r"(?<![ \t])[ \t]*\r?\n[ \t]*"  # with the spaces around it
_OTHER_SEQUENCES = (
    r"\x9b[0-?]*[ -/]*[@-~]"  # an escape sequence that starts with one byte in place of ESC [
    r"|\\(?:x1b|033|u001b|e)\[[0-9;]*[A-Za-z]"  # an escape sequence printed as text, such as \033[31m
    r"|[^\x08]\x08"  # a character, and the backspace that erases it
)
# These can interrupt a printed secret. The text is searched once without the matches of each pattern.
# The second pattern is for a stray ESC: the first would remove the secret's next letter together with it.
_INTERRUPTIONS = (
    re.compile(f"{ESCAPE_SEQUENCE}|{_OTHER_SEQUENCES}|{_LINE_BREAK}|{_CONTROL}"),
    re.compile(_CONTROL),
)


def secrets_in(texts: Iterable[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return the value of each `${env:NAME}` in the texts. The key is the reference, without a default."""
    marks = (mark for text in texts for mark in _REFERENCE.finditer(text))
    return {f"${{env:{mark[1]}}}": environ[mark[1]] for mark in marks if mark[1] in environ}


class _Occurrence(NamedTuple):
    start: int
    end: int
    reference: str


class Mask:
    """Replaces each secret with its reference, even if colour codes or line breaks interrupt it."""

    def __init__(self, secrets: Mapping[str, str]) -> None:
        """`secrets` maps each reference to its value."""
        self._secrets = [_Secret(name, value.strip()) for name, value in secrets.items() if value.strip()]

    def __call__(self, text: str) -> str:
        if not self._secrets:
            return text
        spans = list(self._find(text))
        for interruption in _INTERRUPTIONS:
            spans += self._find_across(interruption, text)
        pieces = []
        handled_until = 0
        for span in sorted(spans, key=lambda each: (each.start, -each.end)):
            # If secrets overlap, the reference of the first one replaces them all.
            if span.start >= handled_until:
                pieces += [text[handled_until : span.start], span.reference]
            handled_until = max(handled_until, span.end)
        return "".join(pieces) + text[handled_until:]

    def first_whole_secret(self, text: str) -> str | None:
        """Return the reference to a secret that the text holds. A fragment of one does not count."""
        return next((found.reference for secret in self._secrets for found in secret.find_whole(text)), None)

    def _find(self, text: str) -> Iterator[_Occurrence]:
        folded = text.casefold()
        for secret in self._secrets:
            if secret.may_be_in(folded):
                yield from secret.find_whole(text)
                yield from secret.find_fragments(text)

    def _find_across(self, interruption: re.Pattern[str], text: str) -> Iterator[_Occurrence]:
        """Search the text without the interruptions, but yield positions in the original text."""
        gap_positions = [0]  # where each gap is in the text without interruptions
        removed = [0]  # how many characters were removed up to the end of that gap
        for gap in interruption.finditer(text):
            gap_positions.append(gap.start() - removed[-1])
            removed.append(removed[-1] + len(gap[0]))
        if len(gap_positions) == 1:
            return
        for start, end, reference in self._find(interruption.sub("", text)):
            start += removed[bisect_right(gap_positions, start) - 1]
            end += removed[bisect_right(gap_positions, end - 1) - 1]
            yield _Occurrence(start, end, reference)


class _Secret:
    """Finds one secret in a text, either whole or in fragments."""

    def __init__(self, reference: str, value: str) -> None:
        self._reference = reference
        parts = secret_parts(value)
        lines = [line.strip() for part in parts for line in part.splitlines()]
        searched_texts = {value, *parts, *(line for line in lines if len(line) >= _DISTINCTIVE_LENGTH)}
        forms = {form for text in searched_texts for form in _printed_forms(text) if form}
        self._forms = forms
        self._parts = [part.lower() for part in parts]
        # The words of a path are not masked, because tables and schemas often have the same names.
        phrases = [part for part in self._parts if not part.startswith("/")]
        self._words = {word for phrase in phrases for word in _WORD.findall(phrase)}
        folded = [part.casefold() for part in parts]
        # A text that holds the secret or a fragment always holds one of these clues.
        self._clues = {form.casefold() for form in forms}
        self._clues.update(word.casefold() for word in self._words if len(word) >= _SHORTEST_WORD)
        for part in folded:
            starts = range(len(part) - _SHORTEST_FRAGMENT + 1)
            self._clues.update(part[start : start + _SHORTEST_FRAGMENT] for start in starts)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Compile the pattern only when it is needed, because that takes longer than a small query."""
        longest_first = sorted(self._forms, key=len, reverse=True)
        return re.compile("|".join(map(_search_pattern, longest_first)), re.IGNORECASE)

    def may_be_in(self, folded_text: str) -> bool:
        """Look for the clues. This is much faster than the full search, and most texts hold no secret."""
        return any(clue in folded_text for clue in self._clues)

    def find_whole(self, text: str) -> Iterator[_Occurrence]:
        return (_Occurrence(*found.span(), self._reference) for found in self._pattern.finditer(text))

    def find_fragments(self, text: str) -> Iterator[_Occurrence]:
        """Find parts of the secret. A database may quote one word of it, and a program may cut a line."""
        for word in _WORD.finditer(text):
            if len(word[0]) >= _SHORTEST_WORD and self._reveals_secret(word):
                yield _Occurrence(*word.span(), self._reference)
        for part in self._parts:
            for start, end in _find_truncated(part, text):
                yield _Occurrence(start, end, self._reference)

    def _reveals_secret(self, word: re.Match[str]) -> bool:
        """Return whether to mask the word. An ordinary word or number is masked only if it is quoted."""
        lower = word[0].lower()
        if not any(lower in part for part in self._parts):
            return False
        if looks_random(word[0]):
            return lower in self._words or len(lower) >= _SHORTEST_FRAGMENT
        if lower not in self._words or (lower.isdigit() and len(lower) < _SHORTEST_FRAGMENT):
            return False
        text = word.string
        return text.endswith(_QUOTES, 0, word.start()) or text.startswith(_QUOTES, word.end())


def _find_truncated(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield the spans of a secret that was cut short.

    Its first part may stand before `...` or the end of a line, as in `hunter2Xq...`. Its last part may stand
    after `...` or at the start of a line.
    """
    if len(secret) <= _SHORTEST_FRAGMENT:
        return
    for found in re.finditer(re.escape(secret[:_SHORTEST_FRAGMENT]), text, re.IGNORECASE):
        start, end = found.span()
        while end < len(text) and secret.startswith(text[start : end + 1].lower()):
            end += 1
        ends_line = text[end : end + 1] in ("", "\r", "\n")
        if text.startswith(_ELLIPSES, end) or (ends_line and _is_distinctive(text[start:end])):
            yield start, end
    for found in re.finditer(re.escape(secret[-_SHORTEST_FRAGMENT:]), text, re.IGNORECASE):
        start, end = found.span()
        while start and secret.endswith(text[start - 1 : end].lower()):
            start -= 1
        starts_line = start == 0 or text[start - 1] in "\r\n"
        if text.endswith(_ELLIPSES, 0, start) or (starts_line and _is_distinctive(text[start:end])):
            yield start, end


def _is_distinctive(fragment: str) -> bool:
    """Return whether the fragment is too long or too random to appear in a text by chance."""
    return len(fragment) >= _LONG_FRAGMENT or any(map(looks_random, _WORD.findall(fragment)))


def _printed_forms(secret: str) -> list[str]:
    """Return the secret as it is, and as SQL, JSON, Python and URLs escape it."""
    return [
        secret,
        _INTERRUPTIONS[0].sub("", secret),
        secret.replace("'", "''"),
        secret.replace('"', '""'),
        secret.replace("'", "\\'"),
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        quote(secret, safe="", errors="surrogateescape"),
    ]


def is_ordinary(text: str) -> bool:
    """Return whether the text is so short and common that it can appear by chance."""
    is_short_word = len(text) < _DISTINCTIVE_LENGTH and text.isalnum() and not looks_random(text)
    return is_short_word or len(text) < _SHORTEST_WORD


def _search_pattern(form: str) -> str:
    """Return a pattern. A short word or number matches only as a whole: `prod` is not in `product`."""
    if is_ordinary(form):
        return rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
    return re.escape(form)
