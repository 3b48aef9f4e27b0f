"""Reads and writes polls. A poll is the progress of one check: its last probe, and when the next is due."""

from collections.abc import Collection, Iterable
from operator import attrgetter

from sqlalchemy import Connection, bindparam, delete, insert, select

from dawnline.core.interfaces.task_kind import polled_kinds
from dawnline.core.model.polls import Poll, ProbeStatus
from dawnline.core.model.states import OPEN
from dawnline.core.store.database import batches
from dawnline.core.store.prepared import PreparedStatement
from dawnline.core.store.tables import INSTANCE, NODE, POLL

_NAMES = Poll.__slots__
_INSERT = PreparedStatement(insert(POLL))
_DELETE = delete(POLL).where(POLL.c.instance == bindparam("of"))


def by_instances(connection: Connection, keys: Iterable[int]) -> dict[int, Poll]:
    """Return the poll of each instance, from its last attempt that has probed."""
    query = select(*(POLL.c[name] for name in _NAMES))
    found = [
        Poll(*row)
        for batch in batches(keys)
        for row in connection.execute(query.where(POLL.c.instance.in_(batch)))
    ]
    for poll in found:
        poll.finding = ProbeStatus(poll.finding) if poll.finding else None
        poll.failed_probes = poll.failed_probes or 0  # It is NULL in rows from before format 0006.
    return {poll.instance: poll for poll in found}


def unfinished_checks(connection: Connection) -> list[int]:
    """Return the keys of the checks' instances that have begun and have not ended."""
    checks = select(NODE.c.number).where(NODE.c.kind.in_(polled_kinds()))
    query = select(INSTANCE.c.key).where(
        INSTANCE.c.state.in_(OPEN), INSTANCE.c.attempts > 0, INSTANCE.c.node_number.in_(checks)
    )
    query = query.where(INSTANCE.c["items"].is_(None))  # A loop does not poll; its items do.
    return list(connection.execute(query).scalars())


def save(connection: Connection, polls: Collection[Poll]) -> None:
    connection.execute(_DELETE, [{"of": poll.instance} for poll in polls])
    _INSERT.run(connection, [dict(zip(_NAMES, attrgetter(*_NAMES)(poll), strict=True)) for poll in polls])
