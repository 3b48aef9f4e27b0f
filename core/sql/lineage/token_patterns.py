"""Groups tokens into statements, and matches regular expressions against their words.

Lineage uses this for the statements that sqlglot does not parse, such as CREATE, ALTER and COPY.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from dawnline.core.sql.lineage.result import UnreadableSqlError
from dawnline.core.sql.lineage.variables import table_name, unmask_variables

# This matches a name such as `S . ORDERS`, `#TEMP` or `@ X`.
# The first lookahead keeps it from matching the IF of `IF EXISTS`. The last keeps it from matching only the
# schema of a name whose other part it cannot match.
NAME = r"""(?!IF (?:NOT )?EXISTS )(?:[#@] )*[\w"'$#]+(?: (?:[.-] )+[\w"'$]+)*(?! \. (?!\*))"""
# This matches the start of a query, such as `( ( SELECT`.
QUERY = r"(?:\( )*(?:SELECT|WITH|FROM|VALUES|TABLE|PIVOT|UNPIVOT|SUMMARIZE) "
# Example: create or replace trigger
_ROUTINE = re.compile(r"CREATE (?:(?!TABLE |VIEW )\S+ ){0,8}?(?:TRIGGER|PROCEDURE|FUNCTION|EVENT|RULE) ")
_REST_OF_WORD = re.compile(r"\w+")
# `END IF` and the like do not close a BEGIN or a CASE.
_NOT_BLOCKS = ("IF", "LOOP", "WHILE", "REPEAT", "FOR")


class Phrase:
    """Holds a run of tokens. A pattern sees each token in upper case, with a space after it.

    A string is `'` and a quoted name is `"`, so that what they hold is never taken for a keyword.
    `outer_words` also hides each word inside brackets as `~`. For `copy "T" (a) to 'x.csv'`:

        all_words    COPY " ( A ) TO '
        outer_words  COPY " ( ~ ) TO '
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
    def all_words(self) -> str:
        """Return the text that patterns are matched against."""
        return "".join(f"{word} " for word in self.words)

    @cached_property
    def outer_words(self) -> str:
        """Return `all_words` with `~` for each word inside brackets."""
        words = []
        depth = 0
        for word in self.words:
            if word == ")":
                depth -= 1
            words.append("~ " if depth > 0 else f"{word} ")
            if word == "(":
                depth += 1
        return "".join(words)

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.match(pattern, self.all_words)

    def find(self, pattern: str) -> re.Match[str] | None:
        """Search for the pattern outside brackets."""
        return re.search(rf"(?<!\S)(?:{pattern})", self.outer_words)

    def part(self, found: re.Match[str], group: int | str = 0) -> "Phrase":
        """Return the tokens that a group has matched."""
        first = word_index(found, found.start(group))
        return self[first : first + len(found[group].split())]

    def after(self, found: re.Match[str]) -> "Phrase":
        return self[word_index(found, found.end()) :]

    def name(self, found: re.Match[str], group: int | str = 1) -> str:
        """Return the name that a group has matched, in lower case and without quotes."""
        tokens = self.part(found, group).tokens
        # Most tokenizers end Hive's name `2020_sales` after the number, so take the rest from the script.
        rest = _REST_OF_WORD.match(self.script, tokens[-1].end + 1) if tokens[-1].text.isdigit() else None
        return table_name("".join(token.text for token in tokens) + (rest[0] if rest else ""))

    def items(self) -> list["Phrase"]:
        """Return the parts between the commas that are outside brackets."""
        commas = [index for index, word in enumerate(self.outer_words.split()) if word == ","]
        parts = (self[start + 1 : end] for start, end in pairwise([-1, *commas, len(self.tokens)]))
        return [part for part in parts if part.tokens]

    def names(self) -> list[str]:
        """Return the name that begins each item of a list."""
        return [item.name(found) for item in self.items() if (found := item.match(rf"({NAME}) "))]

    def unwrapped(self, pattern: str) -> "Phrase":
        """Replace the tokens of the pattern's group `whole` with the tokens of its inner group `kept`."""
        tokens = list(self.tokens)
        for found in reversed(list(re.finditer(rf"(?<!\S){pattern}", self.all_words))):
            whole = slice(word_index(found, found.start("whole")), word_index(found, found.end("whole")))
            tokens[whole] = self.part(found, "kept").tokens
        return self if len(tokens) == len(self.tokens) else Phrase(tokens, self.script)

    def closing(self, opening: int) -> int:
        """Return the index of the bracket that closes the one at `opening`."""
        depth = 0
        for index in range(opening, len(self.words)):
            if self.words[index] == "(":
                depth += 1
            elif self.words[index] == ")":
                depth -= 1
            if not depth:
                return index
        raise UnreadableSqlError(self.tokens[opening].line, "this bracket is never closed")

    def text(self) -> str:
        """Return the SQL as it was written, without comments."""
        pieces = []
        next_start = None  # where a token starts if no space comes before it
        for token in self.tokens:
            is_synthetic = token.end < 0
            if token.start != next_start:
                pieces.append(" ")
            pieces.append(token.text if is_synthetic else self.script[token.start : token.end + 1])
            next_start = None if is_synthetic else token.end + 1
        return "".join(pieces).strip()

    def error(self, cause: str) -> UnreadableSqlError:
        """Return an error on this line. `{}` in the cause stands for the first words."""
        return UnreadableSqlError(self.line, cause.format(repr(unmask_variables(self[:3].text())[:40])))


def word_index(found: re.Match[str], offset: int) -> int:
    """Return the index of the token at an offset in the matched text."""
    return found.string.count(" ", 0, offset)


def synthetic_token(kind: TokenType, line: int, text: str = "") -> Token:
    """Return a token that is not in the script."""
    return Token(kind, text or kind.name, line=line, start=-1, end=-1)


def statements(tokens: list[Token], script: str) -> Iterator[Phrase]:
    """Yield each statement. A semicolon inside the BEGIN ... END of a trigger or a routine ends nothing."""
    start = 0
    for index, token in enumerate(tokens):
        if token.token_type is TokenType.SEMICOLON:
            statement = Phrase(tokens[start:index], script)
            if not _inside_body(statement):
                start = index + 1
                if statement.tokens:
                    yield statement
    last = Phrase(tokens[start:], script)
    if last.tokens:
        if _inside_body(last):
            raise last.error("the BEGIN in {} has no END")
        yield last


def is_routine(statement: Phrase) -> bool:
    """Return whether the statement defines a trigger, a procedure, a function, an event or a rule."""
    return bool(_ROUTINE.match(statement.all_words))


def _inside_body(statement: Phrase) -> bool:
    """Return whether the statement is a routine whose body is still open at the last token."""
    if not is_routine(statement):
        return False
    if statement.match(r"CREATE (?:OR REPLACE )?RULE "):
        return statement.words.count("(") > statement.words.count(")")
    opened = re.findall(r"(?<!END) (?:BEGIN|CASE)(?= )", statement.all_words)
    closed = re.findall(rf" END(?= )(?! (?:{'|'.join(_NOT_BLOCKS)}) )", statement.all_words)
    return len(opened) > len(closed)


def _word(token: Token) -> str:
    """Return the token as patterns see it. A token of several words, such as ORDER BY, becomes ORDER_BY."""
    if token.token_type is TokenType.IDENTIFIER:
        return '"'
    if token.token_type.name.endswith("STRING"):
        return "'"
    return "_".join(token.text.upper().split()) or "?"
