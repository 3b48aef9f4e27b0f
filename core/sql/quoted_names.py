"""Makes sure that text in double quotes is a name, on every database.

MySQL reads any text in double quotes as a string. So does SQLite, if no column has that name. A misspelt
name, such as "amuont", would then give a result in place of an error.
Both databases read text in backticks only as a name.
"""

import re

from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import scan

QUOTING_HINT = "text in double quotes is a name, so write a string in single quotes"

_DOUBLE_QUOTED = re.compile(r'"(.*)"', re.DOTALL)


def with_backtick_names(statement: str, dialect: SqlDialect) -> str:
    """Return the statement with each "name" written as `name`, if the dialect needs that."""
    if not dialect.may_read_names_as_strings:
        return statement
    parts = []
    position = 0
    for token in scan(statement, dialect):
        if quoted := _DOUBLE_QUOTED.fullmatch(statement, token.start, token.end):
            parts += [statement[position : token.start], dialect.quote_name(quoted[1].replace('""', '"'))]
            position = token.end
    return "".join([*parts, statement[position:]])
