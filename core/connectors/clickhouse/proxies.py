"""Handles a proxy that drops or replaces the parameters of a request, such as the query's id.

The id and the format are then written into the statement itself. Otherwise a kill would not find the query,
and the first rows of a result would be read as its header.
"""

import re
import uuid
from typing import Any

from dawnline.core.connectors.clickhouse.client import ClickHouseClient
from dawnline.core.connectors.clickhouse.dialect import DIALECT
from dawnline.core.sql.lexer import scan_code, without_comments_and_quotes
from dawnline.core.sql.parameters import string_literal

_QUERY_WORDS = ("select", "with", "from", "(", "describe", "desc", "show", "exists", "explain")
_NOT_A_PLAIN_QUERY = re.compile(r"(?is)\binsert\s+into\b|\bformat\s+\w+\s*(\bsettings\b.*)?\Z")


def passes_parameters(client: ClickHouseClient) -> bool:
    """Return whether the server gets the id and the format that are sent with a query."""
    query_id = uuid.uuid4().hex
    rows = client.send("select queryID()", {"query_id": query_id}).read_table(keep=1)[1]
    return rows == [(query_id,)]


def settings_behind_proxy(client: ClickHouseClient, parameters: dict[str, str]) -> dict[str, Any]:
    """Return the user's settings. Those that do not reach the server are marked as read-only."""
    settings = dict(client.server_settings)
    for name, value in client.ask("select name, value from system.settings", parameters):
        if name in settings and parameters.get(name, value) != value:
            settings[name] = settings[name]._replace(readonly=1)
    return settings


def with_id_comment(statement: str, query_id: str) -> str:
    """Put the id after the first word. The end of a statement may be data, or be cut off in a listing."""
    first = next(scan_code(statement, DIALECT), None)
    end = first.end if first else 0
    return f"{statement[:end]} /* {query_id} */ {statement[end:]}"


def has_id_comment(query_id: str) -> str:
    """Return a condition for system.processes. The statement that has this condition does not match it."""
    return f"position(query, concat('/* ', {string_literal(query_id, DIALECT)}, ' */')) > 0"


def takes_format_clause(first_word: str, statement: str) -> bool:
    """Return whether the statement is a query that has no FORMAT clause of its own."""
    if first_word not in _QUERY_WORDS:
        return False
    return not _NOT_A_PLAIN_QUERY.search(without_comments_and_quotes(statement, DIALECT))
