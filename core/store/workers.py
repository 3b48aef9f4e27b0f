"""The processes that run attempts for a shared database, and their heartbeats."""

import json
import socket
from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, or_, select, text, update

from dawnline.core.identity import has_ended
from dawnline.core.project.names import fold
from dawnline.core.store import lease
from dawnline.core.store.news import Topic, announce
from dawnline.core.store.real_time import NOW
from dawnline.core.store.tables import ATTEMPT, IN_HAND, WORKER

LOST_SECONDS = 45.0  # of silence, after which a worker's attempts are given up
_SHOWN_SECONDS = 86400  # for so long, one that vanished is still listed


@dataclass(frozen=True, slots=True)
class Worker:
    name: str  # HOST:PID:RANDOM
    host: str
    pid: int
    birth: str | None
    folder: str
    pools: tuple[str, ...] | None  # None for all; empty while it cannot write its state folder
    in_engine: bool  # it runs what its own process's engine starts, and takes nothing from a broker
    stopped: bool = False
    silence: float = 0  # seconds since its last heartbeat

    @property
    def is_gone(self) -> bool:
        is_here = self.host == socket.gethostname()
        return self.stopped or (is_here and has_ended(self.pid, self.birth, is_ours=False))

    @property
    def is_live(self) -> bool:
        return self.silence <= lease.STALE_SECONDS and not self.is_gone

    def takes(self, pool: str) -> bool:
        return not self.in_engine and (self.pools is None or fold(pool) in map(fold, self.pools))


def label_of(name: str) -> str:
    """A worker's name for people: its host and pid."""
    return name.rpartition(":")[0]


def unserved(pools: Iterable[str], workers: Collection[Worker]) -> list[str]:
    live = [worker for worker in workers if worker.is_live]
    return [pool for pool in pools if not any(worker.takes(pool) for worker in live)]


def read(connection: Connection) -> dict[str, Worker]:
    columns = (column for column in WORKER.c if column.name != "heartbeat")
    query = select(*columns, (NOW - WORKER.c.heartbeat).label("silence")).order_by(WORKER.c.name)
    found = (Worker(**row._asdict() | _pools_of(row.pools)) for row in connection.execute(query))
    return {worker.name: worker for worker in found}


def _pools_of(text: str | None) -> dict[str, Any]:
    return {"pools": text and tuple(json.loads(text))}


def beat(connection: Connection, worker: Worker) -> None:
    fresh = {"pools": None if worker.pools is None else json.dumps(worker.pools), "heartbeat": NOW}
    if not connection.execute(update(WORKER).where(WORKER.c.name == worker.name).values(fresh)).rowcount:
        row = asdict(worker) | fresh
        del row["silence"]
        connection.execute(insert(WORKER).values(row))
        announce(connection, Topic.WORKER)


def leave(connection: Connection, name: str) -> None:
    connection.execute(update(WORKER).where(WORKER.c.name == name).values(stopped=True, heartbeat=NOW))
    forget(connection, ())
    announce(connection, Topic.WORKER)


def forget(connection: Connection, replaced: Collection[str]) -> None:
    """These, and those that have stopped for good or are long gone; unless they have attempts in hand."""
    left = WORKER.c.stopped & (WORKER.c.in_engine | (WORKER.c.heartbeat < NOW - LOST_SECONDS))
    over = or_(WORKER.c.name.in_(replaced), left, WORKER.c.heartbeat < NOW - _SHOWN_SECONDS)
    busy = select(ATTEMPT.c.worker).where(text(IN_HAND))
    connection.execute(delete(WORKER).where(over, WORKER.c.name.not_in(busy)))
