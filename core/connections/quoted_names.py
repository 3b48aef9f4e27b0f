"""Make sure that text in double quotes is a name, on every database.

MySQL reads "amuont" as a string. So does SQLite, if no column has that name. A misspelt name would
then give an answer in place of an error. Both databases read text in backticks only as a name.
"""

import re

from dawnline.core.connections.statements import Syntax

QUOTING_HINT = "text in double quotes is a name, so write a string in single quotes"


def with_backtick_names(statement: str, syntax: Syntax) -> str:
    """Return the statement with each "name" written as `name`. Strings and comments stay as they are."""
    pieces = rf'"(?P<name>(?:[^"]|"")*)"|{syntax.quoted}|(?:{syntax.line_comment})[^\n]*|/\*.*?\*/'
    return re.sub(pieces, _requoted, statement, flags=re.DOTALL)


def _requoted(piece: re.Match[str]) -> str:
    if piece["name"] is None:
        return piece[0]
    name = piece["name"].replace('""', '"').replace("`", "``")
    return f"`{name}`"
