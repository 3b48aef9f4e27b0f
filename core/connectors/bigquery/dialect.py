"""Describes GoogleSQL, the SQL of BigQuery."""

import re
from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import Escape, Quote, SqlDialect
from dawnline.core.sql.dialects import DEFAULT_RULES
from dawnline.core.sql.lexer import without_comments_and_quotes, words

_STRING_MARKS = ("'''", '"""', "'", '"')
_RAW_PREFIX = "(?:[rR][bB]?|[bB][rR])"
_GAP = r"(?:\s|(?:--|#)[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)"
_PROCEDURE = re.compile(rf"create{_GAP}+(or{_GAP}+replace{_GAP}+)?procedure\b", re.IGNORECASE)
_BLOCK = re.compile(
    rf"(begin(?!{_GAP}*(;|transaction\b))|if|loop|repeat|while|for|case)\b|(\w+|`[^`]*`){_GAP}*:",
    re.IGNORECASE,
)
_LAST_WORD_OF_BLOCK = re.compile(rf"\bend\b(?:{_GAP}|[\w`])*;\Z", re.IGNORECASE)
_SCRIPT_STATE = re.compile(r"@@|\breturn\s*(;|\Z)", re.IGNORECASE)


def _is_complete(text: str) -> bool:
    """Return False inside a block, such as BEGIN ... END or IF ... END IF."""
    if _PROCEDURE.match(text):
        if not any(word == "begin" for _, word, _ in words(text, DIALECT)):  # Its body is not SQL.
            return True
    elif not _BLOCK.match(text):
        return True
    return bool(_LAST_WORD_OF_BLOCK.search(text)) and _open_blocks(text) <= 0


def _open_blocks(text: str) -> int:
    """Count the blocks that have no END yet. IF and CASE open one only at the start of a statement."""
    depth = 0
    open_cases = 0  # the CASE expressions in this statement that have no END yet
    is_at_start = True
    body_follows: tuple[str, ...] = ()  # the words after which the next statement starts
    for before, word, after in words(text, DIALECT):
        if before == ";":
            is_at_start = True
            open_cases = 0
            body_follows = ()
        if not is_at_start:
            if word == "case":
                open_cases += 1
            elif word == "end" and open_cases:
                open_cases -= 1
            elif word == "end" and after == "repeat":  # It follows UNTIL, with no semicolon between.
                depth -= 1
            elif word in body_follows and not open_cases:
                is_at_start = True
                body_follows = ()
                if word == "begin":
                    depth += 1
        elif word in ("loop", "repeat") or (word == "begin" and after not in (";", "transaction")):
            depth += 1
        elif word != "else" and ":" not in (word, after):  # A colon follows a label.
            is_at_start = False
            if word in ("if", "case", "while", "for"):
                depth += 1
            elif word == "end":
                depth -= 1
            if word in ("if", "elseif", "case", "when", "exception"):
                body_follows = ("then",)
            elif word in ("while", "for"):
                body_follows = ("do",)
            elif word == "create" and _PROCEDURE.match(text):
                body_follows = ("begin",)
    return depth


def _is_one_statement(script: str) -> bool:
    """Return True for a script with RETURN, or a system variable such as @@row_count.

    Neither of them works from one job to the next.
    """
    if "@@" not in script and "return" not in script.lower():
        return False
    return bool(_SCRIPT_STATE.search(without_comments_and_quotes(script, DIALECT)))


DIALECT = SqlDialect(
    name="bigquery",
    quotes=(
        *(Quote(_RAW_PREFIX + mark, mark, Escape.KEPT_BACKSLASH) for mark in _STRING_MARKS),
        *(Quote(mark, mark, Escape.BACKSLASH) for mark in (*_STRING_MARKS, "`")),
    ),
    name_quote="`",
    lineage=replace(
        DEFAULT_RULES,
        grammar="dawnline.core.sql.grammars.bigquery:BigQueryGrammar",
        reads_quoted_files=False,
        has_array_paths=True,
        rewriter=f"{__package__}.lineage:plain_statements",
    ),
    line_comment="--|#",
    is_complete=_is_complete,
    is_one_statement=_is_one_statement,
)
