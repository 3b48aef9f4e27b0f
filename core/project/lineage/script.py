"""The lineage of a whole script."""

import re
from collections.abc import Iterator, Mapping

from sqlglot.tokenizer_core import Token

from dawnline.core.project.lineage.delimiters import with_semicolons
from dawnline.core.project.lineage.dialects import ANY, grammars
from dawnline.core.project.lineage.phrases import statements, tokenize
from dawnline.core.project.lineage.statements import Reader
from dawnline.core.project.lineage.tables import Lineage, Namespace, Tables, UnreadableSqlError
from dawnline.core.project.lineage.variables import disguised, table_name, undisguised
from dawnline.core.project.names import likely
from dawnline.core.project.slips import INVISIBLE

_COMMENT = re.compile(r"/\*.*?\*/|--[ \t]*@([\w-]+)[^\S\n]*([=＝:：])([^\n]*)|--[^\n]*", re.DOTALL)
_OVERRIDES = ("extra_input", "extra_output", "exclude_input", "exclude_output")
_PASTED = re.compile(f"{INVISIBLE.pattern}|[“”‘’．。]")
# The ways in which dialects quote and comment, and so end their statements.
_SPELLINGS = ("postgres", "spark", "mysql", "sqlite")


def read_lineage(text: str, dialect: str, namespace: Namespace, values: Mapping[str, str]) -> Lineage:
    """Raises UnreadableSqlError rather than guess. `values` fill in `${name}`; the others stay patterns."""
    if namespace.project:
        own_name = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), namespace.project)
        values = {name: value for name, value in own_name.items() if name.lower() == value} | dict(values)
    script = disguised(text, values, dialect)
    refusals = []
    # To MySQL, PostgreSQL's JSON operator would begin a comment.
    guesses = [each for each in _SPELLINGS if each != "mysql" or "#>" not in script]
    for first in guesses if dialect == ANY else grammars(dialect)[:1]:
        tables = Tables(namespace, dialect)
        reader = Reader(tables, dialect, list(dict.fromkeys([first, *grammars(dialect)])))
        try:
            plain = with_semicolons(script, first)
            tokens = tokenize(plain, first)
            for statement in statements(tokens, plain):
                reader.read(statement)
        except UnreadableSqlError as error:
            refusals.append(error)
        else:
            return _checked(tables.lineage(_overrides(plain, tokens, values)))
    raise max(refusals, key=lambda error: error.line)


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
