"""Shortens a long `insert ... values` before it is parsed, because its rows cannot add tables.

sqlglot needs seconds and hundreds of megabytes for each megabyte of rows. So a row is left out if it has
only plain values, or if it has the *shape* of an earlier row. The shape is the text without its strings and
numbers: `(1, upper('a'))` and `(2, upper('b'))` have the same shape. A whole INSERT is left out likewise.
A broken row has a shape of its own, so the parser still sees it. Every line keeps its number.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from dawnline.core.interfaces.sql_dialect import BACKTICK_NAME, STANDARD_NAME, Escape, Quote, SqlDialect
from dawnline.core.sql.dialects import ANY
from dawnline.core.sql.grammars.base import load_grammar
from dawnline.core.sql.hive_commands import mask_command_values
from dawnline.core.sql.lexer import SqlToken, quoted_pattern, scan_code
from dawnline.core.sql.lineage.calls import FUNCTION_TAKING_SQL

_SHORTEST_SCRIPT = 10_000  # A shorter script is parsed as it is.
_BRACKET_DEPTH = 5  # A row with deeper brackets is always parsed.
_VALUES = re.compile(r"values?\b", re.IGNORECASE)
# This matches spaces and comments, but no comment that may be an override, such as `--@extra_input=a`.
_GAP = r"(?>\s*(?:(?:--[ \t][^\n@]*\n|/\*[ \w][^*@/]*\*/)\s*)*)"
_NUMBER = r"(?>0x[0-9a-f]+|[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)"
_NUMBER_IN_ROW = re.compile(rf"(?=[0-9])(?<![\w.]){_NUMBER}(?=(?:[lsydf]|bd)?\b)", re.IGNORECASE)
_PARAMETER = re.compile(r"\\?\$\$?\{[^{}\n]*\}")  # with a backslash before it, which may be a mistake
_END_OF_ROW = re.compile(r"\)[,;]\n")
# In some dialects, these begin a comment or a quoted name.
_UNCERTAIN_SYNTAX = ("#", "//", "--", "[", "\\")

# The next patterns match a shape, in which `'` stands for a string and `#` for a number.
_WHOLE_VALUE = re.compile(r"([(,])\s*(?:'|-?#|null|true|false)\s*(?=[,)])", re.IGNORECASE)
_COMPARED_VALUE = re.compile(r"(?:[=<>]|\blike|\blimit)\s*-?['#]", re.IGNORECASE)
# This finds a string or a number that may name a table. Examples: `from a, 'b'`, `max_pt('a')`
_VALUE_AS_TABLE = re.compile(
    r"\b(?:from|into|table|pivot|unpivot|summarize|describe)\b(?>(?:[^()'#]|\([^()'#]*\))*)['#(]"
    r"|\bin\s*'|'\s*\(|\$\{\w+\}\s*['#(]"
    rf"|\b(?:{FUNCTION_TAKING_SQL}|identifier)\b",
    re.IGNORECASE,
)


def without_repeated_rows(script: str, dialect: SqlDialect) -> str:
    """Return a script that has the same lineage, or the same mistake."""
    # With `query_table`, the script may define a macro that takes the name of a table as a string.
    if len(script) < _SHORTEST_SCRIPT or "query_table" in script.lower():
        return script
    parts = []
    position = 0
    for start, end in _RepeatFinder(mask_command_values(script, dialect), _patterns_of(dialect)).spans():
        parts += [script[position:start], "\n" * script.count("\n", start, end)]
        position = end
    return "".join([*parts, script[position:]])


class _RowPatterns:
    """Holds the patterns that depend on a dialect's quotes. The groups are atomic, to avoid backtracking."""

    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect = dialect
        strings = [quoted_pattern(quote) for quote in dialect.quotes if _is_string(quote, dialect)]
        if dialect.has_dollar_quotes:
            strings.append(r"\$\$[^$]*\$\$")
        string = f"(?>{'|'.join(strings)})"
        name = r"""\"[\w .-]*\"|`[\w .-]*`"""
        piece = rf"(?>[\s,.:+*=<>|!%]+|{string}|\w+|{name}|\$\{{\w+\}}|[\[\]{{}}]|-(?!-)|/(?![*/]))"
        row = rf"\((?>{piece}*)\)"
        for _ in range(_BRACKET_DEPTH - 1):
            row = rf"\((?>(?:{piece}|{row})*)\)"
        value = rf"\s*(?>-?{_NUMBER}|{string}|null|true|false)\s*"
        plain_row = rf"\((?>{value}(?:,{value})*)\)"
        before_next_row = rf"{_GAP},{_GAP}(?=\()"  # The last row of a list always stays.
        flags = re.IGNORECASE | re.DOTALL
        self.string = re.compile(rf"(?!(?<=\w)\w){string}", flags)
        self.plain_rows = re.compile(rf"(?>{plain_row}{before_next_row}){{1,1000}}", flags)
        self.row = re.compile(rf"(?P<row>{row}){before_next_row}", flags)
        self.insert = re.compile(
            rf"(?P<head>(?>(?:insert|replace|upsert)\s(?:{piece}|[()]){{1,1000}}?(?<!\w)values?\b))"
            rf"(?:\s*{plain_row}\s*|(?P<rest>(?>(?:{piece}|{row}){{1,100}})));{_GAP}",
            flags,
        )


def _is_string(quote: Quote, dialect: SqlDialect) -> bool:
    if quote.closing == '"' and dialect.may_read_names_as_strings:
        return True
    return quote.closing.endswith("'") or (quote.closing.endswith('"') and quote.escape is not Escape.DOUBLED)


@cache
def _patterns_of(dialect: SqlDialect) -> _RowPatterns:
    if dialect.quotes != ANY.quotes:
        return _RowPatterns(dialect)
    # A dialect without a connector, such as Oracle, states no quotes of its own. Its grammar knows them.
    tokenizer = load_grammar(dialect.lineage.grammar).tokenizer_class
    escape = Escape.DOUBLED
    if "\\" in tokenizer.STRING_ESCAPES:
        escape = Escape.DOUBLED_OR_BACKSLASH if "'" in tokenizer.STRING_ESCAPES else Escape.BACKSLASH
    quotes = (Quote("'", "'", escape), STANDARD_NAME, BACKTICK_NAME)
    return _RowPatterns(replace(dialect, quotes=quotes, has_dollar_quotes="$$" in tokenizer.RAW_STRINGS))


class _RepeatFinder:
    """Finds the rows and the statements of one script that can be left out."""

    def __init__(self, script: str, patterns: _RowPatterns) -> None:
        self._script = script
        self._patterns = patterns
        self._next_parameter = -1  # where the next `${` is, or else the end of the script
        self._row_shapes: set[str] = set()  # since the last VALUES
        # Any other statement, such as USE or DROP, may change what the next INSERT means. It clears this set.
        self._insert_shapes: set[tuple[str, str]] = set()

    def spans(self) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each part that can be left out."""
        script = self._script
        dialect = self._patterns.dialect
        previous = ";"
        has_values = False
        is_certain = True  # whether the parser must agree with the lexer on all that came before
        remaining = scan_code(script, dialect)
        while token := next(remaining, None):
            word = script[token.start : token.end]
            end = token.start
            if has_values and is_certain and self._lacks_quote(token):
                # The parser then reports this quote. It would take long to reach the last one.
                yield token.start + 1, len(script)
                return
            if previous == ";":
                has_values = False
                end = self._skip_inserts(token.start)
            elif word == "(" and has_values and (previous == "," or _VALUES.fullmatch(previous)):
                end = self._skip_rows(token.start)
            if end > token.start:
                yield token.start, end
                # The next token has been examined already, so it stays.
                remaining = scan_code(script, dialect, end)
                token = next(remaining, None)
                word = script[token.start : token.end] if token else ""
            if _VALUES.fullmatch(word):
                has_values = True
                self._row_shapes.clear()
            if script.startswith(_UNCERTAIN_SYNTAX, end):
                is_certain = False
            previous = word

    def _lacks_quote(self, token: SqlToken) -> bool:
        """Return whether a string runs into the next row because a quote is missing."""
        script = self._script
        runs_on = script[token.start] == "'" and _END_OF_ROW.search(script, token.start, token.end)
        return bool(runs_on) and self._ends_in_string

    @cached_property
    def _ends_in_string(self) -> bool:
        padded = f"{self._script}\n;"
        (last,) = deque(scan_code(padded, self._patterns.dialect, in_runs=True), maxlen=1)
        return last.quote is not None

    def _skip_inserts(self, position: int) -> int:
        """Return the start of the next statement that must be parsed."""
        while found := self._patterns.insert.match(self._script, position):
            rest = self._shape_of(found["rest"]) if found["rest"] else _parameters_in(found[0])
            if rest is None:
                break
            if (found["head"], rest) not in self._insert_shapes:
                self._insert_shapes.add((found["head"], rest))
                return position
            position = found.end()
        self._insert_shapes.clear()
        return position

    def _skip_rows(self, position: int) -> int:
        """Return the start of the next row that must be parsed."""
        while True:
            if self._next_parameter < position:
                mark = self._script.find("${", position)
                self._next_parameter = len(self._script) if mark < 0 else mark
            if found := self._patterns.plain_rows.match(self._script, position, self._next_parameter):
                position = found.end()
                continue
            found = self._patterns.row.match(self._script, position)
            shape = self._shape_of(found["row"]) if found else None
            if found is None or shape is None:
                return position
            if shape not in self._row_shapes:
                self._row_shapes.add(shape)
                return position
            position = found.end()

    def _shape_of(self, text: str) -> str | None:
        """Return the shape, or None if the strings and numbers may matter."""
        shape = _general_shape(_NUMBER_IN_ROW.sub("#", self._patterns.string.sub("'", text)))
        return shape and shape + _parameters_in(text)


def _parameters_in(text: str) -> str:
    """Return each `${name}`. It is part of a shape even in a string, as its value may not fit there."""
    return "".join(_PARAMETER.findall(text))


@lru_cache(maxsize=1024)
def _general_shape(shape: str) -> str | None:
    """Write all kinds of plain value alike, so that a NULL in place of a number gives no new shape."""
    if _VALUE_AS_TABLE.search(_COMPARED_VALUE.sub("=", shape)):
        return None
    return _WHOLE_VALUE.sub(r"\1?", shape)
