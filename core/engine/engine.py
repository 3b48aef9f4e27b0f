"""Runs the engine's loop: sleep until something happens, decide, commit once, and then act."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Self

from sqlalchemy import Connection

from dawnline.core.common.clock import Clock
from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.engine.backfill_tracker import BackfillTracker
from dawnline.core.engine.background_jobs import BackgroundJobs, JobName
from dawnline.core.engine.clock_changes import clock_went_back, has_future_deploy, reset_future_instances
from dawnline.core.engine.deploys import earlier_definitions
from dawnline.core.engine.dispatch_window import DispatchWindow
from dawnline.core.engine.engine_scope import EngineScope
from dawnline.core.engine.failed_starts import reason_to_record
from dawnline.core.engine.flow import Flow
from dawnline.core.engine.missed_day_tracker import MissedDayTracker
from dawnline.core.engine.pause_tracker import PauseTracker
from dawnline.core.engine.ranks import RankTracker
from dawnline.core.engine.requests import answer_requests
from dawnline.core.engine.result_edges import add_result_edges
from dawnline.core.engine.retention import purge
from dawnline.core.engine.rollover import catch_up, roll_over, store_through_today, store_tomorrow
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.executors.jobs import job_for_stored
from dawnline.core.interfaces.executor import EXECUTORS, EngineExecutor
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.states import FreezeReason, State
from dawnline.core.scheduling.dispatcher import Dispatcher
from dawnline.core.scheduling.horizon import DAY, days_between, horizon, next_rollover
from dawnline.core.store import attempts, backfills, instances, lease, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import Database
from dawnline.core.store.doorbell import Doorbell
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import HEARTBEAT_SECONDS, Lease, Role
from dawnline.core.store.snapshot import Store

_log = logging.getLogger(__name__)
# A longer gap between two ticks means that the machine was suspended, or that the clock was set forward.
_DOWNTIME_SECONDS = 60


class Engine:
    """Runs the ticks. Use it in a `with` block, which releases the lease at its end.

    After any error, its memory may differ from the database, so create a new engine.
    `serves` holds the numbers of the requests whose instances a limited engine may start.
    """

    def __init__(
        self,
        folder: StateFolder,
        database: Database,
        held: Lease,
        executor: EngineExecutor,
        clock: Clock,
        serves: Collection[int] = (),
    ) -> None:
        assert held.role
        self.role = held.role
        self.yielded = False  # whether an engine with a higher role wants the lease
        self._folder = folder
        self._database = database
        self._executor = executor
        self._clock = clock
        self._epoch = held.epoch
        self._change_number = held.change_number
        self._last_scheduled_at = held.last_scheduled_at
        self._scope = EngineScope(held.role, serves)
        self._backfills = BackfillTracker()
        self._background_jobs = BackgroundJobs()
        self._pauses = PauseTracker()
        self._ranks = RankTracker(Store(folder, database, clock) if held.role.full else None)
        self._attempts: dict[int, Attempt] = {}  # the unfinished attempts, by their instances' keys
        self._adopted: set[int] = set()  # the keys of those that an earlier engine committed
        self._pools: dict[str, int] = {}
        self._next_heartbeat = 0.0  # on the monotonic clock; 0 until the first housekeeping
        self._next_rollover = 0.0
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.callback(self._release_lease)
            resources.callback(self._executor.close)
            self._doorbell = Doorbell(self._folder.doorbell)
            resources.callback(self._doorbell.close)
            resources.callback(self._ranks.close)
            self._recover()
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def is_killing(self) -> bool:
        states = (self._dispatcher.instances[key].state for key in self._attempts)
        is_stopping_checks = bool(self._pauses.checks_to_stop)
        return self._executor.is_killing_processes or is_stopping_checks or State.KILLING in states

    @property
    def is_busy(self) -> bool:
        """Whether an instance in its scope is running."""
        return any(key in self._scope for key in self._attempts)

    @property
    def has_pending_work(self) -> bool:
        """Whether a backfill or a background job needs more ticks, even if nothing else happens."""
        return self._backfills.due or self._background_jobs.has_work

    @property
    def next_timer(self) -> float:
        """The next time, by the engine's clock, at which it has something to do."""
        housekeeping = min(self._next_rollover, self._window.next_slide, self._pauses.next_change)
        dispatcher_timer = self._dispatcher.next_timer()
        return min(dispatcher_timer, housekeeping) if dispatcher_timer else housekeeping

    def mark_awake(self) -> None:
        """Record that the engine has been awake until now, so the time since its last tick is no downtime."""
        if self.role.full:
            self._last_scheduled_at = self._clock.now()

    def step(self, at_most: float = HEARTBEAT_SECONDS) -> None:
        """Sleep until something happens, but no longer than `at_most` real seconds. Then tick if needed."""
        timer = self.next_timer
        ended = self._executor.wait(self._seconds_to_sleep(timer, at_most), self._doorbell.fd)
        now = self._clock.now()
        housekeeping = self._doorbell.has_rung() or self._is_housekeeping_due(now)
        pools_have_changed = self._resize_pools()
        if pools_have_changed or ended or housekeeping or now >= timer:
            self._tick(ended, housekeeping=housekeeping)

    def tick_now(self) -> None:
        """Run one tick with its housekeeping at once. Unlike `step`, this does not depend on real time."""
        ended = self._executor.wait(0, self._doorbell.fd)
        self._resize_pools()
        self._tick(ended, housekeeping=True)

    def _seconds_to_sleep(self, timer: float, at_most: float) -> float:
        if self.has_pending_work:
            return 0
        until_timer = (timer - self._clock.now()) / self._clock.speed
        until_heartbeat = self._next_heartbeat - time.monotonic()
        return max(0, min(at_most, until_timer, until_heartbeat))

    def _is_housekeeping_due(self, now: float) -> bool:
        return (
            time.monotonic() >= self._next_heartbeat
            or self.has_pending_work
            or now >= min(self._next_rollover, self._window.next_slide, self._pauses.next_change)
            or self._was_down(now)
            or clock_went_back(self._last_scheduled_at, now)
        )

    def _recover(self) -> None:
        """Load the state, and take over what an earlier engine left running."""
        with self._database.write() as connection:
            self._change_number += 1
            lease.renew(connection, self._epoch, self._change_number, None)
            instances.unqueue(connection, self._change_number)
            self._catalog = Catalog(connection)
            self._dispatcher = Dispatcher(self._catalog.nodes, self._pools)
            self._missed_days = MissedDayTracker(self._dispatcher)
            self._flow = Flow(self._dispatcher, self._scope, self._folder.root, self._backfills.note_changes)
            self._window = DispatchWindow.open(connection, self._dispatcher, self._scope, self._clock.now())
            self._attempts = {attempt.instance: attempt for attempt in attempts.unfinished(connection)}
            for key, node in earlier_definitions(connection, self._catalog, self._attempts.values()):
                self._dispatcher.restore_resources(key, node)
            # This comes before the attempts are adopted, because that offers them to workers again.
            transaction = EngineTransaction(connection, self._catalog, self._clock.now(), self._change_number)
            self._pauses.load(transaction, self._attempts)
            # A request may be a pause. A brief engine may run just before its command asks for one.
            may_start_any = self.role is not Role.BRIEF and not requests.pending(connection)
        self._adopted = set(self._attempts)
        self._executor.configure(self._catalog.settings)
        self._share_folder()
        for key, attempt in self._attempts.items():
            instance = self._dispatcher.instances[key]
            job = job_for_stored(attempt, instance, self._catalog, self._folder.root)
            is_paused = key in self._pauses.held_tasks or self._catalog.entries[instance.node_number].paused
            may_start = may_start_any and not is_paused
            self._executor.adopt(attempt, job, stopping=instance.state is State.KILLING, may_start=may_start)
            _log.info("%s adopted", job.instance)
        self.tick_now()

    def _resize_pools(self) -> bool:
        """Give the dispatcher the slots that can be used now, and return whether they have changed.

        A pool that no worker serves has no slots, so its instances show as queued and not as running.
        """
        settings = self._catalog.settings
        pools = settings.pools
        if self._executor.trouble:
            pools = dict.fromkeys(pools, 0)
        elif EXECUTORS[settings.executor].needs_workers:
            pools = {pool: slots if self._executor.serves(pool) else 0 for pool, slots in pools.items()}
        has_changed = pools != self._pools
        self._pools = pools
        self._dispatcher.resize(pools)
        return has_changed

    def _tick(self, ended: Sequence[tuple[int, Outcome]], *, housekeeping: bool) -> None:
        catalog = self._catalog
        change_number = self._change_number + 1
        with self._database.write() as connection:
            # This comes first, so an engine that has lost the lease never mixes its memory with newer rows.
            lease.renew(connection, self._epoch, self._change_number, None)
            now = self._clock.now()
            self._end_attempts(connection, ended)
            has_changed = bool(ended)
            housekeeping = housekeeping or clock_went_back(self._last_scheduled_at, now)
            transaction = EngineTransaction(connection, catalog, now, change_number)
            if housekeeping:
                self._flow.end_loops_and_save(transaction)
                has_changed |= self._run_housekeeping(transaction)
            step = self._flow.advance(transaction)
            if housekeeping or (ended and not (self._attempts or step.start)):
                self._ask_for_missed_days()
            self._attempts.update((attempt.instance, attempt) for attempt, _ in step.start)
            if has_changed or transaction.has_saved:
                self._change_number = change_number
            if self.role.full:
                self._last_scheduled_at = now
            lease.renew(connection, self._epoch, self._change_number, self._last_scheduled_at)
        # The decisions are committed. Only now may tasks be started or stopped.
        if self._catalog is not catalog:
            self._executor.configure(self._catalog.settings)
        for attempt, job in step.start:
            self._executor.start(attempt, job)
            _log.info("%s started, attempt %s", job.instance, attempt.number)
        if step.start:
            self._background_jobs.slow_down()
        if housekeeping:
            self._ranks.start_ranking_large_days()
        if housekeeping or step.has_timeouts:
            for key in self._attempts:
                is_killing = self._dispatcher.instances[key].state is State.KILLING
                if is_killing or key in self._pauses.checks_to_stop:
                    self._executor.stop(key)
        if self._catalog is not catalog:
            self._share_folder()

    def _end_attempts(self, connection: Connection, ended: Sequence[tuple[int, Outcome]]) -> None:
        """Store the outcomes. An attempt does not count if a restart or a pause kept it from starting."""
        finished = []
        for key, outcome in ended:
            instance = self._dispatcher.instances[key]
            was_withheld = outcome.never_began and (key in self._adopted or key in self._pauses.held_tasks)
            if was_withheld and instance.stop is None:
                attempts.remove(connection, self._end_attempt(connection, key, outcome))
                instance.uncount_attempt()
                if self._catalog.entries[instance.node_number].paused:
                    instance.hold = instance.hold or FreezeReason.PAUSE
            else:
                finished.append(self._end_attempt(connection, key, outcome))
            self._adopted.discard(key)
            self._pauses.held_tasks.discard(key)
        attempts.end(connection, finished)

    def _end_attempt(self, connection: Connection, key: int, outcome: Outcome) -> Attempt:
        attempt = self._attempts.pop(key)
        if outcome.at < attempt.started:
            outcome = replace(outcome, at=attempt.started)
        instance = self._dispatcher.instances[key]
        if outcome.reason:
            outcome = replace(outcome, reason=reason_to_record(connection, instance, outcome.reason))
        outcome = self._pauses.outcome_of(instance, outcome)
        state, reason = instance.verdict(outcome)
        self._dispatcher.end(key, outcome)
        if key not in self._scope:
            self._dispatcher.drop(key)
        if _log.isEnabledFor(logging.INFO):
            _log.info(
                "%s %s%s", self._catalog.id_of_instance(instance), state, f": {reason}" if reason else ""
            )
        return attempt._replace(
            state=state,
            finished=outcome.at,
            exit_code=outcome.exit_code,
            reason=reason,
            result=outcome.result,
        )

    def _run_housekeeping(self, transaction: EngineTransaction) -> bool:
        """Do the rare work: new days, downtime, requests and backfills. Return whether anything changed."""
        connection = transaction.connection
        now = transaction.now
        is_first = not self._next_heartbeat
        self._next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        is_new_day = self._follow_clock(transaction, is_first=is_first)
        has_request_progress = answer_requests(transaction, self._scope)
        if is_first or has_request_progress or self._backfills.due:
            has_request_progress |= self._backfills.advance(
                transaction, after_requests=is_first or has_request_progress
            )
            self._dispatcher.set_backfill_limits(backfills.limits(connection))
        is_redefined = transaction.catalog is not self._catalog
        if is_redefined:
            self._catalog = transaction.catalog
            self._dispatcher.redefine(self._catalog.nodes, self._pools)
            self._resize_pools()
        has_pause_changed = now >= self._pauses.next_change
        if is_first or is_new_day or has_request_progress or has_pause_changed:
            self._dispatcher.set_pauses(self._pauses.load(transaction, self._attempts))
        if is_new_day or has_request_progress:
            self._next_rollover = max(next_rollover(self._catalog.zones, now), now + 1)
        if self.role is not Role.SERVE:
            self.yielded = lease.read(connection).is_yield_requested()
        if self.role.full:
            self._run_background_jobs(transaction, restart=is_new_day or is_redefined)
        elif is_first or has_request_progress or transaction.keys_to_reload:
            transaction.keys_to_reload |= self._scope.refresh(connection, self._catalog)
        add_result_edges(transaction)
        self._window.reload(connection, transaction.keys_to_reload)
        has_slid = self._window.slide(connection, now)
        self._window.reload(connection, self._missed_days.stop_waiting_for_skips(transaction))
        for key in transaction.checks_to_probe:
            self._executor.hurry(key)
        has_changed = has_request_progress or bool(transaction.keys_to_reload)
        if is_first or has_changed or has_slid or transaction.days_to_rank or self._ranks.has_new_ranks:
            self._refresh_ranks(transaction)
        return has_changed or has_pause_changed or transaction.has_structure_changed

    def _follow_clock(self, transaction: EngineTransaction, *, is_first: bool) -> bool:
        """Deal with a clock that was set back, a new day and downtime. Return whether the day is new."""
        now = transaction.now
        is_new_day = now >= self._next_rollover
        if clock_went_back(self._last_scheduled_at, now) or (is_first and has_future_deploy(transaction)):
            reset_future_instances(transaction)
            if self._last_scheduled_at:
                self._last_scheduled_at = now
            is_new_day = True
        if is_new_day and self.role.full:
            store_through_today(transaction)
        elif is_new_day:
            roll_over(transaction)
        if self.role.full and (is_first or self._was_down(now)):
            catch_up(transaction, self._last_scheduled_at)
        return is_new_day

    def _run_background_jobs(self, transaction: EngineTransaction, *, restart: bool) -> None:
        """Do a part of the long jobs. Storing tomorrow begins again if instances were planned meanwhile."""
        jobs = self._background_jobs
        if restart or (transaction.days_to_rank and JobName.TOMORROW in jobs):
            self._restart_planning(transaction)
        if restart:
            jobs.set(JobName.RETENTION, purge(self._folder))
        had_missed_days = self._missed_days.is_active
        if restart or jobs.has_work:
            jobs.work(transaction)
        if had_missed_days and not self._missed_days.is_active:
            self._restart_planning(transaction)  # This moves `planned_through` on to tomorrow.

    def _restart_planning(self, transaction: EngineTransaction) -> None:
        is_tomorrow_missing = store_through_today(transaction)
        self._background_jobs.set(JobName.TOMORROW, store_tomorrow() if is_tomorrow_missing else None)
        self._background_jobs.set(JobName.MISSED_DAYS, None)
        self._missed_days.restart(transaction)

    def _ask_for_missed_days(self) -> None:
        """Begin to store the missed days that are needed next. The dispatcher must be up to date."""
        if self._missed_days.is_active and JobName.MISSED_DAYS not in self._background_jobs:
            self._background_jobs.set(JobName.MISSED_DAYS, self._missed_days.next_job())

    def _refresh_ranks(self, transaction: EngineTransaction) -> None:
        if self.role is Role.BRIEF:
            return
        days = {each.day for each in self._dispatcher.instances.values() if each.backfill is None}
        if self.role.full:
            first, last = horizon(self._catalog.zones, transaction.now)
            if JobName.TOMORROW in self._background_jobs:  # The last day is not fully stored yet.
                last -= DAY
            days.update(days_between(first, last))
        urgencies = self._ranks.refresh(transaction, days)
        if urgencies is not None:
            self._dispatcher.rerank(urgencies)

    def _was_down(self, now: float) -> bool:
        if not self.role.full or self._last_scheduled_at is None:
            return False
        return now - self._last_scheduled_at > _DOWNTIME_SECONDS * self._clock.speed

    def _share_folder(self) -> None:
        try:
            self._folder.share_with(self._catalog.settings.state_group)
        except RefusedError as error:
            _log.warning("%s", error)

    def _release_lease(self) -> None:
        with suppress(UnreachableError), self._database.write() as connection:
            if lease.release(connection, self._epoch):
                change_number = lease.read(connection).change_number + 1
                instances.unqueue(connection, change_number)
                lease.set_fields(connection, change_number=change_number)
