"""Finds each `${name}` in SQL, and fills in its value. A value in quotes is escaped for those quotes."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dawnline.core.common.env_references import PARAMETER_PATTERN
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import unknown_name_message
from dawnline.core.interfaces.sql_dialect import Escape, Quote, SqlDialect
from dawnline.core.sql.hive_commands import mask_command_values
from dawnline.core.sql.lexer import SqlToken, TokenKind, scan

# After these words, a dollar-quoted string is code, with strings and comments of its own.
# Example: the `do` in `do $$ ... $$`
_BEFORE_CODE = re.compile(
    r"\b(?:as|do|do\s+language\s+\S+|execute|execute\s+format\s*\()(?:\s|--[^\n]*\n|/\*[^*]*\*/)*\Z",
    re.IGNORECASE,
)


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
    return [(mark[1], _line_of(mark)) for mark, _ in _find_uses(text, dialect) if mark[1] is not None]


def fill_sql(text: str, values: Mapping[str, str], dialect: SqlDialect) -> str:
    """Replace each `${name}` in one pass, so that a `${name}` inside a value stays text."""
    parts = []
    position = 0
    for use in _find_uses(text, dialect):
        name = use.mark[1]
        if name is not None and name not in values:
            raise UsageError(unknown_name_message("parameter", name, values))
        parts.append(text[position : use.mark.start()])
        parts.append("${" if name is None else _escape(values[name], use))
        position = use.mark.end()
    return "".join([*parts, text[position:]])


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
    for token in scan(text, dialect, start, end):
        if token.kind in (TokenKind.PARAMETER, TokenKind.QUOTED):
            yield from _uses_in_text(text, token, token.start, token.end)
        elif token.kind is TokenKind.DOLLAR_QUOTED:
            tag = _dollar_tag(text, token)
            body_start = token.start + len(tag)
            body_end = token.end - len(tag) if text.endswith(tag, body_start, token.end) else token.end
            if _BEFORE_CODE.search(text, code_start, token.start):
                for mark, inner in _uses_between(text, dialect, body_start, body_end):
                    yield _ParameterUse(mark, (token, *inner))
            else:
                yield from _uses_in_text(text, token, body_start, body_end)
            code_start = token.end


def _uses_in_text(text: str, token: SqlToken, start: int, end: int) -> Iterator[_ParameterUse]:
    return (_ParameterUse(mark, (token,)) for mark in PARAMETER_PATTERN.finditer(text, start, end))


def _dollar_tag(text: str, token: SqlToken) -> str:
    return text[token.start : text.index("$", token.start + 1) + 1]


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
            tag = _dollar_tag(text, token)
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
        value = value.replace("\\", "\\\\")
    if quote.escape is Escape.BACKSLASH:
        return value.replace(closing, f"\\{closing}").replace("\n", "\\n").replace("\r", "\\r")
    return value.replace(closing, closing * 2)


def _would_close(closing: str, before: str, value: str, mark: re.Match[str]) -> bool:
    """Return whether the value would end the string around it, which `closing` ends.

    With the closing `$$`, the value `a$$b` would. So would `a$`, if a `$` or another parameter follows it.
    """
    after = mark.string[mark.end() :]
    partial_closings = tuple(closing[:length] for length in range(1, len(closing)))
    if after.startswith("${") and value.endswith(partial_closings):
        return True
    # At most this many characters of `closing` can come from the text before or after the value.
    margin = len(closing) - 1
    return closing in before[max(0, len(before) - margin) :] + value + after[:margin]
