"""Turns the error texts of Hive and Spark into Dawnline's errors, without their Java traces."""

import re

from dawnline.core.interfaces.session import DatabaseError, MissingTableError

_WRAPPERS = re.compile(
    r"(?:(?:[a-z]\w*\.)+\w*(?:Exception|Error): |\s+|Error running query: |Error operating \w+: "
    r"|\[[A-Z_.0-9]+\] (?=(?:[a-z]\w*\.)+\w*(?:Exception|Error): ))*"
)
# After the message, Spark gives the query's plan, the statement or a Java trace.
_DETAILS = re.compile(r";\n|\n\s*== SQL|\n\tat |\n\nDriver stacktrace")
_LINE = re.compile(r"\b[Ll]ine (\d+)(?:,? pos|:|, position )")
_MISSING_TABLE = re.compile(r"\[TABLE_OR_VIEW_NOT_FOUND\]|Table (?:or view )?not found|\[Error 10001\]")
_UNKNOWN_HANDLE = re.compile(r"Invalid (?:Session|Operation)Handle|Session does not exist", re.IGNORECASE)


class UnknownHandleError(DatabaseError):
    """The server has no such session or operation."""


def server_error(text: str) -> DatabaseError:
    if _UNKNOWN_HANDLE.match(text):
        return UnknownHandleError("the server does not know the session or the operation")
    wrappers = _WRAPPERS.match(text)
    assert wrappers
    message = _DETAILS.split(text[wrappers.end() :], maxsplit=1)[0].strip()
    line = _LINE.search(text)
    error_class = MissingTableError if _MISSING_TABLE.search(message) else DatabaseError
    return error_class(message, int(line[1]) if line else None)
