"""The engine's side: it offers attempts to workers, and reads in the database how they end."""

import select
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.states import State
from dawnline.core.executors.remote.bell import Bell
from dawnline.core.executors.remote.broker import Publisher, queue_of
from dawnline.core.executors.remote.keeper import Keeper
from dawnline.core.store import claims, lease, workers
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.claims import TAKEN_BACK, AttemptId, Standing
from dawnline.core.store.doorbell import ring
from dawnline.core.store.lease import HEARTBEAT_SECONDS, STALE_SECONDS
from dawnline.core.store.news import Topic, announce
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.snapshot import Viewer
from dawnline.core.store.workers import Worker, label_of
from dawnline.core.tasks.job import Job

_LOOK_SECONDS = HEARTBEAT_SECONDS / 2
UNCLAIMED_SECONDS = 30.0  # after which an offer is taken back, though its pool is served


class _Offer(NamedTuple):
    ids: AttemptId
    job: Job
    made: float


class Delegate:
    """Without a broker, attempts go to the keeper in this process."""

    def __init__(self, viewer: Viewer, epoch: int, keeper: Keeper) -> None:
        assert isinstance(viewer.database, PostgresDatabase)
        self._viewer, self._database, self._epoch, self._keeper = viewer, viewer.database, epoch, keeper
        self._out: dict[int, _Offer] = {}
        self._to_stop: set[int] = set()
        self._stopped: set[int] = set()
        self._workers: dict[str, Worker] = {}
        self._looked, self._watching_since = float("-inf"), time.monotonic()
        self._resources = ExitStack()
        self._bell = self._resources.enter_context(closing(Bell[Topic]()))
        self._publisher = self._resources.enter_context(closing(Publisher(viewer.folder.root)))
        self._resources.enter_context(self._database.listening(self._hear))

    @property
    def is_sweeping(self) -> bool:
        return self._keeper.is_sweeping

    @property
    def trouble(self) -> str | None:
        return self._keeper.trouble

    def serves(self, pool: str) -> bool:
        return any(worker.takes(pool) for worker in self._workers.values() if worker.is_live)

    def start(self, attempt: Attempt, job: Job) -> None:
        ids = AttemptId(attempt.instance, attempt.number)
        self._out[ids.instance] = _Offer(ids, job, time.monotonic())
        if attempt.worker is not None:
            return
        if job.settings.broker:
            self._publisher.send(job.settings.broker, queue_of(job.settings.project, job.node.pool), ids)
        else:
            self._keeper.offer(ids)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        self.start(attempt, job)
        if stopping:
            self.stop(attempt.instance)

    def stop(self, key: int) -> None:
        if key in self._out and key not in self._stopped:
            self._to_stop.add(key)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        if self._to_stop:
            self._take_back(self._to_stop, Topic.KILL)
            self._stopped, self._to_stop, seconds = self._stopped | self._to_stop, set(), 0
            self._bell.ring(Topic.REPORT)
        poll = select.poll()
        for descriptor in (doorbell, self._bell.fd):
            poll.register(descriptor, select.POLLIN)
        poll.poll(1000 * max(0, min(seconds, self._looked + _LOOK_SECONDS - time.monotonic())))
        news, now = self._bell.take(), time.monotonic()
        thorough = Topic.WORKER in news or now >= self._looked + _LOOK_SECONDS
        if not (thorough or (news and self._out)):
            return []
        with self._database.singly() as connection:
            standings = claims.standings(connection, [offer.ids for offer in self._out.values()])
            if thorough:
                self._workers = workers.read(connection)
        if thorough:
            # While we could not hear heartbeats, workers may have been unable to send them.
            if time.monotonic() - self._looked > STALE_SECONDS:
                self._watching_since = time.monotonic()
            self._looked = time.monotonic()
            if unserved := {key for key, each in standings.items() if self._is_stranded(key, each)}:
                self._take_back(unserved, Topic.REPORT)
        ended = [(key, end) for key, each in standings.items() if (end := self._end(key, each, thorough))]
        for key, _ in ended:
            del self._out[key]
            self._stopped.discard(key)
        return ended

    def close(self) -> None:
        self._resources.close()

    def _hear(self, topic: Topic) -> None:
        if topic is Topic.REQUEST:
            ring(self._viewer.folder.doorbell)
        elif topic is not Topic.KILL:
            self._bell.ring(topic)

    def _take_back(self, keys: set[int], news: Topic) -> None:
        with self._database.write() as connection:
            lease.require(connection, self._epoch)
            claims.claim(connection, [self._out[key].ids for key in keys], None)
            announce(connection, news)

    def _is_stranded(self, key: int, standing: Standing) -> bool:
        """A deploy may have changed its pool or the executor, so that no worker looks for it."""
        _, job, made = self._out[key]
        is_unserved = bool(job.settings.broker) and not self.serves(job.node.pool)
        return standing.worker is None and (is_unserved or time.monotonic() - made > UNCLAIMED_SECONDS)

    def _end(self, key: int, standing: Standing, thorough: bool) -> Outcome | None:
        now = self._viewer.clock.now()
        if standing.outcome:
            return replace(standing.outcome, at=min(standing.outcome.at, now))
        if standing.worker == TAKEN_BACK:
            if key in self._stopped:
                return Outcome(State.KILLED, now)
            return Outcome(State.LOST, now, reason="no worker took it, so it never began", never_began=True)
        if thorough and standing.worker and (worker := self._workers.get(standing.worker)):
            # A command that sees a kill through is the engine for too short a time to watch it all.
            patience = STALE_SECONDS if key in self._stopped else workers.LOST_SECONDS
            if worker.silence > workers.LOST_SECONDS and time.monotonic() - self._watching_since > patience:
                reason = f"its worker {label_of(worker.name)} fell silent; it may still be running there"
                return Outcome(State.LOST, now, reason=reason, may_live=True)
        return None
