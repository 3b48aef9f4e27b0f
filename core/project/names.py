"""Comparing names, and finding the one that was meant."""

import difflib
import unicodedata
from collections.abc import Iterable

from dawnline.core.errors import UsageError

_FEW = 12  # up to this many choices are worth listing


def fold(name: str) -> str:
    """The key under which names that differ only in case or Unicode form are one."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def likely(word: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
    spellings = {fold(name): name for name in known}
    close = difflib.get_close_matches(fold(word), spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else None


def unknown(kind: str, word: str, known: Iterable[str]) -> str:
    """Says that there is no such thing, with the likely word or else the few choices."""
    choices = list(known)
    cause = f"unknown {kind} {word!r}"
    if meant := likely(word, choices):
        return f"{cause}; did you mean {meant!r}?"
    return f"{cause} (known: {', '.join(choices)})" if 0 < len(choices) <= _FEW else cause


def choose(kind: str, known: Iterable[str], text: str) -> str:
    """The declared spelling of `text`, whatever its case."""
    choices = list(known)
    key = fold(text.strip())
    for name in choices:
        if fold(name) == key:
            return name
    raise UsageError(unknown(kind, text, choices))


def find_node(names: Iterable[str], text: str) -> str:
    return choose("node", names, text)
