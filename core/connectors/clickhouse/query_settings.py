"""Chooses the ClickHouse settings without which a statement would end early, or give a partial result."""

from collections.abc import Mapping
from math import ceil
from typing import Any

from dawnline.core.connectors.shared.warehouses.session import SessionOptions, query_tag
from dawnline.core.interfaces.session import DatabaseError

# With these, a statement returns only when its work is done.
_FOR_TASKS = {
    "mutations_sync": "2",
    "alter_sync": "2",
    "lightweight_deletes_sync": "2",
    "async_insert": "0",  # An asynchronous insert cannot be cancelled.
    "wait_for_async_insert": "1",
    "distributed_foreground_insert": "1",
    "distributed_ddl_task_timeout": "-1",
}
# The first word of the statements that do not wait if the setting is 0.
_WAITING_STATEMENTS = {
    "mutations_sync": "alter",
    "alter_sync": "alter",
    "lightweight_deletes_sync": "delete",
    "wait_for_async_insert": "insert",
}
# With other values, a query could silently leave out rows, or give an old result.
_FOR_READERS = {
    "limit": "0",
    "offset": "0",
    "use_query_cache": "0",
    "skip_unavailable_shards": "0",
    "empty_result_for_aggregation_by_empty_set": "0",
    "join_default_strictness": "ALL",
}
_FOR_ALL = {
    "cancel_http_readonly_queries_on_client_close": "1",
    # Progress headers keep a proxy from closing a quiet connection. The driver accepts 10,000 of them.
    "send_progress_in_http_headers": "1",
    "http_headers_progress_interval_ms": "50000",
}
_FOR_TEXT = {"format_tsv_null_representation": "\\N", "output_format_tsv_crlf_end_of_line": "0"}


def choose_settings(
    server: Mapping[str, Any], own: Mapping[str, str], options: SessionOptions
) -> dict[str, str]:
    """Return the settings to send. `server` has the user's present ones, and `own` the connection's."""
    required = dict(_FOR_TEXT)
    preferred = _FOR_ALL | {"log_comment": query_tag()}
    if options.read_only:
        required |= _FOR_READERS | {name: "throw" for name in server if "_overflow_mode" in name}
        preferred["output_format_json_quote_64bit_integers"] = "0"
    else:
        preferred |= _FOR_TASKS
    if options.seconds:
        preferred["max_execution_time"] = str(ceil(options.seconds) + 1)
    chosen = {
        name: value for name, value in preferred.items() if name in server and not server[name].readonly
    }
    chosen |= own
    for name, value in required.items():
        if name in server and chosen.get(name, server[name].value) != value:
            if server[name].readonly:
                raise DatabaseError(f"the setting {name} must be {value}, but this user may not change it")
            chosen[name] = value
    if options.read_only and chosen.get("readonly", server["readonly"].value) == "0":
        chosen["readonly"] = "2"  # Unlike 1, this allows a query to have a SETTINGS clause.
    return chosen


def refuse_early_return(first_word: str, server: Mapping[str, Any]) -> None:
    """Raise DatabaseError if the user's profile would make this kind of statement return too early."""
    if server["readonly"].value != "0":  # The server will refuse it, with a better reason.
        return
    for name, word in _WAITING_STATEMENTS.items():
        if word == first_word and name in server and server[name].readonly and server[name].value == "0":
            raise DatabaseError(
                f"{word.upper()} would return before its work is done, because this user may not change"
                f" the setting {name}"
            )
