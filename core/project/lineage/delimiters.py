"""What a database's own client takes for the end of a statement, as plain semicolons."""

import re

from dawnline.core.project.lineage.phrases import Phrase, is_routine, tokenize
from dawnline.core.project.sql_text import DELIMITER_LINE, MYSQL_COMMENT, MYSQL_QUOTED

_GO = re.compile(r"^[ \t]*go(?:[ \t]+\d+)?[ \t\r]*(?=$|--|;)", re.IGNORECASE | re.MULTILINE)
_COMMENT = rf"(?:{MYSQL_COMMENT})[^\n]*|/\*(?!M?!).*?\*/"
_VERSION_COMMENT = re.compile(rf"/\*M?!\d{{5,6}}(?P<sql>\s.*?)\*/|{_COMMENT}|{MYSQL_QUOTED}", re.DOTALL)
_BLANK = re.compile(rf"(?:\s|{_COMMENT})*", re.DOTALL)


def with_semicolons(script: str, grammar: str) -> str:
    """Every line keeps its number."""
    if grammar == "tsql":
        return _GO.sub(";", script)
    return _without_delimiters(script) if grammar == "mysql" and DELIMITER_LINE.search(script) else script


def without_version_comments(script: str) -> str:
    """Uncover the SQL in `/*!50001 ... */`, which MySQL runs. mysqldump writes views in this way."""
    if "/*!" not in script and "/*M!" not in script:
        return script
    return _VERSION_COMMENT.sub(
        lambda piece: piece[0] if piece["sql"] is None else f" {piece['sql']} ", script
    )


def _without_delimiters(script: str) -> str:
    """Routines go too: only the delimiter says where one ends, and defining it runs none of it."""
    parts, delimiter, position = [], ";", 0
    while position < len(script):
        blank = _BLANK.match(script, position)
        start = blank.end() if blank else position
        parts.append(script[position:start])
        if command := DELIMITER_LINE.match(script, start):
            delimiter, position = command[2], command.end()
            continue
        pieces = re.compile(rf"(?P<end>{re.escape(delimiter)}|\Z)|{_COMMENT}|{MYSQL_QUOTED}", re.DOTALL)
        end = next(piece for piece in pieces.finditer(script, start) if piece["end"] is not None)
        text, position = script[start : end.start()], end.end()
        in_place = "\n" * script.count("\n", 0, start) + text
        if delimiter != ";" and is_routine(Phrase(tokenize(in_place, "mysql"), in_place)):
            text = "\n" * text.count("\n")
        parts.append(f"{text};")
    return "".join(parts)
