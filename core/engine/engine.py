"""The loop: sleep until something happens, decide, commit once, then act."""

import json
import logging
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Self

from sqlalchemy import Connection

from dawnline.core.clock import Clock
from dawnline.core.dispatch.dispatcher import Dispatcher
from dawnline.core.dispatch.instance import Instance, Outcome
from dawnline.core.dispatch.states import State
from dawnline.core.engine.answers import answer_requests
from dawnline.core.engine.backfills import Backfills
from dawnline.core.engine.chores import Chores, Errand
from dawnline.core.engine.clock_changes import has_future_deploy, undo_future, went_back
from dawnline.core.engine.deploys import earlier_definitions
from dawnline.core.engine.ledger import Ledger
from dawnline.core.engine.ranks import Ranks
from dawnline.core.engine.retention import purge
from dawnline.core.engine.rollover import catch_up, roll_over, store_through_today, store_tomorrow
from dawnline.core.engine.scope import Scope
from dawnline.core.engine.window import Window
from dawnline.core.errors import RefusedError, UnreachableError
from dawnline.core.executors.executor import Executor
from dawnline.core.executors.jobs import attempt_for, job_for
from dawnline.core.planning.horizon import DAY, days_between, horizon, next_rollover
from dawnline.core.store import attempts, instances, lease
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.database import Database
from dawnline.core.store.doorbell import Doorbell
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import HEARTBEAT_SECONDS, Lease, Role
from dawnline.core.store.snapshot import Viewer
from dawnline.core.tasks.job import Job

_log = logging.getLogger(__name__)
_DOWNTIME_SECONDS = 60  # a longer gap between ticks means a suspended machine, or a clock set forward


class Engine:
    """Holds the lease from `with` to its end. After any error its memory is void: make a new one."""

    def __init__(
        self,
        folder: StateFolder,
        database: Database,
        held: Lease,
        executor: Executor,
        clock: Clock,
        serves: Collection[int] = (),
    ) -> None:
        assert held.role
        self.role = held.role
        self.yielded = False  # an engine that outranks this one wants the lease
        self._folder, self._database, self._executor, self._clock = folder, database, executor, clock
        self._epoch, self._stamp, self._covered = held.epoch, held.stamp, held.covered
        self._scope = Scope(held.role, serves)
        self._backfills, self._chores = Backfills(), Chores()
        self._ranks = Ranks(Viewer(folder, database, clock) if held.role.full else None)
        self._attempts: dict[int, Attempt] = {}
        self._pools: dict[str, int] = {}
        self._next_beat = self._rollover = 0.0
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.callback(self._release)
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
        return self._executor.is_sweeping or State.KILLING in states

    @property
    def is_busy(self) -> bool:
        """Whether something in its scope is running."""
        return any(key in self._scope for key in self._attempts)

    def step(self, at_most: float = HEARTBEAT_SECONDS) -> None:
        """Sleep until something happens, but no longer than so many real seconds, and deal with it."""
        rare = min(self._rollover, self._window.next_slide)
        timer = min(self._dispatcher.next_timer() or rare, rare)
        until_timer = (timer - self._clock.now()) / self._clock.speed
        until_chore = at_most if self._chores.wait is None else self._chores.wait
        seconds = max(0, min(at_most, until_timer, until_chore, self._next_beat - time.monotonic()))
        ended = self._executor.wait(0 if self._backfills.due else seconds, self._doorbell.fd)
        now = self._clock.now()
        attentive = (
            self._doorbell.has_rung()
            or time.monotonic() >= self._next_beat
            or self._backfills.due
            or self._chores.wait == 0
            or now >= rare
            or self._was_down(now)
            or went_back(self._covered, now)
        )
        if self._resize() or ended or attentive or now >= timer:
            self._tick(ended, attentive=attentive)

    def _recover(self) -> None:
        """Load the state, and take over what an earlier engine left running."""
        with self._database.write() as connection:
            self._stamp += 1
            lease.renew(connection, self._epoch, self._stamp, None)
            instances.unqueue(connection, self._stamp)
            self._catalog = Catalog(connection)
            self._dispatcher = Dispatcher(self._catalog.nodes, self._pools)
            self._window = Window.open(connection, self._dispatcher, self._scope, self._clock.now())
            self._attempts = {attempt.instance: attempt for attempt in attempts.unfinished(connection)}
            for key, node in earlier_definitions(connection, self._catalog, self._attempts.values()):
                self._dispatcher.began_as(key, node)
        self._share()
        for key, attempt in self._attempts.items():
            instance = self._dispatcher.instances[key]
            job = job_for(instance, self._catalog, self._folder.root)
            self._executor.adopt(attempt, job, stopping=instance.state is State.KILLING)
            _log.info("%s adopted", job.instance)
        ended = self._executor.wait(0, self._doorbell.fd)
        self._resize()
        self._tick(ended, attentive=True)

    def _resize(self) -> bool:
        """A pool that no worker serves has no slots, so its instances show as queued and not as running."""
        settings, before = self._catalog.settings, self._pools
        self._pools = settings.pools
        if self._executor.trouble:
            self._pools = dict.fromkeys(self._pools, 0)
        elif settings.broker:
            self._pools = {pool: slots * self._executor.serves(pool) for pool, slots in self._pools.items()}
        self._dispatcher.resize(self._pools)
        return self._pools != before

    def _tick(self, ended: Sequence[tuple[int, Outcome]], *, attentive: bool) -> None:
        catalog, stamp = self._catalog, self._stamp + 1
        with self._database.write() as connection:
            lease.renew(connection, self._epoch, self._stamp, None)  # or its stale memory would meet new rows
            now = self._clock.now()
            attempts.end(connection, [self._end(key, outcome) for key, outcome in ended])
            attentive = attentive or went_back(self._covered, now)
            changed = attentive and self._attend(Ledger(connection, catalog, now, stamp))
            step = self._dispatcher.advance(now)
            begun = [self._begin(instance, now) for instance in step.start]
            changed |= self._flush(connection, stamp)
            attempts.add(connection, [attempt for attempt, _ in begun])
            self._stamp = stamp if changed or ended else self._stamp
            self._covered = now if self.role.full else self._covered
            lease.renew(connection, self._epoch, self._stamp, self._covered)
        for attempt, job in begun:
            self._executor.start(attempt, job)
            _log.info("%s started, attempt %s", job.instance, attempt.number)
        if begun:
            self._chores.give_way()
        if attentive:
            self._ranks.ask()
        if attentive or step.time_out:
            for key in self._attempts:
                if self._dispatcher.instances[key].state is State.KILLING:
                    self._executor.stop(key)
        if self._catalog is not catalog:
            self._share()

    def _end(self, key: int, outcome: Outcome) -> Attempt:
        attempt = self._attempts.pop(key)
        outcome = replace(outcome, at=attempt.started) if outcome.at < attempt.started else outcome
        state, reason = self._dispatcher.instances[key].verdict(outcome)
        self._dispatcher.end(key, outcome)
        if key not in self._scope:
            self._dispatcher.drop(key)
        if _log.isEnabledFor(logging.INFO):
            _log.info("%s %s%s", self._catalog.id_of(key), state, f": {reason}" if reason else "")
        return attempt._replace(state=state, finished=outcome.at, exit_code=outcome.exit_code, reason=reason)

    def _begin(self, instance: Instance, now: float) -> tuple[Attempt, Job]:
        job = job_for(instance, self._catalog, self._folder.root)
        instance.values = json.dumps(job.values)
        attempt = self._attempts[instance.key] = attempt_for(instance, self._catalog, now)
        return attempt, job

    def _flush(self, connection: Connection, stamp: int) -> bool:
        changed, self._dispatcher.changed = self._dispatcher.changed, {}
        instances.save(connection, changed.values(), stamp)
        self._backfills.notice(changed.values())
        return bool(changed)

    def _attend(self, ledger: Ledger) -> bool:
        """The rare work: new days, downtime, requests and backfills. Returns whether anything changed."""
        connection, now = ledger.connection, ledger.now
        self._flush(connection, ledger.stamp)
        first, is_new_day = not self._next_beat, now >= self._rollover
        self._next_beat = time.monotonic() + HEARTBEAT_SECONDS
        if went_back(self._covered, now) or (first and has_future_deploy(ledger)):
            undo_future(ledger)
            self._covered = self._covered and now
            is_new_day = True
        if is_new_day:
            (store_through_today if self.role.full else roll_over)(ledger)
        if self.role.full and (first or self._was_down(now)):
            catch_up(ledger, self._covered)
        answered = answer_requests(ledger, self._scope)
        if first or answered or self._backfills.due:
            answered |= self._backfills.advance(ledger)
        if is_redefined := ledger.catalog is not self._catalog:
            self._catalog = ledger.catalog
            self._dispatcher.redefine(self._catalog.nodes, self._pools)
            self._resize()
        if is_new_day or answered:
            self._rollover = max(next_rollover(self._catalog.zones, now), now + 1)
        if self.role is not Role.SERVE:
            self.yielded = lease.read(connection).is_wanted()
        if self.role.full:
            self._do_chores(ledger, afresh=is_new_day or is_redefined)
        elif first or answered or ledger.touched:
            ledger.touched |= self._scope.refresh(connection, self._catalog)
        self._window.reload(connection, ledger.touched, self._attempts)
        has_slid = self._window.slide(connection, now)
        for key in ledger.hurried:
            self._executor.hurry(key)
        if first or answered or ledger.touched or ledger.replanned or has_slid or self._ranks.has_news:
            self._rank(ledger)
        return answered or bool(ledger.touched) or ledger.is_reshaped

    def _do_chores(self, ledger: Ledger, *, afresh: bool) -> None:
        if afresh or (ledger.replanned and Errand.TOMORROW in self._chores):
            self._chores.set(Errand.TOMORROW, store_tomorrow() if store_through_today(ledger) else None)
        if afresh:
            self._chores.set(Errand.RETENTION, purge(self._folder))
        if afresh or self._chores.wait == 0:
            self._chores.work(ledger)

    def _rank(self, ledger: Ledger) -> None:
        if self.role is Role.BRIEF:
            return
        days = {each.day for each in self._dispatcher.instances.values() if each.backfill is None}
        if self.role.full:
            first, last = horizon(self._catalog.zones, ledger.now)
            days.update(days_between(first, last - DAY if Errand.TOMORROW in self._chores else last))
        if (urgencies := self._ranks.refresh(ledger, days)) is not None:
            self._dispatcher.rerank(urgencies)

    def _was_down(self, now: float) -> bool:
        limit = _DOWNTIME_SECONDS * self._clock.speed
        return self.role.full and self._covered is not None and now - self._covered > limit

    def _share(self) -> None:
        try:
            self._folder.share_with(self._catalog.settings.state_group)
        except RefusedError as error:
            _log.warning("%s", error)

    def _release(self) -> None:
        with suppress(UnreachableError), self._database.write() as connection:
            if lease.release(connection, self._epoch):
                stamp = lease.read(connection).stamp + 1
                instances.unqueue(connection, stamp)
                lease.note(connection, stamp=stamp)
