"""Puts outside data into SQL, so that it can never become code.

The project's own values are filled in first, because they can open quotes: `filter: "name = '${item}'"`.
Each piece of data is then still a placeholder. So the finished SQL shows where each piece really stands.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from dawnline.core.common.errors import UsageError
from dawnline.core.common.plain_text import shortened
from dawnline.core.interfaces.sql_dialect import Escape, SqlDialect
from dawnline.core.sql.hive_commands import mask_command_values
from dawnline.core.sql.lexer import BEFORE_CODE, SqlToken, TokenKind, dollar_body, scan

PLACEHOLDER = "\0"  # No project file and no environment variable can hold this character.

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
# After these words, the database runs a string as SQL, or as a shell command.
_BEFORE_EXECUTED_STRING = re.compile(
    r"\b(?:execute(?:\s+immediate(?:\s*\()?)?(?:\s*(?:format|concat)\s*\()?"
    r"|prepare\s+\S+\s+from|query\s*\(|program)\s*\Z",
    re.IGNORECASE,
)
_LOOK_BACK = 500  # Only this many characters before a string are searched for those words.
_SHOWN_CHARACTERS = 40


class UnsafeDataError(UsageError):
    """Outside data stands where it would become SQL code."""


class DataValue(NamedTuple):
    """Holds one piece of outside data, and the name of the parameter that it is in."""

    parameter: str
    text: str


class _Region(NamedTuple):
    """Describes a string, a quoted name or a comment."""

    token: SqlToken
    is_code: bool  # whether the database runs its text, as in `do $$ ... $$`


def fill_data(sql: str, data: Sequence[DataValue], dialect: SqlDialect) -> str:
    """Replace each placeholder with the next piece of data, or raise UnsafeDataError."""
    positions = [found.start() for found in re.finditer(PLACEHOLDER, sql)]
    regions = _regions_of(sql, dialect)
    innermost: list[_Region | None] = [None] * len(positions)  # An inner region comes after the outer one.
    for region in regions:
        for index in range(
            bisect_left(positions, region.token.start), bisect_left(positions, region.token.end)
        ):
            innermost[index] = region
    texts = sql.split(PLACEHOLDER)
    written = [_written(*each) for each in zip(data, texts[:-1], innermost, strict=True)]
    filled = "".join(text + value for text, value in zip(texts, [*written, ""], strict=True))

    # Read the finished SQL again. Each string and comment must begin and end where it did before.
    growth = [0, *accumulate(len(value) - len(PLACEHOLDER) for value in written)]

    def moved(position: int) -> int:
        return position + growth[bisect_left(positions, position)]

    expected = [(moved(token.start), moved(token.end)) for token, _ in regions]
    if expected != [(token.start, token.end) for token, _ in _regions_of(filled, dialect)]:
        names = " or ".join(dict.fromkeys(value.parameter for value in data))
        raise UnsafeDataError(
            f"the value of {names} would end the quotes around it; put it in plain single quotes,"
            " or use another $tag$"
        )
    return filled


def _written(value: DataValue, before: str, region: _Region | None) -> str:
    """Return the data as it must be written after `before`. `region` is the innermost one around it."""
    if PLACEHOLDER in value.text:
        raise UnsafeDataError(f"the value of {value.parameter} has a NUL character")
    if region is None:
        return _number(value, "outside quotes", f"write '${{{value.parameter}}}' in quotes")
    if region.is_code:
        advice = "give it as a separate string, as in format('... %L', '${name}')"
        return _number(value, "in text that the database runs as code", advice)
    if region.token.kind in (TokenKind.COMMENT, TokenKind.UNCLOSED_COMMENT):
        return "?"
    quote = region.token.quote
    if quote is None:  # In dollar quotes, nothing is escaped.
        return value.text
    backslashes = len(before) - len(before.rstrip("\\"))
    if backslashes % 2 and quote.escape not in (Escape.DOUBLED, Escape.NONE):
        raise UnsafeDataError(f"the backslash before the value of {value.parameter} would escape it")
    return quote.escaped(value.text)


def _number(value: DataValue, where: str, advice: str) -> str:
    """Return the number. A sign goes in brackets, so that `1-${n}` cannot begin a comment."""
    number = value.text.strip(" ")
    if not _NUMBER.fullmatch(number):
        raise UnsafeDataError(
            f"{value.parameter} holds {shortened(value.text, _SHOWN_CHARACTERS)!r} from a result, an item or"
            f" a trigger, and {where} only a number is accepted; {advice}"
        )
    return f"({number})" if number[0] in "-+" else number


def _regions_of(sql: str, dialect: SqlDialect) -> list[_Region]:
    """Return the regions in the order of their starts."""
    plain = sql.replace("${", "$?")  # In finished SQL, a `${` is no parameter.
    return list(_regions_between(mask_command_values(plain, dialect), dialect, 0, len(plain)))


def _regions_between(sql: str, dialect: SqlDialect, start: int, end: int) -> Iterator[_Region]:
    code_start = start
    for token in scan(sql, dialect, start, end):
        if token.kind is TokenKind.DOLLAR_QUOTED:
            is_code = bool(BEFORE_CODE.search(sql, code_start, token.start))
            is_code = is_code or _is_executed(sql, token, dialect)
            yield _Region(token, is_code)
            if is_code:
                yield from _regions_between(sql, dialect, *dollar_body(sql, token))
            code_start = token.end
        elif token.quote:
            mark = token.quote.closing[0]
            is_string = mark in "'\"" and mark != dialect.name_quote
            yield _Region(token, is_string and _is_executed(sql, token, dialect))
        elif token.kind is not TokenKind.CODE:
            yield _Region(token, is_code=False)


def _is_executed(sql: str, string: SqlToken, dialect: SqlDialect) -> bool:
    """Return whether the words before a string show that the database runs it, as in `execute '...'`."""
    start = max(0, string.start - _LOOK_BACK)
    if dialect.has_dollar_quotes and BEFORE_CODE.search(sql, start, string.start):
        return True
    return bool(_BEFORE_EXECUTED_STRING.search(sql, start, string.start))
