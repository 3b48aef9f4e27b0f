"""Decides whether the first row of a CSV is its header. A row mistaken for a header is never compared."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto

from dawnline.core.common.names import fold

NO_HEADER_HINT = "if the file has no header, add header: false"
# This matches a number, a date, a time, a UUID or a boolean.
_DATA_VALUE = re.compile(
    r"[-+$]?\.?[0-9][-+0-9 .,:/etz]*%?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|true|false", re.IGNORECASE
)
_NULL_SPELLINGS = ("", "\\n", "null", "none", "nan", "na", "n/a", "-")
# This matches one word of a name: `Customer`, `ID`, or a run of letters outside A to Z.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\dA-Za-z_]+")


class HeaderEvidence(Enum):
    """Says how sure it is that the first row is a header."""

    CLEAR = auto()
    WEAK = auto()  # The line may be data, but it begins like the other CSV's first line.
    NONE = auto()


def has_name_above_values(header: Sequence[str], rows: Sequence[Sequence[str]], nulls: Iterable[str]) -> bool:
    """Return whether some column begins with a word, and then holds only numbers, dates and the like."""
    blanks = {*_NULL_SPELLINGS, *(each.lower() for each in nulls)}
    for position, name in enumerate(header):
        below = [row[position] for row in rows if len(row) > position and row[position].lower() not in blanks]
        is_word = name.lower() not in blanks and not _DATA_VALUE.fullmatch(name)
        if is_word and below and all(map(_DATA_VALUE.fullmatch, below)):
            return True
    return False


def evidence_from_names(
    header: Sequence[str], known: Collection[str], other_header: Collection[str]
) -> HeaderEvidence:
    """Judge a header by its names.

    `known` holds names that surely are column names: the other side's, and those that the rules use.
    `other_header` is the header of another CSV, which may itself be a row.
    """
    known_names = set(map(fold, known))
    values = [name for name in header if _is_value(name) and fold(name) not in known_names]
    words = [name for name in header if name and not _is_value(name)]
    # In a row such as `1,a`, a single letter matches a column's name too easily.
    if any(fold(name) in known_names and (len(name) > 1 or not values) for name in words):
        return HeaderEvidence.CLEAR
    # All the cells are blank, so no data can be lost.
    if not values and not words:
        return HeaderEvidence.CLEAR
    # The names share a word, as `Customer Name` and `customer_id` do.
    if not values and not _words_in(words).isdisjoint(_words_in([*known, *other_header])):
        return HeaderEvidence.CLEAR
    # The first cell is a word that the other CSV's first line has too.
    if words and header[0] == words[0] and fold(header[0]) in map(fold, other_header):
        return HeaderEvidence.WEAK if values else HeaderEvidence.CLEAR
    return HeaderEvidence.NONE


def has_data_values(header: Sequence[str]) -> bool:
    """Return whether a cell looks like data, such as a number or a date, and not like a name."""
    return any(map(_is_value, header))


def _is_value(cell: str) -> bool:
    return cell == "\\N" or bool(_DATA_VALUE.fullmatch(cell))


def _words_in(names: Iterable[str]) -> set[str]:
    """Split names into words. `Customer Name`, `customerName` and `customer_name` give the same two."""
    return {word.lower() for name in names for word in _WORD.findall(name)}
