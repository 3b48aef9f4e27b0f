"""Reads the commands of Hive, Spark and MaxCompute whose text is not SQL, such as `set name=value`.

A quote or a `/*` is an ordinary character there: `set job.name=ann's load;` ends at its semicolon.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from dawnline.core.common.errors import UsageError
from dawnline.core.common.limits import MEGABYTE, SCRIPT_BYTES
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import scan_code

# Examples: `set job.name=`, `dfs -ls`, `add jar`
_COMMAND_START = re.compile(
    r"set\s+(?P<key>(?:[\w.:-]|\$\{[^{}\n]*\})+|`[^`\n]+`)\s*=\s*"
    r"|dfs\s+(?=-)"
    r"|(?:add|list|delete)\s+(?:jar|file|archive)s?\s+(?!from\b)",
    re.IGNORECASE,
)
_MAY_HAVE_COMMAND = re.compile(r"\b(?:set|dfs|add|list|delete)\s", re.IGNORECASE)
_STATEMENT_WORD = r"(?:set|use|insert|select|with|from|create|alter|drop|merge|update|delete|load|truncate)\s"
# Quotes keep a semicolon in the value only if they clearly belong together, as in `set separator=';'`.
_QUOTED = (
    r"""(?<!\w)(?P<quote>['"])"""
    rf"(?:\\.|(?!(?P=quote)|;\s*{_STATEMENT_WORD})[^\\\n])*"
    r"(?P=quote)(?!\w)"
)
# A comment counts only if it ends before the semicolon. In `set options=-Xmx1g --verbose;` there is none.
_VALUE_COMMENT = r"(?<=\s)(?:--[^;\n]*(?=\n)|/\*[^;]*?\*/)"
_VALUE_PIECE = re.compile(
    rf"{_QUOTED}"
    rf"|(?P<comment>{_VALUE_COMMENT})"
    r"""|(?P<sql_symbol>['\"`]|--|/\*|\\;(?=\S))"""  # a lone quote, --, /* or an escaped semicolon
    r"|(?P<end>;|\Z)",
    re.IGNORECASE,
)
# Examples: ${hiveconf:name}, ${name}
_VARIABLE = re.compile(
    r"(?<!\$)\$\{(?:(?P<namespace>hiveconf|hivevar|system|spark|sparkconf):)?(?P<name>[\w.-]+)\}"
)
_NAMESPACES = ("hivevar", "hiveconf")


@dataclass(frozen=True, slots=True)
class HiveCommand:
    """Gives the position and the parts of one command."""

    start: int
    end: int  # the position of its semicolon, or the end of the script
    key: str | None  # None unless it is a `set`
    value: str  # without comments
    # The spans in the value that a SQL lexer would mistake for a quote, a comment or the end of a statement.
    sql_symbols: tuple[tuple[int, int], ...]


def find_commands(script: str, dialect: SqlDialect) -> Iterator[HiveCommand]:
    """Yield the commands in the script. There are none in a dialect outside the Hive family."""
    if not dialect.has_hive_commands or not _MAY_HAVE_COMMAND.search(script):
        return
    starts_statement = True
    remaining = scan_code(script, dialect, in_runs=True)
    while token := next(remaining, None):
        if starts_statement and (opening := _COMMAND_START.match(script, token.start)):
            command = _read_command(script, opening)
            yield command
            remaining = scan_code(script, dialect, command.end, in_runs=True)
        else:
            starts_statement = script[token.start] == ";"


def _read_command(script: str, opening: re.Match[str]) -> HiveCommand:
    sql_symbols = []
    parts = []
    position = opening.end()
    for piece in _VALUE_PIECE.finditer(script, position):
        if piece["end"] is not None:
            break
        if piece["sql_symbol"]:
            sql_symbols.append(piece.span())
        elif piece["comment"]:
            parts.append(script[position : piece.start()])
            position = piece.end()
    value = "".join([*parts, script[position : piece.start()]]).strip()
    return HiveCommand(opening.start(), piece.start(), opening["key"], value, tuple(sql_symbols))


def mask_command_values(script: str, dialect: SqlDialect) -> str:
    """Replace the `sql_symbols` of each command with `_`, so that a SQL lexer finds the command's end.

    For example, `set name=ann's;` becomes `set name=ann_s;`. The text keeps its length.
    """
    parts = []
    position = 0
    for command in find_commands(script, dialect):
        for start, end in command.sql_symbols:
            parts += [script[position:start], "_" * (end - start)]
            position = end
    return "".join([*parts, script[position:]])


def has_quote_or_comment_in_command(script: str, dialect: SqlDialect) -> bool:
    """Return whether a command holds text that would open a quote or a comment in other dialects."""
    for command in find_commands(script, dialect):
        symbols = [script[start:end] for start, end in command.sql_symbols]
        has_unpaired_quote = any(symbols.count(quote) % 2 for quote in "'\"")
        if has_unpaired_quote or "--" in symbols or "/*" in symbols:
            return True
    return False


def uses_own_variables(script: str, dialect: SqlDialect) -> bool:
    """Return whether the script sets a variable and uses it. `set role = ${role}` does not."""
    used = {variable["name"] for variable in _VARIABLE.finditer(script)}
    for command in find_commands(script, dialect):
        _, _, name = (command.key or "").rpartition(":")
        if name in used and f"${{{name}}}" not in command.value:
            return True
    return False


def expand_variables(script: str, parameters: Container[str], dialect: SqlDialect) -> str:
    """Replace `${hiveconf:name}`, `${hivevar:name}` and `${name}` with the value that the script has set.

    `${name}` stays if it is one of the `parameters`. A variable that the script has not set means the
    parameter of that name, if there is one. Every line keeps its number.
    """
    if not dialect.has_hive_commands or "${" not in script:
        return script
    variables = _HiveVariables(parameters)
    parts = []
    position = 0
    for command in find_commands(script, dialect):
        if command.key:
            parts.append(variables.expand(script[position : command.end]))
            position = command.end
            variables.assign(command.key, command.value)
    return "".join([*parts, variables.expand(script[position:])])


class _HiveVariables:
    """Holds the values that a script has set so far."""

    def __init__(self, parameters: Container[str]) -> None:
        self._parameters = parameters
        self._values: dict[tuple[str, str], str] = {}  # by namespace and name
        self._added_length = 0

    def assign(self, key: str, value: str) -> None:
        namespace, _, name = self.expand(key).strip("`").rpartition(":")
        self._values[namespace or "hiveconf", name] = self.expand(value.replace("\n", " "))

    def expand(self, text: str) -> str:
        # The second pass is for a variable that names another, as in ${hiveconf:${hiveconf:name}}.
        return _VARIABLE.sub(self._value_of, _VARIABLE.sub(self._value_of, text))

    def _value_of(self, variable: re.Match[str]) -> str:
        namespace, name = variable.groups()
        if namespace is None and name in self._parameters:
            return variable[0]
        for candidate in (namespace, *_NAMESPACES):
            if (value := self._values.get((candidate, name))) is not None:
                self._added_length += len(value)
                if self._added_length > SCRIPT_BYTES:
                    limit = SCRIPT_BYTES // MEGABYTE
                    raise UsageError(f"the values of its `set` variables add more than {limit} MB to the SQL")
                return value
        if namespace in _NAMESPACES and name in self._parameters:
            return f"${{{name}}}"
        return variable[0]
