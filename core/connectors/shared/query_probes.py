"""Holds the rules for checks on a query: what may be run, how the answer is shown, and the time limit."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dawnline.core.connectors.shared.true_values import is_true, text_of
from dawnline.core.interfaces.prober import ProbeError, ProbeResult
from dawnline.core.interfaces.session import DatabaseError, Session, StatementResult
from dawnline.core.interfaces.sql_dialect import SqlDialect
from dawnline.core.sql.lexer import words
from dawnline.core.sql.splitting import Statement, split

# A statement that begins like a query can still write, as in `with ... insert` or `select ... into`.
WRITE_WORDS = ("insert", "update", "delete", "merge", "into")

_QUERY = re.compile(r"[( ]*(select|with|values|from|table|show)\b", re.IGNORECASE)
_REPEAT_INTERRUPT_SECONDS = 0.1
_MAX_SHOWN_LENGTH = 80


def single_query(statements: list[Statement], reader: str = "a check") -> str:
    """Return the text of the only statement. Raise ProbeError unless the SQL is exactly one query."""
    if len(statements) != 1 or not _QUERY.match(statements[0].code):
        raise ProbeError(f"{reader} only reads: its sql must be one query, such as a select")
    return statements[0].text


def reading_query(
    sql: str, dialect: SqlDialect, write_words: tuple[str, ...], reader: str = "a check"
) -> str:
    """Return the only query. Raise ProbeError if it may write. This is for servers that cannot forbid it."""
    query = single_query(split(sql, dialect), reader)
    for _, word, after in words(query, dialect):
        if word in write_words and after != "(":  # If `(` follows the word, it is the name of a function.
            raise ProbeError(
                f"{reader} only reads, but its sql has {word.upper()}; if that is a name, quote it"
            )
    return query


def result_for_query(result: StatementResult) -> ProbeResult:
    """Return the probe's result. It is ready if the first value of the first row counts as true."""
    if not result.columns:
        raise ProbeError("the statement is not a query")
    if not result.rows:
        return ProbeResult(False, "the query gave no rows")
    value = result.rows[0][0]
    return ProbeResult(is_true(value), f"the query gave {_describe_value(value)}")


def _describe_value(value: object) -> str:
    """Return the value for a message. A long value is left out, because a cut secret would not be masked."""
    if value is None:
        return "NULL"
    text = text_of(value)
    if len(text) > _MAX_SHOWN_LENGTH:
        return "a long value"
    return text.strip() or "''"


@contextmanager
def time_limit(session: Session, seconds_left: float, limit: float) -> Iterator[None]:
    """Interrupt the session after `seconds_left`, and raise ProbeError. `limit` is only for its message."""
    done = threading.Event()
    timed_out = threading.Event()

    def interrupt_when_late() -> None:
        pause = seconds_left
        # Keep interrupting, because an interrupt that arrives between two statements has no effect.
        while not done.wait(pause):
            timed_out.set()
            with suppress(DatabaseError):
                session.interrupt()
            pause = _REPEAT_INTERRUPT_SECONDS

    watcher = threading.Thread(target=interrupt_when_late, daemon=True)
    watcher.start()
    try:
        yield
    except DatabaseError:
        if not timed_out.is_set():
            raise
    finally:
        done.set()
        watcher.join()
    if timed_out.is_set():
        raise ProbeError(f"timed out: the query took more than {limit:g}s, and was cancelled")
