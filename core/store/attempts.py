"""Reading and writing attempts."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, insert, select, update

from dawnline.core.dispatch.states import ACTIVE, Cause, State
from dawnline.core.store.database import batches
from dawnline.core.store.prepared import Prepared
from dawnline.core.store.tables import ATTEMPT, INSTANCE


class Attempt(NamedTuple):
    instance: int
    number: int
    state: State
    cause: Cause
    request: int | None
    version: int
    started: float
    log: str | None
    boot: str | None
    finished: float | None = None
    exit_code: int | None = None
    reason: str | None = None
    worker: str | None = None
    folder: str | None = None
    values: str | None = None  # JSON; None if an earlier release stored the attempt

    @property
    def has_process(self) -> bool:
        return self.boot is not None


COLUMNS = tuple(ATTEMPT.c[name] for name in Attempt._fields)
_SELECT = select(*COLUMNS)
_OF_INSTANCE = _SELECT.join(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
_INSERT = Prepared(insert(ATTEMPT).values({name: bindparam(name) for name in Attempt._fields}))
_END = Prepared(
    update(ATTEMPT)
    .where(ATTEMPT.c.instance == bindparam("of"), ATTEMPT.c.number == bindparam("nth"))
    .values({name: bindparam(name) for name in ("state", "finished", "exit_code", "reason")})
)


def from_row(row: Sequence[Any]) -> Attempt:
    instance, number, state, cause, *rest = row
    return Attempt(instance, number, State(state), Cause(cause), *rest)


def add(connection: Connection, attempts: Sequence[Attempt]) -> None:
    _INSERT.run(connection, [attempt._asdict() for attempt in attempts])


def end(connection: Connection, attempts: Sequence[Attempt]) -> None:
    _END.run(connection, [{**a._asdict(), "of": a.instance, "nth": a.number} for a in attempts])


def fill_in_values(connection: Connection, key: int, values: str) -> None:
    """Record an instance's values on those of its attempts that have none."""
    without_values = ATTEMPT.c.instance == key, ATTEMPT.c["values"].is_(None)
    connection.execute(update(ATTEMPT).where(*without_values).values({"values": values}))


def of_instance(connection: Connection, key: int) -> list[Attempt]:
    return of_instances(connection, [key]).get(key, [])


def of_instances(connection: Connection, keys: Iterable[int]) -> dict[int, list[Attempt]]:
    """Each one's, oldest first."""
    found: dict[int, list[Attempt]] = {}
    for batch in batches(keys):
        query = _SELECT.where(ATTEMPT.c.instance.in_(batch)).order_by(ATTEMPT.c.instance, ATTEMPT.c.number)
        for row in connection.execute(query):
            found.setdefault(row[0], []).append(from_row(row))
    return found


def count_of_request(connection: Connection, request: int) -> int:
    return connection.execute(select(func.count()).where(ATTEMPT.c.request == request)).scalar_one()


def unfinished(connection: Connection) -> list[Attempt]:
    query = _OF_INSTANCE.where(INSTANCE.c.state.in_(ACTIVE), ATTEMPT.c.number == INSTANCE.c.attempts)
    return [from_row(row) for row in connection.execute(query)]


def recent(connection: Connection, node_number: int, limit: int) -> list[Attempt]:
    """A node's last finished attempts, newest first."""
    query = _OF_INSTANCE.where(INSTANCE.c.node_number == node_number, ATTEMPT.c.finished.is_not(None))
    query = query.order_by(INSTANCE.c.scheduled.desc(), ATTEMPT.c.number.desc()).limit(limit)
    return [from_row(row) for row in connection.execute(query)]
