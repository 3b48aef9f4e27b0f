"""Whether a DuckDB script can run beside other readers of its file."""

import re

from dawnline.core.project.expressions import BUILT_INS
from dawnline.core.project.sql_text import bare_code

_READING = re.compile(
    r"[\s(]*(?:select|with|from|values|table|summarize|describe|show)\b"
    r"|\s*copy\s*(?:\(.*\)|[\w.'\s]+)\s*\bto\s+'",
    re.IGNORECASE | re.DOTALL,
)
# Outside quotes a value is SQL, and could be any. The built-in ones are digits.
_DOUBTFUL = re.compile(
    r"\b(?:insert|update|delete|merge|truncate|into|nextval|setval|(?:force_)?checkpoint|query|dbgen|dsdgen)\b"
    rf"|\$\{{(?!(?:{'|'.join(BUILT_INS)})\}})",
    re.IGNORECASE,
)


def only_reads(script: str) -> bool:
    """True of queries and exports. In doubt it says no, which costs only a wait."""
    code = bare_code(script, "duckdb")
    statements = filter(str.strip, code.split(";"))
    return not _DOUBTFUL.search(code) and all(map(_READING.match, statements))
