"""Checks on a query: what may be asked, how its answer is shown, and how long it may take."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dawnline.core.connections.database import DatabaseError, Result, Session
from dawnline.core.connections.probes import ProbeError, Sight
from dawnline.core.connections.statements import Statement
from dawnline.core.connections.truth import is_true, text_of

_QUERY = re.compile(r"[( ]*(select|with|values|from|table|show)\b", re.IGNORECASE)
_REPEAT_SECONDS = 0.1
_LONGEST_SHOWN = 80


def only_query(statements: list[Statement]) -> str:
    if len(statements) != 1 or not _QUERY.match(statements[0].code):
        raise ProbeError("a check only reads: its sql must be one query, such as a select")
    return statements[0].text


def sight_of_result(result: Result) -> Sight:
    if not result.columns:
        raise ProbeError("the statement is not a query")
    if not result.rows:
        return Sight(False, "the query gave no rows")
    value = result.rows[0][0]
    return Sight(is_true(value), f"the query gave {_shown(value)}")


def _shown(value: object) -> str:
    """A value is shown whole or not at all, because part of a secret would escape the mask."""
    if value is None:
        return "NULL"
    text = text_of(value)
    if len(text) > _LONGEST_SHOWN:
        return "a long value"
    return text.strip() or "''"


@contextmanager
def time_limit(session: Session, left: float, seconds: float) -> Iterator[None]:
    """Stops what the session is running once the `left` of a probe's `seconds` have passed."""
    done, late = threading.Event(), threading.Event()

    def watch() -> None:
        pause = left
        # Again and again, as an interruption that comes between two statements is forgotten.
        while not done.wait(pause):
            late.set()
            with suppress(DatabaseError):
                session.interrupt()
            pause = _REPEAT_SECONDS

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except DatabaseError:
        if not late.is_set():
            raise
    finally:
        done.set()
        watcher.join()
    if late.is_set():
        raise ProbeError(f"timed out: the query took more than {seconds:g}s, and was cancelled")
