"""Decides whether the first row of a CSV is its header. A row that is taken for one is never compared."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto

from dawnline.core.project.names import fold

NO_HEADER_HINT = "if the file has no header, add header: false"
# A number, a date, a time, a UUID or a truth value.
_VALUE = re.compile(
    r"[-+$]?\.?[0-9][-+0-9 .,:/etz]*%?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|true|false", re.IGNORECASE
)
_NULLS = ("", "\\n", "null", "none", "nan", "na", "n/a", "-")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\dA-Za-z_]+")


class HeaderEvidence(Enum):
    CLEAR = auto()
    WEAK = auto()  # It may be a row, but the verdict hardly depends on that.
    NONE = auto()


def has_name_above_values(header: Sequence[str], rows: Sequence[Sequence[str]], nulls: Iterable[str]) -> bool:
    """Return whether some column begins with a word, and then holds only numbers, dates and the like."""
    blanks = {*_NULLS, *(each.lower() for each in nulls)}
    for position, name in enumerate(header):
        below = [row[position] for row in rows if len(row) > position and row[position].lower() not in blanks]
        is_word = name.lower() not in blanks and not _VALUE.fullmatch(name)
        if is_word and below and all(map(_VALUE.fullmatch, below)):
            return True
    return False


def evidence_from_names(
    header: Sequence[str], known: Collection[str], other_header: Collection[str]
) -> HeaderEvidence:
    """Judge a header by its names.

    `known` are sure to be names of columns: the other side's, and those that the rules use.
    `other_header` is the header of another CSV, which may itself be a row.
    """
    sure = set(map(fold, known))
    values = [name for name in header if _is_value(name) and fold(name) not in sure]
    words = [name for name in header if name and not _is_value(name)]
    # In a row such as `1,a`, a single letter matches a column's name too easily.
    if any(fold(name) in sure and (len(name) > 1 or not values) for name in words):
        return HeaderEvidence.CLEAR
    if not values and not words:
        return HeaderEvidence.CLEAR
    if not values and not _words_in(words).isdisjoint(_words_in([*known, *other_header])):
        return HeaderEvidence.CLEAR
    if words and header[0] == words[0] and fold(header[0]) in map(fold, other_header):
        return HeaderEvidence.WEAK if values else HeaderEvidence.CLEAR
    return HeaderEvidence.NONE


def has_values(header: Sequence[str]) -> bool:
    return any(map(_is_value, header))


def _is_value(cell: str) -> bool:
    return cell == "\\N" or bool(_VALUE.fullmatch(cell))


def _words_in(names: Iterable[str]) -> set[str]:
    """`Customer Name`, `customerName` and `customer_name` all have the same two words."""
    return {word.lower() for name in names for word in _WORD.findall(name)}
