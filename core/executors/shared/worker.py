"""Claims attempts in the shared database, runs them on this machine, and reports how they end."""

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

from dawnline.core.common.errors import UnreachableError
from dawnline.core.common.identity import process_start_id
from dawnline.core.common.wording import count
from dawnline.core.executors.jobs import job_for_stored
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.executors.local.old_files import OldFiles
from dawnline.core.executors.shared.file_upload import FileUpload, reports_beside, upload_chunks
from dawnline.core.executors.shared.wakeup import Wakeup
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import State
from dawnline.core.store import instances, worker_claims, workers
from dawnline.core.store.lease import HEARTBEAT_SECONDS
from dawnline.core.store.notifications import NotificationTopic
from dawnline.core.store.postgres import PostgresDatabase
from dawnline.core.store.snapshot import Store
from dawnline.core.store.worker_claims import AttemptId
from dawnline.core.store.workers import WorkerRecord
from dawnline.core.tasks.hosted.outages import outage_path

_log = logging.getLogger("dawnline.core.engine")
_UPLOAD_SECONDS = 0.5
_RETRY_SECONDS = 1.0
_CLEANUP_SECONDS = 6 * 3600
_FILES_AT_ONCE = 2000  # how many old files one review examines
_OVERDUE_SECONDS = 2.0  # After this, the broker's message about an attempt counts as lost.


@dataclass(slots=True)
class _ClaimedAttempt:
    attempt: Attempt
    instance_id: str
    files: list[FileUpload]  # the log comes first
    is_recorded_as_lost: bool = False
    outcome: Outcome | None = None


class Worker:
    """Runs attempts for `dawnline worker`, or inside an engine's process if `in_engine` is true.

    It works on one thread for as long as its `with` block lasts. When it stops, its attempts keep running.
    """

    def __init__(self, store: Store, pools: Sequence[str] = (), *, in_engine: bool) -> None:
        assert isinstance(store.database, PostgresDatabase)
        self._store = store
        self._database = store.database
        self._pools = tuple(pools) or None
        host = socket.gethostname()
        pid = os.getpid()
        name = f"{host}:{pid}:{os.urandom(3).hex()}"
        folder = str(store.folder.path.resolve())
        self._record = WorkerRecord(name, host, pid, process_start_id(pid), folder, self._pools, in_engine)
        self._executor = LocalExecutor(store.folder, store.clock, read_copy=store.read_folder_copy)
        # The keys are serial numbers and not instance keys, because one instance can have both a lost
        # attempt and a new attempt here.
        self._claimed: dict[int, _ClaimedAttempt] = {}
        self._numbers = itertools.count()
        self._offers: set[AttemptId] = set()
        self._taken_over_logs: set[str | None] = set()  # identify the attempts taken from other workers
        self._retry_at = self._next_review = self._next_upload = self._next_cleanup = 0.0
        self._is_registered = False
        self._has_more_to_upload = False
        self._stopping = False
        self._last_error: str | None = None
        self.is_killing_processes = False
        self.trouble: str | None = None  # why it claims nothing at the moment

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            self._wakeup = Wakeup[AttemptId | NotificationTopic]()
            resources.callback(self._wakeup.close)
            resources.callback(self._shut_down)
            resources.enter_context(self._database.listening(self._on_notification))
            # Catch up first, so that an engine's first tick knows what has ended.
            self._sync_with_database([])
            while self._step(0) or self._has_more_to_upload:
                pass
            thread = threading.Thread(target=self._run, name="worker", daemon=True)
            thread.start()
            resources.callback(thread.join)
            resources.callback(self._stop)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def offer(self, attempt: AttemptId) -> None:
        """Run an attempt, unless somebody has claimed it already. Any thread may call this."""
        self._wakeup.ring(attempt)

    def _on_notification(self, topic: NotificationTopic) -> None:
        if topic is NotificationTopic.KILL:
            self._wakeup.ring(topic)

    def _stop(self) -> None:
        self._stopping = True
        self._wakeup.ring()

    def _shut_down(self) -> None:
        self._executor.close()
        if self._is_registered:
            with suppress(UnreachableError), self._database.autocommit() as connection:
                workers.mark_stopped(connection, self._record.name)

    def _run(self) -> None:
        while not self._stopping:
            try:
                self._step(self._seconds_until_due())
            except Exception as error:  # The tasks go on, and their outcomes are kept for a later report.
                if str(error) != self._last_error:
                    _log.error("%s; trying again", error, exc_info=not isinstance(error, UnreachableError))
                self._last_error = str(error)
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                self._next_review = 0

    def _seconds_until_due(self) -> float:
        due = self._next_review
        if self._has_more_to_upload:
            due = 0
        elif self._claimed:
            due = min(due, self._next_upload)
        return max(0, max(due, self._retry_at) - time.monotonic())

    def _step(self, seconds: float) -> bool:
        """Sleep until something happens, and deal with it. Return whether any attempt has ended."""
        ended = self._executor.wait(seconds, self._wakeup.fd)
        for number, outcome in ended:
            self._finish(self._claimed[number], outcome)
        self._sync_with_database(self._wakeup.take())
        return bool(ended)

    def _sync_with_database(self, messages: Collection[AttemptId | NotificationTopic]) -> None:
        """Upload files, report outcomes, look for kills, and claim the attempts that were offered."""
        self._offers.update(message for message in messages if isinstance(message, AttemptId))
        if time.monotonic() < self._retry_at:
            return
        with self._database.autocommit() as connection:
            self._check_folder(connection)
            self._upload_and_report(connection)
            if NotificationTopic.KILL in messages or time.monotonic() >= self._next_review:
                self._review(connection)
            if self._offers and not self.trouble:
                if not self._is_registered:
                    self._send_heartbeat(connection)
                claimed = worker_claims.claim(connection, self._offers, self._record)
                self._offers = set()
                self._run_attempts(connection, dict.fromkeys(claimed, False), are_new=True)
        self.is_killing_processes = self._executor.is_killing_processes
        self._last_error = None

    def _check_folder(self, connection: Connection) -> None:
        """Serve no pool while the state folder cannot be written. The engine waits for another worker."""
        self.trouble = self._executor.trouble
        pools = () if self.trouble else self._pools
        if pools != self._record.pools:
            self._record = replace(self._record, pools=pools)
            self._send_heartbeat(connection)
        if self.trouble and not self._record.in_engine:
            self._offers.clear()  # Other workers find them in the database.

    def _upload_and_report(self, connection: Connection) -> None:
        """Upload files, and report the end of each attempt whose files are all in the database."""
        is_upload_due = time.monotonic() >= self._next_upload or self._has_more_to_upload
        if is_upload_due:
            self._next_upload = time.monotonic() + _UPLOAD_SECONDS
        due = [claimed for claimed in self._claimed.values() if is_upload_due or claimed.outcome]
        unfinished = upload_chunks(connection, [upload for claimed in due for upload in claimed.files])
        self._has_more_to_upload = bool(unfinished)
        done = {
            number: claimed.outcome
            for number, claimed in self._claimed.items()
            if claimed.outcome and unfinished.isdisjoint(upload.file for upload in claimed.files)
        }
        if done:
            worker_claims.report(connection, {self._claimed[number].attempt: done[number] for number in done})
        for number, outcome in done.items():
            claimed = self._claimed.pop(number)
            self._log_progress("%s %s", claimed.instance_id, outcome.state)

    def _review(self, connection: Connection) -> None:
        """Send the heartbeat. Then look for kills, and for attempts that need a worker."""
        self._next_review = time.monotonic() + HEARTBEAT_SECONDS
        was_unregistered = not self._is_registered
        if self._is_registered or not self._record.in_engine:
            self._send_heartbeat(connection)
        unreported = worker_claims.unreported(connection)
        all_workers = workers.read(connection)
        predecessors = {name for name, other in all_workers.items() if self._is_successor_of(other)}
        self._delete_old_files(connection, unreported)
        numbers_by_log = {claimed.attempt.log: number for number, claimed in self._claimed.items()}
        to_adopt: dict[Attempt, bool] = {}  # In both, the value says whether the attempt must be stopped.
        to_start: dict[Attempt, bool] = {}
        for attempt, must_stop in unreported.items():
            if attempt.log in numbers_by_log:
                number = numbers_by_log[attempt.log]
                self._claimed[number].is_recorded_as_lost = attempt.state is State.LOST
                if must_stop:
                    self._executor.stop(number)
            elif attempt.worker == self._record.name:  # The answer to our claim never reached us.
                if attempt.log in self._taken_over_logs:
                    to_adopt[attempt] = must_stop
                else:
                    to_start[attempt] = must_stop
            elif attempt.worker in predecessors:
                self._send_heartbeat(connection)
                self._taken_over_logs.add(attempt.log)
                if worker_claims.take_over(connection, attempt, self._record):
                    to_adopt[attempt] = must_stop
        self._run_attempts(connection, to_adopt, are_new=False)
        self._run_attempts(connection, to_start, are_new=True)
        if to_adopt or (was_unregistered and self._is_registered):
            workers.remove_obsolete(connection, [name for name in predecessors if all_workers[name].is_gone])
        if not self._record.in_engine:
            self._find_missed_offers(connection)

    def _find_missed_offers(self, connection: Connection) -> None:
        """Take the attempts of our pools whose message from the broker was lost."""
        overdue = worker_claims.unclaimed(connection, _OVERDUE_SECONDS)
        if not overdue:
            return
        catalog = self._store.catalog(connection)
        ours = {attempt for attempt, node in overdue.items() if self._record.takes(catalog.nodes[node].pool)}
        missed = ours - self._offers
        if missed and catalog.settings.broker:
            _log.warning(
                "no message has come for %s, which this worker found in the database",
                count(len(missed), "task"),
            )
            self._offers |= missed

    def _delete_old_files(self, connection: Connection, running: Collection[Attempt]) -> None:
        if time.monotonic() >= self._next_cleanup:
            self._next_cleanup = time.monotonic() + _CLEANUP_SECONDS
            retention = self._store.catalog(connection).settings.retention
            self._old_files = OldFiles(self._store.folder.path, retention, self._store.clock.now())
        self._old_files.delete_some(running, _FILES_AT_ONCE)

    def _is_successor_of(self, other: WorkerRecord) -> bool:
        """Return whether `other` is a dead or silent worker of this machine, whose attempts we can adopt."""
        own = self._record
        if other.host != own.host or other.name == own.name or other.is_live:
            return False
        return other.folder == own.folder or (
            other.in_engine and own.in_engine and _is_owned_by_this_user(other.folder)
        )

    def _send_heartbeat(self, connection: Connection) -> None:
        workers.send_heartbeat(connection, self._record)
        self._is_registered = True

    def _run_attempts(self, connection: Connection, attempts: dict[Attempt, bool], *, are_new: bool) -> None:
        """Start or adopt attempts that we have claimed. Each comes with whether it must be stopped."""
        if not attempts:
            return
        catalog = self._store.catalog(connection)
        stored = instances.by_keys(connection, {attempt.instance for attempt in attempts})
        for attempt, must_stop in attempts.items():
            assert attempt.folder
            assert attempt.log
            instance = stored[attempt.instance]
            job = job_for_stored(attempt, instance, catalog, self._store.folder.root)
            log = FileUpload(attempt.folder, attempt.log, (0, 0) if are_new else None)
            files = [log]
            if job.node.runs_on:
                files.append(FileUpload(attempt.folder, outage_path(attempt.log)))
            number = next(self._numbers)
            self._claimed[number] = _ClaimedAttempt(attempt, job.instance, files, attempt.state is State.LOST)
            renumbered = attempt._replace(instance=number)
            # We may have been paused since the claim, for so long that the instance has a newer attempt.
            is_current = instance.state is State.RUNNING and instance.attempts == attempt.number
            stopping = must_stop or not is_current
            if are_new and not stopping:
                self._executor.start(renumbered, job)
            else:
                # If it never began, the engine decides again, because a pause may have begun since.
                self._executor.adopt(renumbered, job, stopping=stopping, may_start=False)
            verb = "started" if are_new else "adopted"
            self._log_progress("%s %s, attempt %s", job.instance, verb, attempt.number)

    def _finish(self, claimed: _ClaimedAttempt, outcome: Outcome) -> None:
        """Note the outcome of an attempt. It is reported after all the attempt's files are uploaded."""
        log = claimed.files[0]
        if claimed.is_recorded_as_lost and outcome.state is not State.LOST:
            how = "killed it" if outcome.state is State.KILLED else f"saw it exit with {outcome.exit_code}"
            with suppress(OSError), Path(log.folder, log.file).open("a") as file:
                file.write(f"\ndawnline: after it was recorded as lost, its worker came back and {how}\n")
        log.mark_complete()
        claimed.outcome = outcome
        claimed.files = [log, *reports_beside(log)]

    def _log_progress(self, *message: object) -> None:
        if not self._record.in_engine:  # An engine logs the same events itself.
            _log.info(*message)


def _is_owned_by_this_user(folder: str) -> bool:
    try:
        return os.stat(folder).st_uid == os.getuid()
    except OSError:
        return False
