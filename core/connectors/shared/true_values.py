"""Decides whether the value that a check's query gave is true.

PostgreSQL, MySQL and MaxCompute give every value as text, so the rules look at the text of a value.
"""

import json
import re
from datetime import date
from decimal import Decimal, InvalidOperation

_NEGATIVE_WORDS = re.compile(
    r"f|false|n|no|off|disabled|否|假"
    r"|null|\\n|none|nil|nat|n/?a|empty|missing|unknown|undefined"
    r"|pending|waiting|queued|running|loading|processing|in[ _-]progress|incomplete"
    r"|fail|failed|failure|error|aborted|cancell?ed|killed|not[ _-].*"
)
# This matches zeros with a sign or a unit, such as $0.00, CHF 0.00, 00:00:00, PT0S or 0000-00-00.
_ZERO_AMOUNT = re.compile(r"\D{0,4}0[^1-9]*")
_BRACKETS = re.compile(r"[\[{(](.*)[\]})]", re.DOTALL)


def is_true(value: object) -> bool:
    """Return False for NULL, zero, an empty value or a negative word. In a list, every item must be true."""
    if value is None:
        return False
    if isinstance(value, dict):
        return is_true(list(value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and all(is_true(item) for item in value)
    if isinstance(value, date):
        # DuckDB gives -infinity and infinity as dates in the first and the last year.
        return date.min.year < value.year < date.max.year
    return _is_true_text(text_of(value))


def text_of(value: object) -> str:
    """Return the value as text. Bytes that are not text, such as a BIT column, become a number."""
    if not isinstance(value, bytes):
        return str(value)
    starts_with_control_byte = bool(value) and value[0] < ord(" ")
    if starts_with_control_byte and len(value) <= 8:  # A BIT column has at most 8 bytes.
        return str(int.from_bytes(value))
    return value.decode(errors="replace")


def _is_true_text(written: str) -> bool:
    text = written.strip().strip('"').strip()  # A JSON string comes with its quotes.
    if brackets := _BRACKETS.fullmatch(text):
        try:
            return is_true(json.loads(text))
        except ValueError:  # The text is an array or a row in PostgreSQL's notation, like {1,2} or (t,f).
            return is_true([item.strip("[]{}() ") for item in brackets[1].split(",")])
    try:
        number = Decimal(text)
    except InvalidOperation:
        if _ZERO_AMOUNT.fullmatch(text) or _NEGATIVE_WORDS.fullmatch(text.lower()):
            return False
        return any(character.isalnum() for character in text)
    return number.is_finite() and not number.is_zero()
