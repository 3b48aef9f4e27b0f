"""Parsing a query, or a statement that changes rows, with whichever grammar can."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token

from dawnline.core.project.lineage.phrases import NAME, Phrase, made_token, position, tokenize
from dawnline.core.project.lineage.result import UnreadableSqlError
from dawnline.core.project.lineage.variables import is_variable, undisguised

# Without a handler, its warnings about what it could not parse would reach standard error.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())

_UNDERSTOOD = (
    *(exp.Query, exp.Values, exp.Pivot, exp.Summarize),
    *(exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge),
)
_GROUP = r"\( (?:[^()]|\([^()]*\))*\) "
_STORAGE = (
    r"(?:ROW FORMAT (?:SERDE ' |DELIMITED )|WITH SERDEPROPERTIES \( [^()]*\) |RECORD(?:READER|WRITER) ' "
    r"|(?:FIELDS|COLUMNS|LINES|COLLECTION ITEMS|MAP KEYS) (?=TERM|OPT|ENC|ESC|STA)|NULL DEFINED AS ' "
    r"|(?:OPTIONALLY )?(?:TERMINATED|ESCAPED|ENCLOSED|STARTING) BY ' |STORED AS \w+ )"
)
# Clauses that name no table, and that some grammar lacks. Each pattern's group is left out.
_IDLE_CLAUSES = [
    re.compile(rf"(?<!\S){pattern}")
    for pattern in (
        r"(?:INSERT|UPDATE) (OR (?:REPLACE|IGNORE|ABORT|FAIL|ROLLBACK) )",
        r"(?:UPDATE|FROM|INTO|JOIN|USING) (ONLY )(?=[\w\"])",
        r"DELETE FROM (TABLE )",
        r"[\w\"] (\. \* )(?=(?:, \S+ \. \* )*(?:FROM|USING) )",
        r"(SQL_CACHE )",
        r"(BY POSITION )",
        r"INTO (LOCAL |GLOBAL )TEMP",
        r"DELETE (HISTORY )FROM ",
        r"(BEFORE SYSTEM_TIME (?:TIMESTAMP |TRANSACTION )?\S+ )$",
        r"(FOR PORTION OF \S+ FROM \S+ TO \S+ )",
        r"(TABLESAMPLE \( \w+ \) )",
        r"(USING [<>]=? )",
        r"USING \( [^()]*\) (AS \w+ )",
        r"GROUP_BY (?:(?!SELECT |ORDER_BY )[^()])*?(?<= )((?:ASC|DESC) )",
        r"((?:INET|CIDR|MACADDR8?|BOX|POINT|POLYGON|CIRCLE|LSEG|LINE|TSQUERY|TSVECTOR) )' ",
        r"' ((?:' )+)(?=FROM |, |\) |AS |$)",
        r"' ((?:YEAR|DAY) TO (?:MONTH|SECOND) )",
        r"MERGE (WITH SCHEMA EVOLUTION )",
        r"(OVERRIDING (?:SYSTEM|USER) VALUE )",
        r"(WHERE CURRENT OF \S+ )",
        r"(LOCK IN SHARE MODE |WITH ROLLUP |WITH CUBE )",
        r"(INTO (?:OUTFILE|DUMPFILE) ' (?:CHARACTER.SET \S+ )?|INTO @ \S+ (?:, @ \S+ )*(?=FROM |$))",
        rf"DIRECTORY ((?:' )?USING \w+ (?:OPTIONS {_GROUP})?)",
        rf"({_STORAGE}+)",
        rf"(PARTITION {_GROUP}(?:IF NOT EXISTS )?)",
        rf"(ZORDER BY {NAME} (?:, {NAME} )*)",
        r"\) (LIFECYCLE \d+ )",
        r"((?:SEARCH (?:DEPTH|BREADTH) FIRST BY|CYCLE) \w+ (?:, \w+ )*"
        r"SET \w+ (?:TO \S+ DEFAULT \S+ )?(?:USING \w+ )?)",
        r"(RETURNING (?:(?!SELECT )[^()])*)$",
        r"(ON CONFLICT (?:(?!SELECT |INSERT )\S+ )*?DO NOTHING )",
    )
]
# These must go before any grammar sees them, as most take `update ignore t` for a table named `ignore`.
_MODIFIERS = (
    r"(?:INSERT|UPDATE|DELETE) ((?:(?:LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE) )+(?!SET |\. )"
    r"|TOP \( \S+ \) (?:PERCENT )?)"
)
_ONLY_IN_BRACKETS = rf"(?:FROM|JOIN|UPDATE|,) (?P<whole>ONLY \( (?P<kept>{NAME} )\) )"  # not a function
_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_HOLDS_TABLES = re.compile(r"(?<!\S)(?:SELECT|TABLE|JOIN|QUERY|QUERY_TABLE|IDENTIFIER) |\( FROM ")
_NOT_FUNCTIONS = re.compile(r"FROM|JOIN|USING|AS|IN|TABLE|QUERY|QUERY_TABLE|IDENTIFIER|UPDATE|LATERAL|\W+")
_COUNTED = re.compile("PRECEDING|FOLLOWING|PERCENT|OUT|(?:ROW|DAY|HOUR|MINUTE|MONTH|YEAR)S?")
_BEFORE_TABLES = ("FROM", "JOIN", "INTO", "TABLE", "UPDATE", "USING", "OVERWRITE", "AS", ".", ",")


def parse(phrase: Phrase, grammars: list[str]) -> exp.Expr:
    """`phrase` was tokenized for the first grammar, whose complaint is the one that is reported."""
    if phrase.words[0] in ("REPLACE", "UPSERT"):
        phrase = Phrase([made_token(TokenType.INSERT, phrase.line), *phrase.tokens[1:]], phrase.script)
    phrase = phrase.unwrapped(_ONLY_IN_BRACKETS)
    if found := phrase.match(_MODIFIERS):
        phrase = Phrase([phrase.tokens[0], *phrase.after(found).tokens], phrase.script)
    try:
        return _parse(phrase, grammars[0])
    except UnreadableSqlError as error:
        complaint = error
    for text in _wordings(phrase):
        for grammar in grammars:
            with suppress(UnreadableSqlError):
                tokens = tokenize(text, grammar)
                # One grammar's operator begins another's comment, which would hide the rest.
                if tokens and tokens[-1].end == len(text) - 1 and not any(each.comments for each in tokens):
                    return _parse(Phrase(tokens, text), grammar)
    raise complaint


def _parse(phrase: Phrase, grammar: str) -> exp.Expr:
    try:
        trees = Dialect.get_or_raise(grammar).parser().parse(phrase.tokens, phrase.script)
    except ParseError as error:
        where = error.errors[0] if error.errors else {}
        near = undisguised(where.get("highlight") or phrase.tokens[0].text)[:40]
        raise UnreadableSqlError(where.get("line") or phrase.line, f"syntax error near {near!r}") from None
    except RecursionError:
        raise phrase.refusal("the statement {} is nested too deeply") from None
    except Exception:  # on odd input, sqlglot's builders of functions raise whatever they run into
        raise phrase.refusal("cannot make out the statement {}") from None
    tree = trees[0] if len(trees) == 1 else None
    if not isinstance(tree, _UNDERSTOOD) or any(map(_is_hollow, tree.walk())):
        raise phrase.refusal("cannot make out the statement {}")
    return tree


def _is_hollow(node: exp.Expr) -> bool:
    """sqlglot lets some unfinished statements pass, and keeps what it does not know as a Command."""
    if isinstance(node, exp.Select):
        return not node.expressions and not node.args.get("from_")
    if isinstance(node, exp.Insert | exp.Update) and node.parent is None:
        return not any(node.args.get(key) for key in ("expression", "expressions", "default", "source"))
    if isinstance(node, exp.Table) and isinstance(node.parent, exp.Subquery) and node.alias:
        return node.name.lower() == "summarize"  # DuckDB's statement, taken for a table and its alias
    return isinstance(node, exp.Command)


def _wordings(phrase: Phrase) -> Iterator[str]:
    """Ever plainer texts with the same tables."""
    seen = set()
    steps = (
        _without_idle_clauses,
        _with_table_arguments,
        _with_numbers,
        _without_arguments,
        _with_plain_operators,
    )
    for simplify in steps:
        phrase = simplify(phrase)
        if (text := phrase.text()) not in seen:
            seen.add(text)
            yield text


def _without_idle_clauses(phrase: Phrase) -> Phrase:
    tokens = dict(enumerate(phrase.tokens))
    for clause in _IDLE_CLAUSES:
        for found in clause.finditer(phrase.shape):
            first = position(found, found.start(1))
            for at in range(first, position(found, found.end(1))):
                tokens.pop(at, None)
            if phrase.words[first - 1] == "DIRECTORY":
                tokens[first] = made_token(TokenType.STRING, phrase.line, "'path'")
    return Phrase([tokens[at] for at in sorted(tokens)], phrase.script)


def _with_table_arguments(phrase: Phrase) -> Phrase:
    """`f(TABLE t)` and `f(TABLE(t))` become `f((SELECT 1 FROM t))`."""
    tokens = list(phrase.tokens)
    pattern = rf"(?:[(,]|=>) (TABLE (\( )?({NAME}) (?(2)\) ))(?!\()"
    for found in reversed(list(re.finditer(pattern, phrase.shape))):
        query = f"(SELECT 1 FROM {phrase.part(found, 3).text()})"
        span = slice(position(found, found.start(1)), position(found, found.end(1)))
        tokens[span] = [made_token(TokenType.SELECT, phrase.line, query)]
    return Phrase(tokens, phrase.script)


def _with_numbers(phrase: Phrase) -> Phrase:
    """A variable may stand where only a number can, as in `TABLESAMPLE (${n} ROWS)`."""
    tokens = list(phrase.tokens)
    for at, token in enumerate(tokens[:-1]):
        is_count = _COUNTED.fullmatch(phrase.words[at + 1]) and phrase.words[at - 1] not in _BEFORE_TABLES
        if is_count and is_variable(token.text):
            tokens[at] = made_token(TokenType.NUMBER, token.line, "1")
    return Phrase(tokens, phrase.script)


def _with_plain_operators(phrase: Phrase) -> Phrase:
    """In PostgreSQL any run of signs can be an operator, such as `<#>` or `|&>`. Each becomes `+`."""
    runs: list[list[Token]] = []
    previous_end = None
    for token, word in zip(phrase.tokens, phrase.words, strict=True):
        is_sign = bool(_OPERATOR.fullmatch(word))
        if is_sign and previous_end == token.start - 1:
            runs[-1].append(token)
        else:
            runs.append([token])
        previous_end = token.end if is_sign else None
    tokens = []
    for first, *rest in runs:
        tokens.append(made_token(TokenType.PLUS, first.line, "+") if rest else first)
    return Phrase(tokens, phrase.script)


def _without_arguments(phrase: Phrase) -> Phrase:
    """Every system has functions with a syntax of their own. Those without a query hold no table."""
    tokens: list[Token] = []
    at, words = 0, phrase.words
    while at < len(words):
        is_call = words[at + 1 : at + 2] == ["("] and not _NOT_FUNCTIONS.fullmatch(words[at])
        if is_call and phrase.tokens[at].end + 1 == phrase.tokens[at + 1].start:
            end = phrase.closing(at + 1)
            is_value = words[at - 1] not in ("INTO", "TABLE", "OVERWRITE", "WITH", ".", ")", "AS")
            is_value &= words[at] not in ("VALUES", "ON", "AND", "OR", "WHERE", "SELECT")
            is_value &= words[end + 1 : end + 3] != ["AS", "("]
            if at and is_value and not _HOLDS_TABLES.search(phrase[at + 1 : end].shape):
                tokens.append(made_token(TokenType.VAR, phrase.line, "f(x)"))
                at = end + 1
                continue
        tokens.append(phrase.tokens[at])
        at += 1
    return Phrase(tokens, phrase.script)
