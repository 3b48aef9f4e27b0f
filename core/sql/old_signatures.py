"""Keeps the signatures from before `SqlDialect` until their callers have moved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql import lexer
from dawnline.core.sql.dialects import ANY, DIALECTS, find_dialect

OVERRIDE_DASHES = r"--(?=@(?i:(?:extra|exclude)_(?:input|output))[\x20\t]*[=＝])"
MYSQL_COMMENT = rf"\#|--(?!\S)|{OVERRIDE_DASHES}"
MYSQL_QUOTED = r"""'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|`[^`]*`?|/\*M?!"""
MAXCOMPUTE_QUOTED = "maxcompute"
POSTGRES_QUOTED = "postgres"


@dataclass(frozen=True, slots=True)
class Syntax:
    quoted: str
    line_comment: str = "--"
    nested_comments: bool = False
    delimiter_command: bool = False
    is_complete: Callable[[str], bool] = bool
    hive_commands: bool = False


def as_dialect(old: SqlDialect | Syntax | str) -> SqlDialect:
    if isinstance(old, SqlDialect):
        return old
    if isinstance(old, str):
        return find_dialect(old) if old in DIALECTS else ANY
    if old.nested_comments:
        return find_dialect("duckdb" if old.is_complete is bool else "postgres")
    return find_dialect("maxcompute" if old.hive_commands else "mysql" if old.delimiter_command else "sqlite")


def words(text: str, syntax: SqlDialect | Syntax) -> Iterator[tuple[str, str, str]]:
    return lexer.words(text, as_dialect(syntax))


def bare_code(text: str, dialect: SqlDialect | str) -> str:
    return lexer.bare_code(text, as_dialect(dialect))
