"""Splits a SQL script into statements, before its `${name}` references are filled in."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dawnline.core.project.hive_commands import with_plain_values
from dawnline.core.project.sql_text import DELIMITER_LINE, comment_end

Span = tuple[int, int]

_ESCAPE_STRING = r"[eE]'(?:\\.|''|'[ \t\r]*\n\s*'|[^'\\])*'?"
# $${ is the escape for a literal ${, and opens no string.
_DOLLAR_STRING = r"(?P<tag>\$(?:[^\W\d]\w*)?\$)(?!\{).*?(?:(?P=tag)|\Z)"
POSTGRES_QUOTED = rf"""{_ESCAPE_STRING}|{_DOLLAR_STRING}|'[^']*'?|"[^"]*"?"""


@dataclass(frozen=True, slots=True)
class Syntax:
    quoted: str  # a pattern for strings and quoted names, in which a semicolon ends nothing
    line_comment: str = "--"  # a pattern for what begins one
    nested_comments: bool = False
    delimiter_command: bool = False  # whether a line such as DELIMITER // changes what ends a statement
    is_complete: Callable[[str], bool] = bool  # says no at a semicolon inside the body of a trigger
    hive_commands: bool = False  # whether the value in `set name=value` is plain text


@dataclass(frozen=True, slots=True)
class Statement:
    line: int
    text: str  # from its first word to its last, without the semicolon
    code: str  # the same on one line, without comments


def split(script: str, syntax: Syntax) -> list[Statement]:
    statements = []
    line, counted = 1, 0
    lexed = with_plain_values(script) if syntax.hive_commands else script
    for tokens in _statements(lexed, syntax):
        first, last = tokens[0][0], tokens[-1][1]
        line += script.count("\n", counted, first)
        statements.append(Statement(line, script[first:last], _code(script, tokens)))
        counted = first
    return statements


def words(text: str, syntax: Syntax) -> Iterator[tuple[str, str, str]]:
    """Each token that may be a keyword, in lower case, between the one before it and the one after."""
    found = ["", *(text[start:end].lower() for start, end in _tokens(text, syntax)), ""]
    return (three for three in zip(found, found[1:], found[2:], strict=False) if three[0] not in (".", "@"))


def _statements(script: str, syntax: Syntax) -> Iterator[list[Span]]:
    tokens: list[Span] = []
    delimiter, rest = ";", _tokens(script, syntax)
    while span := next(rest, None):
        start, end = span
        if not tokens and syntax.delimiter_command and (command := DELIMITER_LINE.match(script, start)):
            delimiter = command[2]
            rest = _tokens(script, syntax, command.end(), delimiter)
        elif script[start:end] != delimiter or (
            tokens and delimiter == ";" and not syntax.is_complete(script[tokens[0][0] : end])
        ):
            tokens.append(span)
        elif tokens:
            yield tokens
            tokens = []
    if tokens:
        yield tokens


def _tokens(script: str, syntax: Syntax, position: int = 0, delimiter: str = ";") -> Iterator[Span]:
    """The spans of all but white space and comments."""
    end = re.escape(delimiter) + (r"(?!\{)" if delimiter.endswith("$") else "")
    # No possessive repeats: early releases of Python 3.11 mismatch them around a lookahead.
    token = re.compile(
        rf"{end}|(?P<comment>(?:{syntax.line_comment})[^\n]*)|{syntax.quoted}|(?P<block>/\*)"
        rf"|\w(?:(?!{end})[\w$])*|\S",
        re.DOTALL,
    )
    while found := token.search(script, position):
        position = found.end()
        if found["block"]:
            position = comment_end(script, position, nested=syntax.nested_comments)
            if position < 0:
                # Left for the database to judge, with all that it swallows.
                yield found.start(), len(script)
                return
        elif not found["comment"]:
            yield found.span()


def _code(script: str, tokens: list[Span]) -> str:
    pieces = []
    previous = tokens[0][0]
    for start, end in tokens:
        pieces.append(" " * (start > previous) + script[start:end])
        previous = end
    return "".join(pieces)
