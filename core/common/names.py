"""Compares names, and finds the name that the user probably meant."""

import difflib
import unicodedata
from collections.abc import Iterable

from dawnline.core.common.errors import UsageError

_MOST_CHOICES_LISTED = 12


def fold(name: str) -> str:
    """Return a key that is equal for names that differ only in case or Unicode form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def closest_name(word: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
    """Return the known name that is closest to `word`, or None if none is close."""
    spellings = {fold(name): name for name in known}
    close = difflib.get_close_matches(fold(word), spellings, n=1, cutoff=cutoff)
    return spellings[close[0]] if close else None


def unknown_name_message(kind: str, word: str, known: Iterable[str]) -> str:
    """Return the message for an unknown name. It suggests a close name, or lists the choices if few."""
    choices = list(known)
    cause = f"unknown {kind} {word!r}"
    if meant := closest_name(word, choices):
        return f"{cause}; did you mean {meant!r}?"
    if 0 < len(choices) <= _MOST_CHOICES_LISTED:
        return f"{cause} (known: {', '.join(choices)})"
    return cause


def choose(kind: str, known: Iterable[str], text: str) -> str:
    """Return the known name that equals `text` in any case. Raise UsageError if there is none."""
    choices = list(known)
    key = fold(text.strip())
    for name in choices:
        if fold(name) == key:
            return name
    raise UsageError(unknown_name_message(kind, text, choices))


def find_node(names: Iterable[str], text: str) -> str:
    return choose("node", names, text)
