"""Finds the lineage of a whole SQL script: the tables that it reads and the tables that it writes.

The script is cut into statements. A `StatementReader` reports each of them to a `TableTracker`, which then
gives the result.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pkgutil import resolve_name

from dawnline.core.common.errors import UsageError
from dawnline.core.common.typo_hints import INVISIBLE
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.dialects import ANY
from dawnline.core.sql.hive_commands import HiveCommand, expand_variables, find_commands
from dawnline.core.sql.lineage.delimiters import unwrap_version_comments, with_semicolons
from dawnline.core.sql.lineage.guessing import WrongDialectError, candidate_dialects, check_guessed_dialect
from dawnline.core.sql.lineage.namespace import Namespace
from dawnline.core.sql.lineage.overrides import find_overrides
from dawnline.core.sql.lineage.repeated_rows import without_repeated_rows
from dawnline.core.sql.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.sql.lineage.statements import StatementReader
from dawnline.core.sql.lineage.tables import TableTracker
from dawnline.core.sql.lineage.token_patterns import statements
from dawnline.core.sql.lineage.tokenizing import tokenize
from dawnline.core.sql.lineage.variables import mask_variables, unmask_variables

# This matches invisible characters and non-ASCII punctuation, which often come with pasted text.
_INVALID_NAME_CHARACTER = re.compile(f"{INVISIBLE.pattern}|[“”‘’．。]")
_BEGINS_QUERY = re.compile(r"[\s(]*(?:select|with|insert|from)\b", re.IGNORECASE)
# This finds a SQL statement inside a Hive command such as `set name=value`, which means that the command
# lacks its semicolon. At the start of a line, a keyword is enough. Later in a line, more of the statement
# must match, because values such as the job name `daily insert into orders` are common.
# The group `skipped` matches parentheses, strings and comments, so that their content is ignored.
_STATEMENT_IN_VALUE = re.compile(
    r"""(?P<skipped>\([^()]*\)|(?<!\w)'[^'\n]*'|(?<!\w)"[^"\n]*"|(?<!\S)--[^\n]*)"""
    r"|^[ \t]*(?:insert|select|with|create|merge|update|delete)\s"
    r"|(?<=\s)insert\s+(?:into|overwrite)\b.*?\b(?:select|values)\b"
    r"|(?<=\s)create\s+(?:\w+\s+){0,3}?(?:table|view)\s.*?(?:\(|\b(?:as|like)\b)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)


def read_lineage(text: str, dialect: SqlDialect, namespace: Namespace, values: Mapping[str, str]) -> Lineage:
    """Return the tables that the script reads and writes, or raise UnreadableSqlError.

    Each `${name}` is replaced with its value from `values`. If it has none, it stays in the table's name,
    as in `orders_${region}`. If the dialect is `ANY`, several dialects are tried in turn.
    """
    if project := namespace.project:
        # `${shop}.orders` means `shop.orders` in the project `shop`, unless `values` says otherwise.
        spellings = [name for name in re.findall(r"\$\{(\w+)\}", text) if name.lower() == project]
        values = dict.fromkeys(spellings, project) | dict(values)
    if dialect is not ANY:
        return _read_in_dialect(dialect, text, namespace, values, is_guess=False)
    errors = []
    if "\\" not in text:  # Then the dialects agree on where a string ends, so this need not be done for each.
        text = without_repeated_rows(text, ANY)
    for candidate in candidate_dialects(text):
        try:
            return _read_in_dialect(candidate, text, namespace, values, is_guess=True)
        except UnreadableSqlError as error:
            errors.append(error)
    # Report the error of the dialect that got furthest in the script, as it is most likely the right one.
    raise max(errors, key=lambda error: (not isinstance(error, WrongDialectError), error.line))


def _read_in_dialect(
    dialect: SqlDialect, text: str, namespace: Namespace, values: Mapping[str, str], *, is_guess: bool
) -> Lineage:
    def read(sql: str) -> Lineage:
        script = _plain_script(without_repeated_rows(sql, dialect), dialect, values)
        tokens = tokenize(script, dialect)
        if is_guess:
            check_guessed_dialect(tokens, script)
        tables = TableTracker(namespace, dialect)
        reader = StatementReader(tables, dialect)
        phrases = statements(tokens, script)
        if dialect.lineage.rewriter:
            phrases = chain.from_iterable(map(resolve_name(dialect.lineage.rewriter), phrases))
        for statement in phrases:
            reader.read(statement)
        lineage = tables.lineage(find_overrides(script, tokens, values))
        _check_table_name_characters(lineage)
        return lineage

    unwrapped = unwrap_version_comments(text, dialect)
    if unwrapped != text:
        # MySQL runs the SQL in a version comment, `/*!50001 ... */`. If that SQL cannot be parsed, it most
        # likely holds server options. Then the script is read again, with these comments ignored.
        with suppress(UnreadableSqlError):
            return read(unwrapped)
    return read(text)


def _plain_script(text: str, dialect: SqlDialect, values: Mapping[str, str]) -> str:
    """Return the SQL with its variables filled in, and without the commands that are not SQL."""
    try:
        expanded = expand_variables(text, values, dialect)
    except UsageError as error:
        raise UnreadableSqlError(1, str(error)) from None
    script = with_semicolons(mask_variables(expanded, values, dialect), dialect)
    parts = []
    position = 0
    for command in find_commands(script, dialect):
        _check_command_has_semicolon(script, command)
        parts += [script[position : command.start], "\n" * script.count("\n", command.start, command.end)]
        position = command.end
    return "".join([*parts, script[position:]])


def _check_command_has_semicolon(script: str, command: HiveCommand) -> None:
    """Raise UnreadableSqlError if the command has no semicolon, and so includes the next statement."""
    if _BEGINS_QUERY.match(command.value):  # The variable holds a query.
        return
    for found in _STATEMENT_IN_VALUE.finditer(script, command.start + 1, command.end):
        if not found["skipped"]:
            words = unmask_variables(" ".join(script[found.start() : command.end].split()[:3]))
            line = script.count("\n", 0, found.start()) + 1
            raise UnreadableSqlError(line, f"a semicolon is missing before {words!r}")


def _check_table_name_characters(lineage: Lineage) -> None:
    """Raise UnreadableSqlError if a table's name has an invisible character, or punctuation such as `“`.

    sqlglot reads these characters as letters of the name, so the name would match no table.
    """
    for name, line in (*lineage.inputs.items(), *lineage.outputs.items()):
        if character := _INVALID_NAME_CHARACTER.search(name):
            cause = (
                f"{name!r} cannot name a table, as it holds U+{ord(character[0]):04X}; use ASCII punctuation"
            )
            raise UnreadableSqlError(line, cause)
