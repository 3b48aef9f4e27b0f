"""Decides whether a script only reads, so that it can share a database file with other readers."""

import re

from dawnline.core.common.expressions import BUILT_INS
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import scan_code, without_comments_and_quotes

# Examples: `select ...`, `copy (select ...) to 'x.csv'`
_QUERY_OR_EXPORT = re.compile(
    r"[\s(]*(?:select|with|from|values|table|summarize|describe|show)\b"
    r"|\s*copy\s*(?:\(.*\)|[\w.'\s]+)\s*\bto\s+'",
    re.IGNORECASE | re.DOTALL,
)
# This matches a word that may write, or a `${name}`, because a parameter outside quotes can hold any SQL.
# Built-in parameters such as `${bizdate}` do not match, because they hold only digits.
_MAY_WRITE = re.compile(
    r"\b(?:insert|update|delete|merge|truncate|into|nextval|setval|(?:force_)?checkpoint|query|dbgen|dsdgen)\b"
    rf"|\$\{{(?!(?:{'|'.join(BUILT_INS)})\}})",
    re.IGNORECASE,
)
_WRITING_STATEMENT = re.compile(
    r"(?:insert|replace|update|delete|merge|truncate|create|alter|drop|begin|set)\s", re.IGNORECASE
)


def only_reads(script: str, dialect: SqlDialect) -> bool:
    """Return True for queries and exports. If in doubt, return False: that only makes the task wait."""
    first = next(scan_code(script, dialect), None)
    if first and _WRITING_STATEMENT.match(script, first.start):  # The rest need not be scanned.
        return False
    code = without_comments_and_quotes(script, dialect)
    if _MAY_WRITE.search(code):
        return False
    return all(_QUERY_OR_EXPORT.match(statement) for statement in code.split(";") if statement.strip())
