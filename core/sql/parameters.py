"""Finds each `${name}` in SQL, and fills in its value. A value in quotes is escaped for those quotes."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dawnline.core.common.env_references import PARAMETER_PATTERN, for_display
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.common.outside_data import ValuePiece, split_data
from dawnline.core.interfaces.sql_dialect import Escape, Quote, SqlDialect
from dawnline.core.sql.data_values import PLACEHOLDER, DataValue, fill_data
from dawnline.core.sql.hive_commands import mask_command_values
from dawnline.core.sql.lexer import BEFORE_CODE, SqlToken, TokenKind, dollar_body, dollar_tag, scan

SqlValue = str | tuple[ValuePiece, ...]  # A value in pieces may hold outside data.


class UnescapableValueError(UsageError):
    """A value cannot be escaped in the place where its parameter stands."""

    def __init__(self, mark: re.Match[str], cause: str) -> None:
        super().__init__(cause)
        self.line = _line_of(mark)


class _ParameterUse(NamedTuple):
    mark: re.Match[str]  # Its first group is the name, or None for the escape `$${`.
    tokens: tuple[SqlToken, ...]  # the tokens that hold the mark, from the outside in


def names_in(text: str, dialect: SqlDialect) -> list[tuple[str, int]]:
    """Return each `${name}` outside comments, with its line. `${env:NAME}` is named "env:NAME"."""
    names = []
    line = 1
    counted_to = 0
    for mark, _ in _find_uses(text, dialect):
        if mark[1] is not None:
            line += text.count("\n", counted_to, mark.start())
            counted_to = mark.start()
            names.append((mark[1], line))
    return names


def fill_sql(text: str, values: Mapping[str, SqlValue], dialect: SqlDialect) -> str:
    """Replace each `${name}` in one pass, so that a `${name}` inside a value stays text."""
    parts = []
    data: list[DataValue] = []
    position = 0
    for use in _find_uses(text, dialect):
        name = use.mark[1]
        if name is not None and name not in values:
            raise UsageError(unknown_name_message("parameter", name, values))
        parts.append(text[position : use.mark.start()])
        position = use.mark.end()
        if name is None:
            parts.append("${")
            continue
        value = values[name]
        if not isinstance(value, str):
            data += [DataValue(name, piece.text) for piece in value if piece.is_data]
            value = "".join(PLACEHOLDER if piece.is_data else piece.text for piece in value)
        parts.append(_escape(value, use))
    filled = "".join([*parts, text[position:]])
    return fill_data(filled, data, dialect) if data else filled


def fill_stored_values(
    text: str, values: Mapping[str, str], resolve: Callable[[str], str], dialect: SqlDialect
) -> str:
    """Fill in values as a job has them. `resolve` reveals or hides each `${env:NAME}`."""
    names = dict(names_in(text, dialect))
    used = {name: split_data(values.get(name, f"${{{name}}}"), resolve) for name in names}
    return fill_sql(text, used, dialect)


def shown_sql(text: str, values: Mapping[str, str], dialect: SqlDialect) -> str:
    """Return the SQL for a screen or a log. If a value cannot be filled in, return it as it is written."""
    try:
        return fill_stored_values(text, values, for_display, dialect)
    except UsageError:
        return text


def string_literal(value: str, dialect: SqlDialect) -> str:
    """Return the value as a string in single quotes."""
    return fill_sql("'${value}'", {"value": value}, dialect)


def _line_of(mark: re.Match[str]) -> int:
    return mark.string.count("\n", 0, mark.start()) + 1


def _find_uses(text: str, dialect: SqlDialect) -> Iterator[_ParameterUse]:
    if "${" in text:
        # The quote in Hive's `set name=ann's` must not open a string. The positions stay the same.
        plain = mask_command_values(text, dialect)
        yield from _uses_between(plain, dialect, 0, len(plain))


def _uses_between(text: str, dialect: SqlDialect, start: int, end: int) -> Iterator[_ParameterUse]:
    code_start = start
    for token in scan(text, dialect, start, end, in_runs=True):
        if token.kind in (TokenKind.PARAMETER, TokenKind.QUOTED):
            yield from _uses_in_text(text, token, token.start, token.end)
        elif token.kind is TokenKind.DOLLAR_QUOTED:
            body_start, body_end = dollar_body(text, token)
            if BEFORE_CODE.search(text, code_start, token.start):
                for mark, inner in _uses_between(text, dialect, body_start, body_end):
                    yield _ParameterUse(mark, (token, *inner))
            else:
                yield from _uses_in_text(text, token, body_start, body_end)
            code_start = token.end


def _uses_in_text(text: str, token: SqlToken, start: int, end: int) -> Iterator[_ParameterUse]:
    return (_ParameterUse(mark, (token,)) for mark in PARAMETER_PATTERN.finditer(text, start, end))


def _escape(value: str, use: _ParameterUse) -> str:
    """Return the value as it must be written at this place in the SQL, or raise UnescapableValueError."""
    mark = use.mark
    text = mark.string
    innermost = use.tokens[-1]
    if innermost.quote:
        value = _escape_in_quotes(value, innermost.quote, text[innermost.start : mark.start()], mark)
    elif innermost.kind is TokenKind.PARAMETER and text.endswith("-", 0, mark.start()) and value[:1] == "-":
        value = f" {value}"  # A negative number after a minus sign must not begin a comment.
    for token in use.tokens:
        if token.kind is TokenKind.DOLLAR_QUOTED:
            tag = dollar_tag(text, token)
            if _would_close(tag, text[token.start + len(tag) : mark.start()], value, mark):
                cause = f"the value of {mark[1]} would end the {tag} string around it; use another $tag$"
                raise UnescapableValueError(mark, cause)
    return value


def _escape_in_quotes(value: str, quote: Quote, before: str, mark: re.Match[str]) -> str:
    """Return the value as it must be written after `before`, the quoted text that leads up to it."""
    closing = quote.closing
    if quote.escape is Escape.NONE:
        if _would_close(closing, before, value, mark):
            what = "quoted name" if closing == "]" else "raw string"
            raise UnescapableValueError(mark, f"the value of {mark[1]} would end the {what} around it")
        return value
    if quote.escape is not Escape.DOUBLED:
        backslashes = len(before) - len(before.rstrip("\\"))
        if backslashes % 2:
            raise UnescapableValueError(
                mark, f"the backslash before {mark[0]} would escape its value; write two"
            )
    if quote.escape is Escape.KEPT_BACKSLASH and not _fits_raw_string(value, closing):
        raise UnescapableValueError(mark, f"the value of {mark[1]} would end the raw string around it")
    return quote.escaped(value)


def _fits_raw_string(value: str, closing: str) -> bool:
    """Return whether a backslash protects each quote in the value, and no backslash is left at its end."""
    return bool(re.fullmatch(rf"(?:[^{closing[0]}\\]|\\.)*", value, re.DOTALL))


def _would_close(closing: str, before: str, value: str, mark: re.Match[str]) -> bool:
    """Return whether the value would end the string around it, which `closing` ends.

    With the closing `$$`, the value `a$$b` would. So would `a$`, if a `$` or another parameter follows it.
    """
    after = mark.string[mark.end() : mark.end() + len(closing) + len("${")]
    partial_closings = tuple(closing[:length] for length in range(1, len(closing)))
    if after.startswith("${") and value.endswith(partial_closings):
        return True
    # At most this many characters of `closing` can come from the text before or after the value.
    margin = len(closing) - 1
    return closing in before[max(0, len(before) - margin) :] + value + after[:margin]
