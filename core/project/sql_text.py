"""`${name}` in SQL: finding the names, and filling in values so that they stay text.

`dialect` is the type of the connection.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from dawnline.core.errors import UsageError
from dawnline.core.project.hive_commands import HIVE_FAMILY, with_plain_values
from dawnline.core.project.names import unknown
from dawnline.core.project.references import NAME_MARK

_COMMENT_EDGE = re.compile(r"/\*|\*/")
_NESTED_COMMENTS = ("postgres", "duckdb")
# MySQL wants a space after `--`, which `--@extra_input=` and its kin lack.
OVERRIDE_DASHES = r"--(?=@(?i:(?:extra|exclude)_(?:input|output))[\x20\t]*[=＝])"
MYSQL_COMMENT = rf"\#|--(?!\S)|{OVERRIDE_DASHES}"
# The server runs what is in /*! ... */, so that opens no comment.
MYSQL_QUOTED = r"""'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|`[^`]*`?|/\*M?!"""
MAXCOMPUTE_QUOTED = r"""[rR]'\(.*?\)'|[rR]"\(.*?\)"|'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|`[^`]*`?"""
DELIMITER_LINE = re.compile(r"""delimiter[ \t]+(['"`]?)(\S+)\1[^\n]*""", re.IGNORECASE)
_MYSQL = rf"""
    (?P<comment> (?:{MYSQL_COMMENT}) [^\n]* ) | (?P<block> /\*(?!M?!) )
    | (?P<escaping>['"]) (?: \\. | (?P=escaping){{2}} | (?!(?P=escaping)). )* (?P=escaping)?
    | (?P<quote>`) [^`]* `?
"""
# Two quotes in a row are two strings, which are joined. Nothing is escaped in R"(...)".
_MAXCOMPUTE = r"""
    (?P<comment> --[^\n]* ) | (?P<block> /\* )
    | \b[rR] (?P<raw>['"]) \( .*? \) (?P=raw)
    | (?P<escaping>['"]) (?: \\. | (?!(?P=escaping)). )* (?P=escaping)?
    | (?P<quote>`) [^`]* `?
"""
_STANDARD = r"""
    (?P<comment> --[^\n]* ) | (?P<block> /\* )
    | \b[eE] (?P<escaping>') (?: \\. | '' | '[ \t\r]*\n\s*' | [^'] )* '?
    | (?P<quote>['"`]) .*? (?:(?P=quote)|\Z)
    | (?<![\w$]) (?P<dollars>\$(?:[^\W\d]\w*)?\$) (?!\{) (?P<body>.*?) (?P=dollars)
"""
# After these words a dollar-quoted string is code, with strings and comments of its own.
_BEFORE_CODE = re.compile(
    r"\b(?:as|do|do\s+language\s+\S+|execute|execute\s+format\s*\()(?:\s|--[^\n]*\n|/\*[^*]*\*/)*\Z",
    re.IGNORECASE,
)

Pieces = tuple[re.Match[str], ...]  # the quoted pieces around a mark, from the outside in


class UnfitValueError(UsageError):
    """A value cannot be made safe where its mark stands."""

    def __init__(self, mark: re.Match[str], cause: str) -> None:
        super().__init__(cause)
        self.line = mark.string.count("\n", 0, mark.start()) + 1


def names_in(text: str, dialect: str = "") -> list[tuple[str, int]]:
    """Each `${name}` outside comments, with its line. `${env:NAME}` is named "env:NAME"."""
    return [
        (mark[1], text.count("\n", 0, mark.start()) + 1)
        for mark, _ in _all_marks(text, dialect)
        if mark[1] is not None
    ]


def fill_sql(text: str, values: Mapping[str, str], dialect: str = "") -> str:
    """Replaces each `${name}` in one pass, so that nothing in a value is expanded in turn."""
    parts = []
    done = 0
    for mark, pieces in _all_marks(text, dialect):
        name = mark[1]
        if name is not None and name not in values:
            raise UsageError(unknown("parameter", name, values))
        filling = "${" if name is None else _escaped(mark, values[name], pieces, dialect)
        parts += [text[done : mark.start()], filling]
        done = mark.end()
    return "".join([*parts, text[done:]])


def bare_code(text: str, dialect: str) -> str:
    """Without its comments, and with `'` in place of each string and quoted name."""
    parts, position = [], 0
    while position >= 0 and (piece := _piece(dialect).search(text, position)):
        parts.append(text[position : piece.start()])
        position = piece.end()
        if piece["block"]:
            position = comment_end(text, position, nested=dialect in _NESTED_COMMENTS)
        is_comment = piece["block"] or piece["comment"]
        parts.append(" " if is_comment else piece[0] if NAME_MARK.match(piece[0]) else " ' ")
    return "".join(parts) + (text[position:] if position >= 0 else "")


def comment_end(text: str, position: int, *, nested: bool) -> int:
    """Just past the end of the /* comment that is open at `position`, or -1."""
    if not nested:
        end = text.find("*/", position)
        return end + 2 if end >= 0 else -1
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return -1


@cache
def _piece(dialect: str) -> re.Pattern[str]:
    pieces = {"mysql": _MYSQL, "maxcompute": _MAXCOMPUTE}.get(dialect, _STANDARD)
    return re.compile(f"{NAME_MARK.pattern} | {pieces}", re.VERBOSE | re.DOTALL)


def _all_marks(text: str, dialect: str) -> Iterator[tuple[re.Match[str], Pieces]]:
    if dialect in HIVE_FAMILY and "${" in text:
        text = with_plain_values(text)
    return _marks(text, dialect, 0, len(text))


def _marks(text: str, dialect: str, position: int, end: int) -> Iterator[tuple[re.Match[str], Pieces]]:
    """Each mark outside comments, with the pieces that hold it (last of all itself, if it is not quoted)."""
    if text.find("${", position, end) < 0:
        return
    code_from = position
    while position >= 0 and (piece := _piece(dialect).search(text, position, end)):
        position = piece.end()
        if piece["block"]:
            position = comment_end(text, position, nested=dialect in _NESTED_COMMENTS)
        elif not piece["comment"]:
            dollars = piece.groupdict().get("dollars")
            inside = piece.span("body") if dollars else piece.span()
            if dollars and _BEFORE_CODE.search(text, code_from, piece.start()):
                yield from ((mark, (piece, *inner)) for mark, inner in _marks(text, dialect, *inside))
            else:
                yield from ((mark, (piece,)) for mark in NAME_MARK.finditer(text, *inside))
            code_from = position if dollars else code_from


def _escaped(mark: re.Match[str], value: str, pieces: Pieces, dialect: str) -> str:
    name, piece = mark[1], pieces[-1]
    before = mark.string[piece.start() : mark.start()]
    if quote := piece["escaping"]:
        if (len(before) - len(before.rstrip("\\"))) % 2:
            raise UnfitValueError(mark, f"the backslash before ${{{name}}} would escape its value; write two")
        value = value.replace("\\", "\\\\")
        if dialect == "maxcompute":
            value = value.replace(quote, f"\\{quote}").replace("\n", "\\n").replace("\r", "\\r")
        else:
            value = value.replace(quote, quote * 2)
    elif quote := piece.groupdict().get("raw"):
        if _would_end(f"){quote}", before, value, mark):
            raise UnfitValueError(mark, f"the value of {name} would end the raw string around it")
    elif quote := piece["quote"]:
        value = value.replace(quote, quote * 2)
    elif not before and mark.string.endswith("-", 0, mark.start()) and value.startswith("-"):
        value = f" {value}"  # a negative number after a minus sign must not begin a comment
    for each in pieces:
        tag = each.groupdict().get("dollars")
        if tag and _would_end(tag, mark.string[each.start("body") : mark.start()], value, mark):
            raise UnfitValueError(
                mark, f"the value of {name} would end the {tag} string around it; use another $tag$"
            )
    return value


def _would_end(tag: str, before: str, value: str, mark: re.Match[str]) -> bool:
    """Also with the help of the text next to it, or of a value that follows at once."""
    reach, after = len(tag) - 1, mark.string[mark.end() :]
    if after.startswith("${") and any(value.endswith(tag[:cut]) for cut in range(1, len(tag))):
        return True
    return tag in before[-reach:] + value + after[:reach]
