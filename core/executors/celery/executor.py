"""The engine's side: it offers attempts to workers, and reads in the database how they end."""

import select
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.executors.celery.broker import Publisher, queue_of
from dawnline.core.executors.celery.wakeup import Wakeup
from dawnline.core.executors.celery.worker import Worker
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import State
from dawnline.core.store import lease, worker_claims, workers
from dawnline.core.store.doorbell import ring
from dawnline.core.store.lease import HEARTBEAT_SECONDS, STALE_SECONDS
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.snapshot import Store
from dawnline.core.store.worker_claims import TAKEN_BACK, AttemptId, ClaimState
from dawnline.core.store.workers import WorkerRecord, label_of

_LOOK_SECONDS = HEARTBEAT_SECONDS / 2
UNCLAIMED_SECONDS = 30.0  # after which an offer is taken back, though its pool is served


class _Offer(NamedTuple):
    ids: AttemptId
    job: Job
    made: float


class RemoteExecutor:
    """Without a broker, attempts go to the keeper in this process."""

    def __init__(self, store: Store, epoch: int, keeper: Worker) -> None:
        assert isinstance(store.database, PostgresDatabase)
        self._store, self._database, self._epoch, self._keeper = store, store.database, epoch, keeper
        self._out: dict[int, _Offer] = {}
        self._to_stop: set[int] = set()
        self._stopped: set[int] = set()
        self._workers: dict[str, WorkerRecord] = {}
        self._looked, self._watching_since = float("-inf"), time.monotonic()
        self._resources = ExitStack()
        self._bell = self._resources.enter_context(closing(Wakeup[NotificationTopic]()))
        self._publisher = self._resources.enter_context(closing(Publisher(store.folder.root)))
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
            self._take_back(self._to_stop, NotificationTopic.KILL)
            self._stopped, self._to_stop, seconds = self._stopped | self._to_stop, set(), 0
            self._bell.ring(NotificationTopic.REPORT)
        poll = select.poll()
        for descriptor in (doorbell, self._bell.fd):
            poll.register(descriptor, select.POLLIN)
        poll.poll(1000 * max(0, min(seconds, self._looked + _LOOK_SECONDS - time.monotonic())))
        news, now = self._bell.take(), time.monotonic()
        thorough = NotificationTopic.WORKER in news or now >= self._looked + _LOOK_SECONDS
        if not (thorough or (news and self._out)):
            return []
        with self._database.singly() as connection:
            standings = worker_claims.standings(connection, [offer.ids for offer in self._out.values()])
            if thorough:
                self._workers = workers.read(connection)
        if thorough:
            # While we could not hear heartbeats, workers may have been unable to send them.
            if time.monotonic() - self._looked > STALE_SECONDS:
                self._watching_since = time.monotonic()
            self._looked = time.monotonic()
            if unserved := {key for key, each in standings.items() if self._is_stranded(key, each)}:
                self._take_back(unserved, NotificationTopic.REPORT)
        ended = [(key, end) for key, each in standings.items() if (end := self._end(key, each, thorough))]
        for key, _ in ended:
            del self._out[key]
            self._stopped.discard(key)
        return ended

    def close(self) -> None:
        self._resources.close()

    def _hear(self, topic: NotificationTopic) -> None:
        if topic is NotificationTopic.REQUEST:
            ring(self._store.folder.doorbell)
        elif topic is not NotificationTopic.KILL:
            self._bell.ring(topic)

    def _take_back(self, keys: set[int], news: NotificationTopic) -> None:
        with self._database.write() as connection:
            lease.require(connection, self._epoch)
            worker_claims.claim(connection, [self._out[key].ids for key in keys], None)
            announce(connection, news)

    def _is_stranded(self, key: int, standing: ClaimState) -> bool:
        """A deploy may have changed its pool or the executor, so that no worker looks for it."""
        _, job, made = self._out[key]
        is_unserved = bool(job.settings.broker) and not self.serves(job.node.pool)
        return standing.worker is None and (is_unserved or time.monotonic() - made > UNCLAIMED_SECONDS)

    def _end(self, key: int, standing: ClaimState, thorough: bool) -> Outcome | None:
        now = self._store.clock.now()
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
