"""Reads and writes attempts."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from dawnline.core.model.attempt import Attempt
from dawnline.core.model.states import ACTIVE, AttemptCause, State
from dawnline.core.store.database import batches
from dawnline.core.store.instances import IS_SCHEDULED
from dawnline.core.store.prepared import PreparedStatement
from dawnline.core.store.tables import ATTEMPT, INSTANCE

# The handle is stored in the column `boot`.
_COLUMN_NAMES = ["boot" if field == "handle" else field for field in Attempt._fields]
COLUMNS = tuple(ATTEMPT.c[name] for name in _COLUMN_NAMES)
_SELECT = select(*COLUMNS)
_SELECT_WITH_INSTANCE = _SELECT.join(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
_INSERT = PreparedStatement(insert(ATTEMPT).values({name: bindparam(name) for name in _COLUMN_NAMES}))
_END = PreparedStatement(
    update(ATTEMPT)
    .where(ATTEMPT.c.instance == bindparam("instance_key"), ATTEMPT.c.number == bindparam("attempt_number"))
    .values({name: bindparam(name) for name in ("state", "finished", "exit_code", "reason", "result")})
)


def from_row(row: Sequence[Any]) -> Attempt:
    instance, number, state, cause, *rest = row
    return Attempt(instance, number, State(state), AttemptCause(cause), *rest)


def add(connection: Connection, attempts: Sequence[Attempt]) -> None:
    _INSERT.run(connection, [dict(zip(_COLUMN_NAMES, attempt, strict=True)) for attempt in attempts])


def end(connection: Connection, attempts: Sequence[Attempt]) -> None:
    rows = [
        {**each._asdict(), "instance_key": each.instance, "attempt_number": each.number} for each in attempts
    ]
    _END.run(connection, rows)


def remove(connection: Connection, attempt: Attempt) -> None:
    is_attempt = ATTEMPT.c.instance == attempt.instance, ATTEMPT.c.number == attempt.number
    connection.execute(delete(ATTEMPT).where(*is_attempt))


def fill_in_values(connection: Connection, key: int, values: str) -> None:
    """Store these parameter values on each of the instance's attempts that has no values yet."""
    without_values = ATTEMPT.c.instance == key, ATTEMPT.c["values"].is_(None)
    connection.execute(update(ATTEMPT).where(*without_values).values({"values": values}))


def set_values(connection: Connection, key: int, number: int, values: str) -> None:
    is_attempt = ATTEMPT.c.instance == key, ATTEMPT.c.number == number
    connection.execute(update(ATTEMPT).where(*is_attempt).values({"values": values}))


def of_instance(connection: Connection, key: int) -> list[Attempt]:
    return of_instances(connection, [key]).get(key, [])


def of_instances(connection: Connection, keys: Iterable[int]) -> dict[int, list[Attempt]]:
    """Return the attempts of each instance, oldest first."""
    by_instance: dict[int, list[Attempt]] = {}
    for batch in batches(keys):
        query = _SELECT.where(ATTEMPT.c.instance.in_(batch)).order_by(ATTEMPT.c.instance, ATTEMPT.c.number)
        for row in connection.execute(query):
            by_instance.setdefault(row[0], []).append(from_row(row))
    return by_instance


def count_of_request(connection: Connection, request: int) -> int:
    return connection.execute(select(func.count()).where(ATTEMPT.c.request == request)).scalar_one()


def unfinished(connection: Connection) -> list[Attempt]:
    """Return the current attempt of each instance that is running or being killed, except for loops."""
    query = _SELECT_WITH_INSTANCE.where(INSTANCE.c.state.in_(ACTIVE), ATTEMPT.c.number == INSTANCE.c.attempts)
    return [from_row(row) for row in connection.execute(query.where(INSTANCE.c["items"].is_(None)))]


def recent(connection: Connection, node_number: int, limit: int) -> list[Attempt]:
    """Return a node's last finished attempts, newest first."""
    query = _SELECT_WITH_INSTANCE.where(
        INSTANCE.c.node_number == node_number, IS_SCHEDULED, ATTEMPT.c.finished.is_not(None)
    )
    query = query.order_by(INSTANCE.c.scheduled.desc(), ATTEMPT.c.number.desc()).limit(limit)
    return [from_row(row) for row in connection.execute(query)]
