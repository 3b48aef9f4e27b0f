"""A script as statements of tokens, in which patterns of words can be matched."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token
from sqlglot.tokens import Tokenizer

from dawnline.core.project.lineage.result import UnreadableSqlError
from dawnline.core.project.lineage.variables import table_name, undisguised
from dawnline.core.project.sql_text import OVERRIDE_DASHES

# The guards keep a pattern from taking `if`, or only a schema, for a name that it cannot read.
NAME = r"""(?!IF (?:NOT )?EXISTS )(?:[#@] )*[\w"'$#]+(?: (?:[.-] )+[\w"'$]+)*(?! \. (?!\*))"""
QUERY = r"(?:\( )*(?:SELECT|WITH|FROM|VALUES|TABLE|PIVOT|UNPIVOT|SUMMARIZE) "
_ROUTINE = re.compile(r"CREATE (?:(?!TABLE |VIEW )\S+ ){0,8}?(?:TRIGGER|PROCEDURE|FUNCTION|EVENT|RULE) ")
_TIGHT_COMMENT = re.compile(rf"(?<![^\s;])--(?=[^\d\s(])|{OVERRIDE_DASHES}")
_DIGITS_THEN_LETTERS = re.compile(r"(?<![^\w`]\.)\d+[a-zA-Z]+\b")  # but not the end of `.5d`
_WORD_END = re.compile(r"\w+")
_NOT_BLOCKS = ("IF", "LOOP", "WHILE", "REPEAT", "FOR")


class Phrase:
    """A run of tokens. Patterns see each in upper case with a space after it.

    A string is `'` and a quoted name is `"`, so that what they hold is never taken for a keyword.
    """

    def __init__(self, tokens: list[Token], script: str) -> None:
        self.tokens = tokens
        self.script = script

    def __getitem__(self, span: slice) -> "Phrase":
        return Phrase(self.tokens[span], self.script)

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @cached_property
    def words(self) -> list[str]:
        return [_word(token) for token in self.tokens]

    @cached_property
    def shape(self) -> str:
        return "".join(f"{word} " for word in self.words)

    @cached_property
    def outline(self) -> str:
        """The shape, with `~` for each word inside brackets."""
        words, depth = [], 0
        for word in self.words:
            depth -= word == ")"
            words.append("~ " if depth > 0 else f"{word} ")
            depth += word == "("
        return "".join(words)

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.match(pattern, self.shape)

    def find(self, pattern: str) -> re.Match[str] | None:
        """Searches outside brackets."""
        return re.search(rf"(?<!\S)(?:{pattern})", self.outline)

    def part(self, found: re.Match[str], group: int | str = 0) -> "Phrase":
        first = position(found, found.start(group))
        return self[first : first + len(found[group].split())]

    def after(self, found: re.Match[str]) -> "Phrase":
        return self[position(found, found.end()) :]

    def name(self, found: re.Match[str], group: int | str = 1) -> str:
        tokens = self.part(found, group).tokens
        # Most grammars cut Hive's `2020_sales` after the number.
        rest = _WORD_END.match(self.script, tokens[-1].end + 1) if tokens[-1].text.isdigit() else None
        return table_name("".join(token.text for token in tokens) + (rest[0] if rest else ""))

    def items(self) -> list["Phrase"]:
        """Return the parts between the commas that are outside brackets."""
        commas = [at for at, word in enumerate(self.outline.split()) if word == ","]
        parts = (self[start + 1 : end] for start, end in pairwise([-1, *commas, len(self.tokens)]))
        return [part for part in parts if part.tokens]

    def names(self) -> list[str]:
        """Return the name that begins each item of a list."""
        return [item.name(found) for item in self.items() if (found := item.match(rf"({NAME}) "))]

    def unwrapped(self, pattern: str) -> "Phrase":
        """Return the phrase with the group `kept` in place of each match of the group `whole`."""
        tokens = list(self.tokens)
        for found in reversed(list(re.finditer(rf"(?<!\S){pattern}", self.shape))):
            whole = slice(position(found, found.start("whole")), position(found, found.end("whole")))
            tokens[whole] = self.part(found, "kept").tokens
        return self if len(tokens) == len(self.tokens) else Phrase(tokens, self.script)

    def closing(self, opening: int) -> int:
        """Where the bracket at `opening` is closed."""
        depth = 0
        for at in range(opening, len(self.words)):
            depth += (self.words[at] == "(") - (self.words[at] == ")")
            if not depth:
                return at
        raise UnreadableSqlError(self.tokens[opening].line, "this bracket is never closed")

    def text(self) -> str:
        """As written, without comments."""
        pieces, end = [], -1
        for token in self.tokens:
            written = self.script[token.start : token.end + 1] if token.end >= 0 else token.text
            pieces.append(written if token.start == end + 1 and token.end >= 0 else f" {written}")
            end = token.end if token.end >= 0 else -2
        return "".join(pieces).strip()

    def refusal(self, cause: str) -> UnreadableSqlError:
        """`{}` in the cause stands for the first words."""
        return UnreadableSqlError(self.line, cause.format(repr(undisguised(self[:3].text())[:40])))


def position(found: re.Match[str], offset: int) -> int:
    return found.string.count(" ", 0, offset)


def made_token(kind: TokenType, line: int, text: str = "") -> Token:
    """Return a token that is not in the script."""
    return Token(kind, text or kind.name, line=line, start=-1, end=-1)


def tokenize(script: str, grammar: str) -> list[Token]:
    try:
        return _tokenize(script, _tokenizer(grammar)(dialect=grammar))
    except UnreadableSqlError:
        if grammar not in ("hive", "spark"):
            raise
    # Comments nest in Spark 3, but not in Hive, MaxCompute or older versions of Spark.
    return _tokenize(script, _tokenizer(grammar, nested_comments=False)(dialect=grammar))


def _tokenize(script: str, tokenizer: Tokenizer) -> list[Token]:
    # MySQL wants a space after `--`, which `--@extra_input=` lacks. The text keeps its length.
    spaced = _TIGHT_COMMENT.sub("# ", script) if tokenizer.DASH_COMMENT_REQUIRES_BOUNDARY else script
    try:
        tokens = tokenizer.tokenize(spaced)
    except TokenError:
        done = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
        blank = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*", re.DOTALL).match(script, done)
        line = script.count("\n", 0, blank.end() if blank else done) + 1
        raise UnreadableSqlError(line, "a string, quoted name or comment is never closed") from None
    tokens = [token for token in tokens if token.token_type is not TokenType.HINT]
    return _with_whole_numbers(tokens, script) if tokenizer.NUMERIC_LITERALS else tokens


def _with_whole_numbers(tokens: list[Token], script: str) -> list[Token]:
    """Hive's `7d` is a number or a name, depending on its place. As a name it parses in both places.

    sqlglot gives three tokens with one position for it: `7`, `::` and the type.
    """
    kept: list[Token] = []
    for token in tokens:
        if not kept or token.start != kept[-1].start or kept[-1].end != token.end:
            kept.append(token)
        elif _DIGITS_THEN_LETTERS.match(script, token.start):
            kept[-1].token_type = TokenType.VAR
            kept[-1].text = script[token.start : token.end + 1]
    return kept


def statements(tokens: list[Token], script: str) -> Iterator[Phrase]:
    """A semicolon inside the BEGIN ... END of a trigger or a routine ends nothing."""
    start = 0
    for at, token in enumerate(tokens):
        if token.token_type is TokenType.SEMICOLON:
            statement = Phrase(tokens[start:at], script)
            if not _inside_body(statement):
                start = at + 1
                if statement.tokens:
                    yield statement
    if (last := Phrase(tokens[start:], script)).tokens:
        if _inside_body(last):
            raise last.refusal("the BEGIN in {} has no END")
        yield last


def is_routine(statement: Phrase) -> bool:
    return bool(_ROUTINE.match(statement.shape))


def _inside_body(statement: Phrase) -> bool:
    if not is_routine(statement):
        return False
    if statement.match(r"CREATE (?:OR REPLACE )?RULE "):
        return statement.words.count("(") > statement.words.count(")")
    opened = re.findall(r"(?<!END) (?:BEGIN|CASE)(?= )", statement.shape)
    return len(opened) > len(re.findall(rf" END(?= )(?! (?:{'|'.join(_NOT_BLOCKS)}) )", statement.shape))


def _word(token: Token) -> str:
    if token.token_type is TokenType.IDENTIFIER:
        return '"'
    if token.token_type.name.endswith("STRING"):
        return "'"
    return "_".join(token.text.upper().split()) or "?"


@cache
def _tokenizer(grammar: str, nested_comments: bool = True) -> type[Tokenizer]:
    base = Dialect.get_or_raise(grammar).tokenizer_class
    differences: dict[str, object] = {
        # sqlglot keeps all that follows REPLACE, RENAME and the like as one opaque string.
        "COMMANDS": set(),
        "NESTED_COMMENTS": base.NESTED_COMMENTS and nested_comments,
    }
    return type("Tokenizer", (base,), differences)
