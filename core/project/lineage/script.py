"""The lineage of a whole script."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.errors import UsageError
from dawnline.core.project.hive_commands import (
    HIVE_FAMILY,
    HiveCommand,
    expand_variables,
    find_commands,
    has_misleading_signs,
    uses_own_variables,
)
from dawnline.core.project.lineage.delimiters import with_semicolons, without_version_comments
from dawnline.core.project.lineage.dialects import ANY, grammars
from dawnline.core.project.lineage.namespace import Namespace
from dawnline.core.project.lineage.phrases import statements, tokenize
from dawnline.core.project.lineage.result import Lineage, UnreadableSqlError
from dawnline.core.project.lineage.statements import Reader
from dawnline.core.project.lineage.tables import Tables
from dawnline.core.project.lineage.variables import disguised, table_name, undisguised
from dawnline.core.project.names import likely
from dawnline.core.project.slips import INVISIBLE

_COMMENT = re.compile(r"/\*.*?\*/|--[ \t]*@([\w-]+)[^\S\n]*([=＝:：])([^\n]*)|--[^\n]*", re.DOTALL)
_OVERRIDES = ("extra_input", "extra_output", "exclude_input", "exclude_output")
_PASTED = re.compile(f"{INVISIBLE.pattern}|[“”‘’．。]")
_BEGINS_QUERY = re.compile(r"[\s(]*(?:select|with|insert|from)\b", re.IGNORECASE)
# Job names such as `daily insert into orders` are common, so on the same line only a whole statement counts.
_STATEMENT_IN_VALUE = re.compile(
    r"""(?P<skipped>\([^()]*\)|(?<!\w)'[^'\n]*'|(?<!\w)"[^"\n]*"|(?<!\S)--[^\n]*)"""
    r"|^[ \t]*(?:insert|select|with|create|merge|update|delete)\s"
    r"|(?<=\s)insert\s+(?:into|overwrite)\b.*?\b(?:select|values)\b"
    r"|(?<=\s)create\s+(?:\w+\s+){0,3}?(?:table|view)\s.*?(?:\(|\b(?:as|like)\b)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_HASH_COMMENT = re.compile(
    r"(?:^#[ #]|#[ #]*(?:left|inner|join|from|where|and|union|select)\s)", re.IGNORECASE | re.MULTILINE
)
# The ways in which dialects quote and comment, and so end their statements.
_SPELLINGS = ("postgres", "spark", "mysql", "sqlite")


def read_lineage(text: str, dialect: str, namespace: Namespace, values: Mapping[str, str]) -> Lineage:
    """Raises UnreadableSqlError rather than guess. `values` fill in `${name}`; the others stay patterns."""
    if namespace.project:
        own_name = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), namespace.project)
        values = {name: value for name, value in own_name.items() if name.lower() == value} | dict(values)
    if dialect in ("mysql", ANY) and (runnable := without_version_comments(text)) != text:
        # If the SQL in them cannot be read, they are most likely options of some version of the server.
        with suppress(UnreadableSqlError):
            return _checked(_read_with("mysql", runnable, dialect, namespace, values))
    refusals = []
    for grammar in _guesses(text) if dialect == ANY else grammars(dialect)[:1]:
        try:
            return _checked(_read_with(grammar, text, dialect, namespace, values))
        except UnreadableSqlError as error:
            refusals.append(error)
    raise max(refusals, key=lambda error: (not isinstance(error, _ForeignSignError), error.line))


class _ForeignSignError(UnreadableSqlError):
    """The script quotes or comments in a way that the guessed grammar does not know."""


def _guesses(text: str) -> list[str]:
    """Return the grammars that a script of unknown dialect may be in. The first that reads it all counts."""
    if has_misleading_signs(text):
        return ["spark", "mysql"]
    # To MySQL, PostgreSQL's JSON operator would begin a comment.
    guesses = [each for each in _SPELLINGS if each != "mysql" or "#>" not in text]
    return list(dict.fromkeys(["spark", *guesses])) if uses_own_variables(text) else guesses


def _read_with(
    grammar: str, text: str, dialect: str, namespace: Namespace, values: Mapping[str, str]
) -> Lineage:
    if grammar in HIVE_FAMILY:
        script = _hive_script(text, dialect if dialect != ANY else grammar, values)
    else:
        script = with_semicolons(disguised(text, values, dialect), grammar)
    tokens = tokenize(script, grammar)
    if dialect == ANY:
        _refuse_foreign_signs(tokens, script)
    tables = Tables(namespace, dialect)
    reader = Reader(tables, dialect, list(dict.fromkeys([grammar, *grammars(dialect)])))
    for statement in statements(tokens, script):
        reader.read(statement)
    return tables.lineage(_overrides(script, tokens, values))


def _refuse_foreign_signs(tokens: list[Token], script: str) -> None:
    """Most of a definition is never parsed, so a wrong guess would go unnoticed without this."""
    for token in tokens:
        is_quoting = token.token_type in (TokenType.UNKNOWN, TokenType.BACKSLASH) and token.text in "`\\"
        if is_quoting or (token.token_type is TokenType.HASH and _HASH_COMMENT.match(script, token.start)):
            raise _ForeignSignError(token.line, f"syntax error near {token.text!r}")


def _hive_script(text: str, dialect: str, values: Mapping[str, str]) -> str:
    """Return the SQL with its variables filled in, and without the commands that are not SQL."""
    try:
        script = disguised(expand_variables(text, values), values, dialect)
    except UnreadableSqlError:
        raise
    except UsageError as error:
        raise UnreadableSqlError(1, str(error)) from None
    parts, position = [], 0
    for command in find_commands(script):
        _refuse_missing_semicolon(script, command)
        parts += [script[position : command.start], "\n" * script.count("\n", command.start, command.end)]
        position = command.end
    return "".join([*parts, script[position:]])


def _refuse_missing_semicolon(script: str, command: HiveCommand) -> None:
    if _BEGINS_QUERY.match(command.value):  # a variable that holds a query
        return
    for found in _STATEMENT_IN_VALUE.finditer(script, command.start + 1, command.end):
        if not found["skipped"]:
            words = undisguised(" ".join(script[found.start() : command.end].split()[:3]))
            line = script.count("\n", 0, found.start()) + 1
            raise UnreadableSqlError(line, f"a semicolon is missing before {words!r}")


def _checked(lineage: Lineage) -> Lineage:
    """The grammars take these signs for letters, and the table would then be nobody's."""
    for name, line in (*lineage.inputs.items(), *lineage.outputs.items()):
        if sign := _PASTED.search(name):
            cause = f"{name!r} cannot name a table, as it holds U+{ord(sign[0]):04X}; use plain signs"
            raise UnreadableSqlError(line, cause)
    return lineage


def _overrides(script: str, tokens: list[Token], values: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    """`--@extra_input=a, b` and its kin. Only comments lie between tokens, so strings cannot mislead."""
    if "@" not in script:
        return
    starts = [0, *(token.end + 1 for token in tokens)]
    ends = [*(token.start for token in tokens), len(script)]
    for start, end in zip(starts, ends, strict=True):
        for comment in _COMMENT.finditer(script, start, end):
            if comment[1] and (key := likely(comment[1], _OVERRIDES, cutoff=0.85)):
                line = script.count("\n", 0, comment.start()) + 1
                if key != comment[1].lower() or comment[2] not in "=＝":
                    cause = f"--@{comment[1]}{comment[2]} would be a plain comment; did you mean --@{key}=?"
                    raise UnreadableSqlError(line, cause)
                listed = disguised(undisguised(re.split(r";|；|--", comment[3])[0]), values)
                for name in re.findall(r"[^\s,，]+", re.sub("[`\"']", "", listed)):
                    yield key, table_name(name), line
