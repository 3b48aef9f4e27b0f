"""Stores the workers of a shared database, and their heartbeats."""

import json
import socket
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, insert, or_, select, text, update

from dawnline.core.common.identity import has_ended
from dawnline.core.common.names import fold
from dawnline.core.store import lease
from dawnline.core.store.database_clock import NOW
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.tables import ATTEMPT, UNREPORTED, WORKER

LOST_SECONDS = 45.0  # A worker's attempts are lost after this long without a heartbeat.
_SHOWN_SECONDS = 86400  # A worker that has vanished is listed for this long after its last heartbeat.


@dataclass(frozen=True, slots=True)
class WorkerRecord:
    """Holds what is stored about one worker process."""

    name: str  # HOST:PID:RANDOM
    host: str
    pid: int
    process_identity: str | None  # This distinguishes the process from a later one with the same pid.
    folder: str
    # None means all pools. The tuple is empty while the worker cannot write to its state folder.
    pools: tuple[str, ...] | None
    # A worker inside an engine's process runs the attempts of that engine, and takes none from a broker.
    in_engine: bool
    stopped: bool = False
    silence: float = 0  # seconds since its last heartbeat

    @property
    def is_gone(self) -> bool:
        """Whether the worker has certainly ended. A late heartbeat alone does not prove that."""
        is_here = self.host == socket.gethostname()
        return self.stopped or (is_here and has_ended(self.pid, self.process_identity, is_ours=False))

    @property
    def is_live(self) -> bool:
        return self.silence <= lease.STALE_SECONDS and not self.is_gone

    def takes(self, pool: str) -> bool:
        """Return whether the worker accepts this pool's attempts from the broker."""
        return not self.in_engine and (self.pools is None or fold(pool) in map(fold, self.pools))


def label_of(name: str) -> str:
    """Return a worker's name for people: its host and pid."""
    return name.rpartition(":")[0]


def unserved_pools(pools: Iterable[str], workers: Collection[WorkerRecord]) -> list[str]:
    """Return the pools whose attempts no live worker accepts."""
    live = [worker for worker in workers if worker.is_live]
    return [pool for pool in pools if not any(worker.takes(pool) for worker in live)]


def read(connection: Connection) -> dict[str, WorkerRecord]:
    query = select(WORKER, (NOW - WORKER.c.heartbeat).label("silence")).order_by(WORKER.c.name)
    by_name = {}
    for row in connection.execute(query):
        fields = row._asdict()
        del fields["heartbeat"]
        fields["process_identity"] = fields.pop("birth")
        fields["pools"] = row.pools and tuple(json.loads(row.pools))
        by_name[row.name] = WorkerRecord(**fields)
    return by_name


def send_heartbeat(connection: Connection, worker: WorkerRecord) -> None:
    """Store the worker's heartbeat and pools. The first call adds its row."""
    values = {"pools": None if worker.pools is None else json.dumps(worker.pools), "heartbeat": NOW}
    updated = connection.execute(update(WORKER).where(WORKER.c.name == worker.name).values(values))
    if not updated.rowcount:
        row = asdict(worker) | values
        row["birth"] = row.pop("process_identity")
        del row["silence"]
        connection.execute(insert(WORKER).values(row))
        announce(connection, NotificationTopic.WORKER)


def mark_stopped(connection: Connection, name: str) -> None:
    """Record that the worker has stopped, and delete the rows of obsolete workers."""
    connection.execute(update(WORKER).where(WORKER.c.name == name).values(stopped=True, heartbeat=NOW))
    remove_obsolete(connection, ())
    announce(connection, NotificationTopic.WORKER)


def remove_obsolete(connection: Connection, replaced: Collection[str]) -> None:
    """Delete the workers in `replaced`, and those that stopped or vanished long ago.

    A worker is kept if it has claimed an attempt and has not reported the end of it.
    """
    has_left = WORKER.c.stopped & (WORKER.c.in_engine | (WORKER.c.heartbeat < NOW - LOST_SECONDS))
    is_obsolete = or_(WORKER.c.name.in_(replaced), has_left, WORKER.c.heartbeat < NOW - _SHOWN_SECONDS)
    busy = select(ATTEMPT.c.worker).where(text(UNREPORTED))
    connection.execute(delete(WORKER).where(is_obsolete, WORKER.c.name.not_in(busy)))
