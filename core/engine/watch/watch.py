"""The thread that reviews the baselines whenever something changes, and sees alerts delivered."""

import logging
import threading
import time
from copy import copy
from dataclasses import replace
from math import inf
from typing import Self

from dawnline.core.alerts.courier import Courier
from dawnline.core.baselines.events import next_due, update
from dawnline.core.engine.watch.log_excerpts import LogExcerpts
from dawnline.core.engine.watch.lull import Lull
from dawnline.core.engine.watch.messages import Writer
from dawnline.core.engine.watch.pulse import Pulse
from dawnline.core.engine.watch.review import Review, review
from dawnline.core.errors import DawnlineError
from dawnline.core.forecasting import last_forecast
from dawnline.core.forecasting.sidecar import Sidecar
from dawnline.core.store import events, instances, lease, outbox, records, workers
from dawnline.core.store.lease import Role
from dawnline.core.store.outbox import AlertKind
from dawnline.core.store.snapshot import Viewer

_log = logging.getLogger(__name__)
_POLL_SECONDS = 1.0
_RUNNING_SECONDS, _IDLE_SECONDS = 2.0, 30.0  # between reviews when only time passes
_REST, _LONGEST_REST = 10, 3.0  # after a review: times as long as it took, and in seconds
_IDLE_REST = 1000  # the same while nothing runs, changes or falls due
_HUGE = 20_000  # open instances
_LAST_DELIVERY_SECONDS = 8  # no heartbeat goes out meanwhile


class Watch:
    """Lasts as long as one engine's lease. A command's own engine gets a last review as it ends."""

    def __init__(self, viewer: Viewer, role: Role, epoch: int) -> None:
        self._viewer, self._role, self._epoch = viewer, role, epoch
        self._sidecar, self._courier = Sidecar(viewer), Courier(viewer, epoch)
        self._pulse = Pulse(viewer, epoch)
        self._stamp, self._lull = -1, Lull(-1, 0)
        self._crew: set[str] = set()
        self._is_busy = self._has_mail = True  # until a review shows otherwise
        self._not_before = self._not_after = self._next_send = 0.0
        self._needed_until = inf  # after which the process that forecasts may give its memory back
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)
        self._trouble: str | None = None

    def __enter__(self) -> Self:
        if self._role is not Role.BRIEF:
            self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stopping.set()
        self._sidecar.close()
        if self._thread.is_alive():
            self._thread.join()
        try:
            if not self._role.full and failure is None and self._can_afford_review():
                self._sidecar.close()  # the thread may have started it again
                self._sidecar = Sidecar(self._viewer, alone=True)
                self._guarded(last=True)
                if self._role is Role.LIMITED:
                    self._courier.finish(_LAST_DELIVERY_SECONDS, hurry=True)
        finally:
            self._sidecar.close()
            self._courier.close()

    def look(self) -> Review:
        """Review now, and store what follows from it."""
        found = self._sidecar.call(review, self._stamp, served=self._role.full)
        with self._viewer.look() as look:
            live = events.live(look.connection)
            is_quiet = not (found.sightings or found.to_record or found.to_forget or live)
            # Masking a thousand logs takes seconds, so it is done before the engine has to wait for us.
            expected = update(live, found.sightings, look.catalog.settings.alerts, look.now)
            logs = LogExcerpts(look, self._viewer.folder)
            keys = [cause[0].instance for cause in expected.causes]
            excerpts = {key: logs.of_instance(key) for key in keys if key}
        if self._sidecar.is_apart and self._role.full:
            with self._viewer.database.write() as connection:
                lease.require(connection, self._epoch)
                last_forecast.save(connection, found.at, found.outlooks.values())
        if not is_quiet:
            with self._viewer.database.write() as connection:
                lease.require(connection, self._epoch)
                look = replace(look, connection=connection)
                self._store(found, Writer(look, self._viewer.folder, found.outlooks, excerpts))
        with self._viewer.database.read() as connection:
            due = next_due(events.live(connection), look.catalog.settings.alerts, look.now)
        self._has_mail = True  # an event that has ended can leave an incident to close
        found.steady_until = min(found.steady_until, due)
        self._stamp, self._is_busy = found.stamp, found.is_running
        return found

    def _can_afford_review(self) -> bool:
        """No operation waits seconds for one: the next engine makes up for it."""
        with self._viewer.database.read() as connection:
            return self._role is Role.LIMITED or not instances.more_open_than(connection, _HUGE)

    def _store(self, found: Review, writer: Writer) -> None:
        connection, settings = writer.look.connection, writer.look.catalog.settings
        records.remove(connection, found.to_forget)
        records.save(connection, found.to_record)
        live = events.live(connection)
        before = {event.id: copy(event) for event in live}
        news = update(live, found.sightings, settings.alerts, writer.look.now)
        for event in live:
            if event != before.get(event.id):
                events.save(connection, event)
        waiting = {(alert.channel, event) for alert in outbox.pending(connection) for event in alert.events}
        alerts = writer.recovery(news.recovered)
        for cause in news.causes:
            # A reminder adds nothing to a message that has yet to arrive.
            for alert in writer.trouble(cause):
                if alert.kind is not AlertKind.REMINDER or (alert.channel, cause[0].id) not in waiting:
                    alerts.append(alert)
        outbox.add(connection, alerts)
        for title in dict.fromkeys(alert.title for alert in alerts):
            _log.info("alert: %s", title)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._guarded(last=False)
            self._stopping.wait(_POLL_SECONDS / (2 if self._is_busy else 1))

    def _guarded(self, *, last: bool) -> None:
        """Whatever goes wrong here, scheduling goes on, and delivery goes on without reviews."""
        steps = [self.look] if last else [self._pulse.beat_if_due, self._look_if_due, self._send]
        for step in steps:
            try:
                step()
            except Exception as error:
                if str(error) != self._trouble and (last or not self._stopping.is_set()):
                    unexpected = not isinstance(error, DawnlineError)
                    _log.error("cannot watch the baselines: %s", error, exc_info=unexpected)
                self._trouble, self._not_before = str(error), time.monotonic() + _RUNNING_SECONDS

    def _send(self) -> None:
        began = time.monotonic()
        if (self._has_mail or self._trouble) and began >= self._next_send:
            self._has_mail = self._courier.send_due()
            # Thousands of alerts can wait all night, and reading them must not keep a core busy.
            self._next_send = began + min(_LONGEST_REST, (time.monotonic() - began) * _REST)

    def _look_if_due(self) -> None:
        began = time.monotonic()
        if began < self._not_before:
            return
        with self._viewer.database.read() as connection:
            stamp = lease.read(connection).stamp
            changed = stamp != self._stamp
            if self._viewer.database.is_shared:
                everyone, before = workers.read(connection).values(), self._crew
                self._crew = {each.name for each in everyone if each.silence <= workers.LOST_SECONDS}
                changed |= self._crew != before
        if self._lull.is_awaited(stamp, began):
            return
        if changed or began >= self._not_after:
            found = self.look()
            self._rest(found, time.monotonic() - began)
            self._trouble = None
        elif began >= self._needed_until:
            self._sidecar.close()

    def _rest(self, found: Review, took: float) -> None:
        clock, now = self._viewer.clock, time.monotonic()
        self._lull = Lull(found.stamp, took)
        pause = (_RUNNING_SECONDS if found.is_running else _IDLE_SECONDS) / clock.speed - took
        if not found.is_running:
            pause = max(pause, min(took * _IDLE_REST, (found.steady_until - clock.now()) / clock.speed))
        self._not_before, self._not_after = now + min(_LONGEST_REST, took * _REST), now + pause
        self._needed_until = now + _IDLE_SECONDS / 2 if pause > 2 * _IDLE_SECONDS else inf
