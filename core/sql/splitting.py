"""Splits a SQL script into statements, before its `${name}` parameters are filled in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.hive_commands import mask_command_values
from dawnline.core.sql.lexer import SqlToken, TokenKind, scan_code

# Example: DELIMITER //
DELIMITER_LINE = re.compile(r"""delimiter[ \t]+(['"`]?)(?P<delimiter>\S+)\1[^\n]*""", re.IGNORECASE)
_SPACES = re.compile(r"\s{2,}|[^\S ]")


@dataclass(frozen=True, slots=True)
class Statement:
    """Holds one statement of a script, and the line on which it begins."""

    line: int
    text: str  # from its first word to its last, without the semicolon
    code: str  # the same on one line, without comments


def split(script: str, dialect: SqlDialect) -> list[Statement]:
    """Return the statements of the script. Empty statements are left out."""
    statements = []
    line = 1
    counted_to = 0
    masked = mask_command_values(script, dialect)
    # `_on_one_line` would take the quote in Hive's `set name=ann's` for the start of a string in a run.
    for tokens, _ in split_tokens(masked, dialect, in_runs=masked == script):
        start = tokens[0].start
        end = tokens[-1].end
        line += script.count("\n", counted_to, start)
        counted_to = start
        statements.append(Statement(line, script[start:end], _on_one_line(script, tokens)))
    return statements


def split_tokens(
    script: str, dialect: SqlDialect, *, in_runs: bool = True
) -> Iterator[tuple[list[SqlToken], str]]:
    """Yield the tokens of each statement, with the delimiter that is in force there."""
    tokens: list[SqlToken] = []
    delimiter = ";"
    remaining = scan_code(script, dialect, in_runs=in_runs)
    if dialect.is_one_statement and dialect.is_one_statement(script):
        yield list(dropwhile(lambda token: script[token.start] == ";", remaining)), delimiter
        return
    while token := next(remaining, None):
        may_be_command = dialect.has_delimiter_command and not tokens
        if may_be_command and (command := DELIMITER_LINE.match(script, token.start)):
            delimiter = command["delimiter"]
            remaining = scan_code(script, dialect, command.end(), delimiter, in_runs=in_runs)
        elif script[token.start : token.end] != delimiter:
            tokens.append(token)
        elif not tokens:
            continue
        elif delimiter == ";" and _is_inside_body(script[tokens[0].start : token.end], dialect):
            tokens.append(token)
        else:
            yield tokens, delimiter
            tokens = []
    if tokens:
        yield tokens, delimiter


def _is_inside_body(text: str, dialect: SqlDialect) -> bool:
    """Return whether the semicolon at the end of the text is inside the body of a trigger or routine."""
    return dialect.is_complete is not None and not dialect.is_complete(text)


def _on_one_line(script: str, tokens: list[SqlToken]) -> str:
    pieces = []
    previous_end = tokens[0].start
    for token in tokens:
        if token.start > previous_end:
            pieces.append(" ")
        piece = script[token.start : token.end]
        pieces.append(_with_single_spaces(piece) if token.kind is TokenKind.CODE else piece)
        previous_end = token.end
    return "".join(pieces)


def _with_single_spaces(run: str) -> str:
    """Replace each gap in a run of tokens with one space. The strings in the run stay as they are."""
    parts = run.split("'")
    parts[::2] = _SPACES.sub(" ", "'".join(parts[::2])).split("'")
    return "'".join(parts)
