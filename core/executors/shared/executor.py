"""Offers attempts to workers, and reads in the shared database how they end."""

import select
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.executors.context import ExecutorContext
from dawnline.core.executors.shared.wakeup import Wakeup
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import State
from dawnline.core.store import lease, worker_claims, workers
from dawnline.core.store.doorbell import ring
from dawnline.core.store.lease import HEARTBEAT_SECONDS, STALE_SECONDS
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.worker_claims import TAKEN_BACK, AttemptId, ClaimState
from dawnline.core.store.workers import WorkerRecord, label_of

_REVIEW_SECONDS = HEARTBEAT_SECONDS / 2  # how often the workers' heartbeats are read
UNCLAIMED_SECONDS = 30.0  # After this, an offer is taken back even if a worker serves its pool.


class _Offer(NamedTuple):
    attempt: AttemptId
    job: Job
    made_at: float  # on the monotonic clock


class SharedExecutor:
    """Offers each attempt to the worker in the engine's own process. A subclass can offer it to others."""

    def __init__(self, context: ExecutorContext) -> None:
        assert isinstance(context.store.database, PostgresDatabase)
        assert context.own_worker
        self._store = context.store
        self._database = context.store.database
        self._epoch = context.epoch
        self._own_worker = context.own_worker
        self._offers: dict[int, _Offer] = {}  # every attempt that has not ended, by its instance's key
        self._to_stop: set[int] = set()  # the keys of attempts whose kill the next `wait` announces
        self._stop_sent: set[int] = set()  # the keys of attempts whose kill has been announced
        self._workers: dict[str, WorkerRecord] = {}
        self._last_review = float("-inf")
        self._watching_since = time.monotonic()  # since when heartbeats have been read without a gap
        self._resources = ExitStack()
        self._wakeup = self._resources.enter_context(closing(Wakeup[NotificationTopic]()))
        self._resources.enter_context(self._database.listening(self._on_notification))

    @property
    def is_killing_processes(self) -> bool:
        return self._own_worker.is_killing_processes

    @property
    def trouble(self) -> str | None:
        return self._own_worker.trouble

    def serves(self, pool: str) -> bool:
        return any(worker.takes(pool) for worker in self._workers.values() if worker.is_live)

    def start(self, attempt: Attempt, job: Job) -> None:
        attempt_id = AttemptId(attempt.instance, attempt.number)
        self._offers[attempt.instance] = _Offer(attempt_id, job, time.monotonic())
        if attempt.worker is None:
            self._offer(attempt_id, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool, may_start: bool) -> None:
        if attempt.worker is None and not may_start:
            self._take_back_at_once(attempt, job)
        else:
            self.start(attempt, job)
        if stopping:
            self.stop(attempt.instance)

    def stop(self, key: int) -> None:
        if key in self._offers and key not in self._stop_sent:
            self._to_stop.add(key)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        if self._to_stop:
            self._take_back(self._to_stop, NotificationTopic.KILL)
            self._stop_sent |= self._to_stop
            self._to_stop = set()
            self._wakeup.ring(NotificationTopic.REPORT)
        poll = select.poll()
        for descriptor in (doorbell, self._wakeup.fd):
            poll.register(descriptor, select.POLLIN)
        next_review = self._last_review + _REVIEW_SECONDS
        poll.poll(1000 * max(0, min(seconds, next_review - time.monotonic())))
        topics = self._wakeup.take()
        if NotificationTopic.WORKER in topics or time.monotonic() >= next_review:
            return self._collect_ended(review_workers=True)
        if topics and self._offers:
            return self._collect_ended(review_workers=False)
        return []

    def close(self) -> None:
        self._resources.close()

    def _offer(self, attempt: AttemptId, job: Job) -> None:
        """Tell a worker that it can claim the attempt."""
        self._own_worker.offer(attempt)

    def _has_worker_for(self, job: Job) -> bool:
        """Return whether a live worker would take an offer of this job."""
        return True

    def _on_notification(self, topic: NotificationTopic) -> None:
        if topic is NotificationTopic.REQUEST:
            ring(self._store.folder.doorbell)
        elif topic is not NotificationTopic.KILL:
            self._wakeup.ring(topic)

    def _collect_ended(self, *, review_workers: bool) -> list[tuple[int, Outcome]]:
        with self._database.autocommit() as connection:
            claims = worker_claims.read(connection, [offer.attempt for offer in self._offers.values()])
            if review_workers:
                self._workers = workers.read(connection)
        if review_workers:
            # While this engine could not read heartbeats, workers may have been unable to write them.
            if time.monotonic() - self._last_review > STALE_SECONDS:
                self._watching_since = time.monotonic()
            self._last_review = time.monotonic()
            unclaimed = {key for key, claim in claims.items() if self._will_stay_unclaimed(key, claim)}
            if unclaimed:
                self._take_back(unclaimed, NotificationTopic.REPORT)
        ended = []
        for key, claim in claims.items():
            if outcome := self._outcome_of(key, claim, workers_are_fresh=review_workers):
                ended.append((key, outcome))
                del self._offers[key]
                self._stop_sent.discard(key)
        return ended

    def _take_back(self, keys: set[int], topic: NotificationTopic) -> None:
        """Withdraw these offers. The engine claims each unclaimed attempt, so that it never starts."""
        with self._database.write() as connection:
            lease.require(connection, self._epoch)
            worker_claims.claim(connection, [self._offers[key].attempt for key in keys], None)
            announce(connection, topic)

    def _take_back_at_once(self, attempt: Attempt, job: Job) -> None:
        """Withdraw an earlier engine's offer. If a worker has just claimed it, the attempt goes on."""
        attempt_id = AttemptId(attempt.instance, attempt.number)
        self._offers[attempt.instance] = _Offer(attempt_id, job, time.monotonic())
        self._take_back({attempt.instance}, NotificationTopic.REPORT)
        self._wakeup.ring(NotificationTopic.REPORT)

    def _will_stay_unclaimed(self, key: int, claim: ClaimState) -> bool:
        """Return whether no worker will claim the attempt, for example after a deploy changed its pool."""
        if claim.worker is not None:
            return False
        offer = self._offers[key]
        return not self._has_worker_for(offer.job) or time.monotonic() - offer.made_at > UNCLAIMED_SECONDS

    def _outcome_of(self, key: int, claim: ClaimState, *, workers_are_fresh: bool) -> Outcome | None:
        """Return how the attempt ended, or None if it has not ended."""
        now = self._store.clock.now()
        if claim.outcome:
            return replace(claim.outcome, at=min(claim.outcome.at, now))
        if claim.worker == TAKEN_BACK:
            if key in self._stop_sent:
                return Outcome(State.KILLED, now)
            return Outcome(State.LOST, now, reason="no worker took it, so it never began", never_began=True)
        worker = self._workers.get(claim.worker or "")
        if workers_are_fresh and worker and worker.silence > workers.LOST_SECONDS:
            # A command that waits for a kill runs the engine only briefly, so it watches for less time.
            seconds_to_watch = STALE_SECONDS if key in self._stop_sent else workers.LOST_SECONDS
            if time.monotonic() - self._watching_since > seconds_to_watch:
                reason = (
                    f"its worker {label_of(worker.name)} stopped answering; it may still be running there"
                )
                return Outcome(State.LOST, now, reason=reason, may_still_run=True)
        return None
