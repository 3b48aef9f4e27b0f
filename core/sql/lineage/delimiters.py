"""Turns what only a database's own client understands, such as DELIMITER and GO, into plain SQL."""

import re

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import TokenKind, scan
from dawnline.core.sql.lineage.token_patterns import Phrase, is_routine
from dawnline.core.sql.lineage.tokenizing import tokenize
from dawnline.core.sql.splitting import DELIMITER_LINE, split_tokens

# Examples: a line with `GO` or `GO 5`, which ends a batch in T-SQL
_GO = re.compile(r"^[ \t]*go(?:[ \t]+\d+)?[ \t\r]*(?=$|--|;)", re.IGNORECASE | re.MULTILINE)
_VERSION_COMMENT = re.compile(r"/\*M?!\d{5,6}(?P<sql>\s.*?)\*/", re.DOTALL)


def with_semicolons(script: str, dialect: SqlDialect) -> str:
    """Return the script with a semicolon at the end of each statement. Every line keeps its number."""
    if dialect.lineage.has_batches:
        return _GO.sub(";", script)
    if dialect.has_delimiter_command and DELIMITER_LINE.search(script):
        return _without_delimiters(script, dialect)
    return script


def unwrap_version_comments(script: str, dialect: SqlDialect) -> str:
    """Replace `/*!50001 sql */` with the SQL inside, which MySQL runs. mysqldump writes views this way."""
    if not dialect.has_executable_comments or not _VERSION_COMMENT.search(script):
        return script
    parts = []
    position = 0
    for token in scan(script, dialect, in_runs=True):
        if token.start >= position and (comment := _VERSION_COMMENT.match(script, token.start)):
            parts += [script[position : token.start], f" {comment['sql']} "]
            position = comment.end()
    return "".join([*parts, script[position:]])


def _without_delimiters(script: str, dialect: SqlDialect) -> str:
    """Replace each custom delimiter with a semicolon, and remove the DELIMITER lines.

    Routines are removed too. Only the custom delimiter shows where a routine ends, and defining a routine
    uses no table.
    """
    parts = []
    position = 0
    for tokens, delimiter in split_tokens(script, dialect):
        start = tokens[0].start
        end = tokens[-1].end
        text = script[start:end]
        if delimiter != ";":
            padded = "\n" * script.count("\n", 0, start) + text  # so that an error has the right line
            if is_routine(Phrase(tokenize(padded, dialect), padded)):
                text = "\n" * text.count("\n")
        parts += [_only_comments(script[position:start], dialect), text, ";"]
        position = end
    return "".join([*parts, _only_comments(script[position:], dialect)])


def _only_comments(gap: str, dialect: SqlDialect) -> str:
    """Return the text between two statements without its delimiters and DELIMITER lines."""
    parts = []
    position = 0
    for token in scan(gap, dialect):
        if token.kind is TokenKind.COMMENT:
            parts += ["\n" * gap.count("\n", position, token.start), gap[token.start : token.end]]
            position = token.end
    return "".join([*parts, "\n" * gap.count("\n", position)])
