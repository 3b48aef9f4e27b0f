"""A worker's core: it claims attempts, runs them here, and tells the database how they go."""

import itertools
import logging
import os
import socket
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sqlalchemy import Connection

from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.states import State
from dawnline.core.errors import UnreachableError
from dawnline.core.executors.jobs import job_for
from dawnline.core.executors.local import LocalExecutor
from dawnline.core.executors.old_files import OldFiles
from dawnline.core.executors.remote.bell import Bell
from dawnline.core.executors.remote.shipment import Shipment, beside, ship
from dawnline.core.identity import birth_of
from dawnline.core.store import claims, instances, workers
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.claims import AttemptId
from dawnline.core.store.lease import HEARTBEAT_SECONDS
from dawnline.core.store.news import Topic
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.snapshot import Viewer
from dawnline.core.store.workers import Worker
from dawnline.core.wording import count

_log = logging.getLogger("dawnline.core.engine")
_SHIP_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_TIDY_SECONDS, _FILES_AT_ONCE = 6 * 3600, 2000
_OVERDUE_SECONDS = 2.0  # after which an attempt's message is taken to have been lost


@dataclass(slots=True)
class _Kept:
    attempt: Attempt
    id: str
    files: list[Shipment]  # the log first
    is_given_up: bool = False  # the engine has recorded it as lost
    outcome: Outcome | None = None


class Keeper:
    """Its thread does everything, from `with` to its end. The attempts then go on, for the next keeper."""

    def __init__(self, viewer: Viewer, pools: Sequence[str] = (), *, in_engine: bool) -> None:
        assert isinstance(viewer.database, PostgresDatabase)
        self._viewer, self._database = viewer, viewer.database
        host, pid, folder = socket.gethostname(), os.getpid(), str(viewer.folder.path.resolve())
        name = f"{host}:{pid}:{os.urandom(3).hex()}"
        self.worker = Worker(name, host, pid, birth_of(pid), folder, tuple(pools) or None, in_engine)
        self._pools = self.worker.pools
        self._processes = LocalExecutor(viewer.folder, viewer.clock)
        # By a number of our own, since a lost attempt may still be dying when its instance's next begins.
        self._kept: dict[int, _Kept] = {}
        self._numbers = itertools.count()
        self._offers: set[AttemptId] = set()
        self._inherited: set[str | None] = set()  # the logs of those that another keeper had
        self._next_round = self._next_review = self._next_shipping = self._next_tidying = 0.0
        self._is_known = self._is_behind = self._stopping = False
        self._trouble: str | None = None
        self.is_sweeping = False
        self.trouble: str | None = None  # why it claims nothing for now

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            self._bell = Bell[AttemptId | Topic]()
            resources.callback(self._bell.close)
            resources.callback(self._leave)
            resources.enter_context(self._database.listening(self._hear))
            self._exchange([])
            while self._round(0) or self._is_behind:  # so that an engine's first tick knows what has ended
                pass
            thread = threading.Thread(target=self._run, name="keeper", daemon=True)
            thread.start()
            resources.callback(thread.join)
            resources.callback(self._stop)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def offer(self, attempt: AttemptId) -> None:
        """From any thread. It is run unless somebody has claimed it already."""
        self._bell.ring(attempt)

    def _hear(self, topic: Topic) -> None:
        if topic is Topic.KILL:
            self._bell.ring(topic)

    def _stop(self) -> None:
        self._stopping = True
        self._bell.ring()

    def _leave(self) -> None:
        self._processes.close()
        if self._is_known:
            with suppress(UnreachableError), self._database.singly() as connection:
                workers.leave(connection, self.worker.name)

    def _run(self) -> None:
        while not self._stopping:
            due = min(self._next_review, self._next_shipping) if self._kept else self._next_review
            try:
                self._round(max(0, max(self._next_round, 0 if self._is_behind else due) - time.monotonic()))
            except Exception as error:  # the tasks go on, and their ends keep until they can be told
                if str(error) != self._trouble:
                    _log.error("%s; trying again", error, exc_info=not isinstance(error, UnreachableError))
                self._trouble = str(error)
                self._next_round, self._next_review = time.monotonic() + _RETRY_SECONDS, 0

    def _round(self, seconds: float) -> bool:
        """Whether any attempt ended."""
        ended = self._processes.wait(seconds, self._bell.fd)
        for number, outcome in ended:
            self._close(self._kept[number], outcome)
        self._exchange(self._bell.take())
        return bool(ended)

    def _exchange(self, news: Collection[AttemptId | Topic]) -> None:
        self._offers.update(each for each in news if isinstance(each, AttemptId))
        if time.monotonic() < self._next_round:
            return
        with self._database.singly() as connection:
            self._mind_folder(connection)
            self._tell(connection)
            if Topic.KILL in news or time.monotonic() >= self._next_review:
                self._review(connection)
            if self._offers and not self.trouble:
                if not self._is_known:
                    self._beat(connection)
                claimed, self._offers = claims.claim(connection, self._offers, self.worker), set()
                self._take_on(connection, dict.fromkeys(claimed, False), are_new=True)
        self.is_sweeping, self._trouble = self._processes.is_sweeping, None

    def _mind_folder(self, connection: Connection) -> None:
        """While it cannot be written we serve no pool, so that the engine waits for a worker that can."""
        self.trouble = self._processes.trouble
        if (pools := () if self.trouble else self._pools) != self.worker.pools:
            self.worker = replace(self.worker, pools=pools)
            self._beat(connection)
        if self.trouble and not self.worker.in_engine:
            self._offers.clear()  # the others find them in the database

    def _tell(self, connection: Connection) -> None:
        """An end is reported only once all of its files are there."""
        every = time.monotonic() >= self._next_shipping or self._is_behind
        if every:
            self._next_shipping = time.monotonic() + _SHIP_SECONDS
        files = [file for kept in self._kept.values() if every or kept.outcome for file in kept.files]
        behind = ship(connection, files)
        self._is_behind = bool(behind)
        done = {
            number: kept.outcome
            for number, kept in self._kept.items()
            if kept.outcome and behind.isdisjoint(file.file for file in kept.files)
        }
        if done:
            claims.report(connection, {self._kept[number].attempt: done[number] for number in done})
        for number, outcome in done.items():
            self._say("%s %s", self._kept.pop(number).id, outcome.state)

    def _review(self, connection: Connection) -> None:
        """The heartbeat; then kills, attempts left by an earlier keeper, and those whose message was lost."""
        self._next_review = time.monotonic() + HEARTBEAT_SECONDS
        is_first = not self._is_known
        if self._is_known or not self.worker.in_engine:
            self._beat(connection)
        in_hand, everyone = claims.in_hand(connection), workers.read(connection)
        heirless = {name for name, other in everyone.items() if self._succeeds(other)}
        self._delete_old_files(connection, in_hand)
        known = {kept.attempt.log: number for number, kept in self._kept.items()}
        found: dict[Attempt, bool] = {}
        unstarted: dict[Attempt, bool] = {}
        for attempt, is_unwanted in in_hand.items():
            if (number := known.get(attempt.log)) is not None:
                self._kept[number].is_given_up = attempt.state is State.LOST
                if is_unwanted:
                    self._processes.stop(number)
            elif attempt.worker == self.worker.name:  # the answer to its claim never reached us
                (found if attempt.log in self._inherited else unstarted)[attempt] = is_unwanted
            elif attempt.worker in heirless:
                self._beat(connection)
                self._inherited.add(attempt.log)
                if claims.take_over(connection, attempt, self.worker):
                    found[attempt] = is_unwanted
        self._take_on(connection, found, are_new=False)
        self._take_on(connection, unstarted, are_new=True)
        if found or (is_first and self._is_known):
            workers.forget(connection, [name for name in heirless if everyone[name].is_gone])
        if not self.worker.in_engine and (overdue := claims.unclaimed(connection, _OVERDUE_SECONDS)):
            catalog = self._viewer.catalog(connection)
            ours = {each for each, node in overdue.items() if self.worker.takes(catalog.nodes[node].pool)}
            if catalog.settings.broker and (unannounced := ours - self._offers):
                _log.warning(
                    "no message has come for %s, found in the database", count(len(unannounced), "task")
                )
                self._offers |= unannounced

    def _delete_old_files(self, connection: Connection, running: Collection[Attempt]) -> None:
        if time.monotonic() >= self._next_tidying:
            self._next_tidying = time.monotonic() + _TIDY_SECONDS
            retention = self._viewer.catalog(connection).settings.retention
            self._old_files = OldFiles(self._viewer.folder.path, retention, self._viewer.clock.now())
        self._old_files.delete_some(running, _FILES_AT_ONCE)

    def _succeeds(self, other: Worker) -> bool:
        me = self.worker
        is_kin = other.folder == me.folder or (other.in_engine and me.in_engine and _is_ours(other.folder))
        return other.host == me.host and other.name != me.name and is_kin and not other.is_live

    def _beat(self, connection: Connection) -> None:
        workers.beat(connection, self.worker)
        self._is_known = True

    def _take_on(self, connection: Connection, attempts: dict[Attempt, bool], *, are_new: bool) -> None:
        """Each comes with whether it is to be stopped."""
        if not attempts:
            return
        catalog = self._viewer.catalog(connection)
        stored = instances.by_keys(connection, {attempt.instance for attempt in attempts})
        for attempt, is_unwanted in attempts.items():
            assert attempt.folder
            assert attempt.log
            instance, number = stored[attempt.instance], next(self._numbers)
            job = job_for(instance, catalog, self._viewer.folder.root)
            log = Shipment(attempt.folder, attempt.log, (0, 0) if are_new else None)
            self._kept[number] = _Kept(attempt, job.instance, [log], attempt.state is State.LOST)
            ours = attempt._replace(instance=number)
            # We may have been paused since the claim, for so long that the instance has gone on to another.
            stopping = is_unwanted or (instance.state, instance.attempts) != (State.RUNNING, attempt.number)
            if are_new and not stopping:
                self._processes.start(ours, job)
            else:
                self._processes.adopt(ours, job, stopping=stopping)
            self._say("%s %s, attempt %s", job.instance, "started" if are_new else "adopted", attempt.number)

    def _close(self, kept: _Kept, outcome: Outcome) -> None:
        log = kept.files[0]
        if kept.is_given_up and outcome.state is not State.LOST:
            how = "killed it" if outcome.state is State.KILLED else f"saw it exit with {outcome.exit_code}"
            with suppress(OSError), Path(log.folder, log.file).open("a") as file:
                file.write(f"\ndawnline: after it was recorded as lost, its worker came back and {how}\n")
        log.seal()
        kept.outcome, kept.files = outcome, [log, *beside(log)]

    def _say(self, *message: object) -> None:
        if not self.worker.in_engine:  # whose engine says the same
            _log.info(*message)


def _is_ours(folder: str) -> bool:
    try:
        return os.stat(folder).st_uid == os.getuid()
    except OSError:
        return False
