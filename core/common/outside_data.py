"""Marks the parts of a value that came from outside: results, items and the parameters of a trigger.

Such data must never be expanded, and must never become code. A value can mix it with the project's own
text, as `file: /data/${item}.csv` does. So the data is put between two marks, and its `$` signs are encoded.
It then stays plain text through every later step, and SQL can still tell which part it is.

The marks are Unicode noncharacters, which are reserved for a program's own use. They are stored.
"""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

_START = "\ufdd0"
_END = "\ufdd1"
_ENCODED = str.maketrans({"%": "%25", "$": "%24", _START: "%EF%B7%90", _END: "%EF%B7%91"})
MARKED_DATA = re.compile(f"{_START}([^{_END}]*){_END}")


class ValuePiece(NamedTuple):
    """Holds a part of a finished value. It has no marks, and must not be expanded again."""

    text: str
    is_data: bool


def mark_data(text: str) -> str:
    return f"{_START}{text.translate(_ENCODED)}{_END}"


def has_data(value: str) -> bool:
    return _START in value


def unmark_data(value: str) -> str:
    """Return the value with its data as plain text. The result must not be expanded again."""
    return MARKED_DATA.sub(lambda marked: unquote(marked[1]), value) if _START in value else value


def split_data(value: str, resolve: Callable[[str], str]) -> tuple[ValuePiece, ...]:
    """Cut a value into the project's own text and the data. `resolve` is applied only to the own text."""
    pieces = []
    for position, text in enumerate(MARKED_DATA.split(value)):
        if position % 2:
            pieces.append(ValuePiece(unquote(text), is_data=True))
        elif text:
            pieces.append(ValuePiece(resolve(text), is_data=False))
    return tuple(pieces)


def without_home_from_data(path: str) -> str:
    """Return a path with marks, in which a `~` that comes from data does not mean a home folder."""
    return f"./{path}" if path.startswith(f"{_START}~") else path
