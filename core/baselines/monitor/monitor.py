"""Runs the thread that reviews the baselines whenever something changes, and starts deliveries."""

import logging
import threading
import time
from copy import copy
from dataclasses import replace
from math import inf
from typing import Self

from dawnline.core.baselines.alerts.delivery_service import DeliveryService
from dawnline.core.baselines.forecast.events import next_due
from dawnline.core.baselines.live import last_forecast
from dawnline.core.baselines.live.forecast_process import ForecastProcess
from dawnline.core.baselines.monitor.debounce import Debounce
from dawnline.core.baselines.monitor.heartbeat import HeartbeatCaller
from dawnline.core.baselines.monitor.log_excerpts import LogExcerpts
from dawnline.core.baselines.monitor.message_plan import plan_messages
from dawnline.core.baselines.monitor.messages import AlertWriter
from dawnline.core.baselines.monitor.review import Review, review
from dawnline.core.common.errors import DawnlineError
from dawnline.core.store import events, instances, lease, outbox, promise_records, workers
from dawnline.core.store.lease import Role
from dawnline.core.store.outbox import AlertKind
from dawnline.core.store.snapshot import Store

_log = logging.getLogger("dawnline.core.engine")
_POLL_SECONDS = 1.0
# These are the pauses between reviews when nothing changes and only time passes.
_RUNNING_SECONDS = 2.0
_IDLE_SECONDS = 30.0
# A review of 100,000 instances takes 3 seconds, so a longer review is followed by a longer rest.
_REST_FACTOR = 10  # the rest is this many times as long as the review
_LONGEST_REST_SECONDS = 3.0
_IDLE_REST_FACTOR = 1000  # used instead while nothing runs, changes or becomes due
_MAX_OPEN_INSTANCES = 20_000  # with more, a command would wait too long for the review at its exit
_LAST_DELIVERY_SECONDS = 8  # the wait for alerts at exit; it is short, as the lease is not renewed


class BaselineMonitor:
    """Watches the baselines for as long as one engine holds the lease.

    If a command such as `run` started the engine, one last review runs when the command ends.
    """

    def __init__(self, store: Store, role: Role, epoch: int) -> None:
        self._store = store
        self._role = role
        self._epoch = epoch
        self._forecast_process = ForecastProcess(store)
        self._deliveries = DeliveryService(store, epoch)
        self._heartbeat = HeartbeatCaller(store, epoch)
        self._change_number = -1  # of the last review
        self._debounce = Debounce(-1, 0)
        self._live_workers: set[str] = set()
        # Both are assumed until a review shows otherwise.
        self._is_busy = True
        self._has_alerts = True
        # These four are times on the monotonic clock.
        self._earliest_review = 0.0
        self._latest_review = 0.0
        self._next_send = 0.0
        self._close_process_at = inf  # an idle forecast process is ended to free its memory
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="baseline-monitor", daemon=True)
        self._last_error: str | None = None

    def __enter__(self) -> Self:
        if self._role is not Role.BRIEF:
            self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stopping.set()
        self._forecast_process.close()
        if self._thread.is_alive():
            self._thread.join()
        try:
            if not self._role.full and failure is None and self._should_review_at_exit():
                self._forecast_process.close()  # the thread may have started it again
                self._forecast_process = ForecastProcess(self._store, in_process=True)
                self._run_round(last=True)
                if self._role is Role.LIMITED:
                    self._deliveries.finish(_LAST_DELIVERY_SECONDS, hurry=True)
        finally:
            self._forecast_process.close()
            self._deliveries.close()

    def review_now(self) -> Review:
        """Review the baselines, and store the resulting records, events and alert messages."""
        result = self._forecast_process.call(review, self._change_number, served=self._role.full)
        with self._store.snapshot() as snapshot:
            live = events.open_events(snapshot.connection)
            must_save = bool(
                result.observations or result.records_to_save or result.records_to_delete or live
            )
            # Masking a thousand logs takes seconds, so it is done before taking the write lock.
            expected = plan_messages(live, result.observations, snapshot.catalog, snapshot.now)
            logs = LogExcerpts(snapshot, self._store.folder)
            excerpts = {key: logs.of_instance(key) for key in expected.instances}
        if self._forecast_process.has_child and self._role.full:
            with self._store.database.write() as connection:
                lease.require(connection, self._epoch)
                last_forecast.save(connection, result.at, result.views.values())
        if must_save:
            with self._store.database.write() as connection:
                lease.require(connection, self._epoch)
                snapshot = replace(snapshot, connection=connection)
                self._save_review(result, AlertWriter(snapshot, self._store.folder, result.views, excerpts))
        with self._store.database.read() as connection:
            live = events.open_events(connection)
        due = next_due(live, snapshot.catalog.settings.alerts, snapshot.now)
        result.next_escalation = min((event.escalation_due or inf for event in live), default=inf)
        self._has_alerts = True  # an event that has ended can leave an incident to close
        result.steady_until = min(result.steady_until, due)
        self._change_number = result.change_number
        self._is_busy = result.is_running
        return result

    def _should_review_at_exit(self) -> bool:
        """Return whether to review at exit. A brief command leaves a long review to the next engine."""
        with self._store.database.read() as connection:
            return self._role is Role.LIMITED or not instances.more_open_than(connection, _MAX_OPEN_INSTANCES)

    def _save_review(self, result: Review, writer: AlertWriter) -> None:
        connection = writer.snapshot.connection
        promise_records.remove(connection, result.records_to_delete)
        promise_records.save(connection, result.records_to_save)
        live = events.open_events(connection)
        before = {event.id: copy(event) for event in live}
        plan = plan_messages(live, result.observations, writer.snapshot.catalog, writer.snapshot.now)
        for event in live:
            if event != before.get(event.id):
                events.save(connection, event)
        waiting = {(alert.channel, event) for alert in outbox.pending(connection) for event in alert.events}
        alerts = writer.recovery(plan.recovered, live)
        for report in plan.problems:
            # Send no reminder while an earlier message about the cause still waits for delivery.
            for alert in writer.problem(report):
                if alert.kind is not AlertKind.REMINDER or (alert.channel, report.cause[0].id) not in waiting:
                    alerts.append(alert)
        for escalation in plan.escalations:
            alerts += writer.escalation(escalation)
        outbox.add(connection, alerts)
        for title in dict.fromkeys(alert.title for alert in alerts):
            _log.info("alert: %s", title)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._run_round(last=False)
            self._stopping.wait(_POLL_SECONDS / (2 if self._is_busy else 1))

    def _run_round(self, *, last: bool) -> None:
        """Run one round, and log its errors. Scheduling and delivery go on even if reviews fail."""
        steps = (
            [self.review_now]
            if last
            else [self._heartbeat.beat_if_due, self._review_if_due, self._send_alerts]
        )
        for step in steps:
            try:
                step()
            except Exception as error:
                if str(error) != self._last_error and (last or not self._stopping.is_set()):
                    unexpected = not isinstance(error, DawnlineError)
                    _log.error("cannot watch the baselines: %s", error, exc_info=unexpected)
                self._last_error = str(error)
                self._earliest_review = time.monotonic() + _RUNNING_SECONDS

    def _send_alerts(self) -> None:
        began = time.monotonic()
        if (self._has_alerts or self._last_error) and began >= self._next_send:
            self._has_alerts = self._deliveries.send_due()
            # Thousands of alerts can wait all night, and reading them must not keep a core busy.
            self._next_send = began + min(_LONGEST_REST_SECONDS, (time.monotonic() - began) * _REST_FACTOR)

    def _review_if_due(self) -> None:
        began = time.monotonic()
        if began < self._earliest_review:
            return
        with self._store.database.read() as connection:
            change_number = lease.read(connection).change_number
            changed = change_number != self._change_number
            if self._store.database.is_shared:
                everyone = workers.read(connection).values()
                alive = {each.name for each in everyone if each.silence <= workers.LOST_SECONDS}
                changed = changed or alive != self._live_workers
                self._live_workers = alive
        if self._debounce.should_wait(change_number, began):
            return
        if changed or began >= self._latest_review:
            result = self.review_now()
            self._plan_next_review(result, time.monotonic() - began)
            self._last_error = None
        elif began >= self._close_process_at:
            self._forecast_process.close()

    def _plan_next_review(self, result: Review, took: float) -> None:
        """Set the earliest and latest time of the next review. The last one lasted `took` seconds."""
        clock = self._store.clock
        now = time.monotonic()
        self._debounce = Debounce(result.change_number, took)
        pause = (_RUNNING_SECONDS if result.is_running else _IDLE_SECONDS) / clock.speed - took
        if not result.is_running:
            steady_seconds = (result.steady_until - clock.now()) / clock.speed
            pause = max(pause, min(took * _IDLE_REST_FACTOR, steady_seconds))
        pause = min(pause, (result.next_escalation - clock.now()) / clock.speed)
        self._earliest_review = now + min(_LONGEST_REST_SECONDS, took * _REST_FACTOR)
        self._latest_review = now + pause
        self._close_process_at = now + _IDLE_SECONDS / 2 if pause > 2 * _IDLE_SECONDS else inf
