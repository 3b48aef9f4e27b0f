"""Sends the alerts in the outbox to their channels. Each is sent at least once."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.alerts.backlog import ChannelBacklog, by_channel, read_backlog
from dawnline.core.baselines.alerts.composer import MessageComposer
from dawnline.core.baselines.alerts.deliveries import Delivery, OutboxChange
from dawnline.core.baselines.alerts.failure_causes import Fault, SendFailure
from dawnline.core.baselines.alerts.pacing import Pacing
from dawnline.core.baselines.alerts.quiet_hours import end_of_quiet_hours
from dawnline.core.baselines.alerts.sender import Sender
from dawnline.core.baselines.alerts.titles import title_label, title_of
from dawnline.core.common.errors import UnreachableError
from dawnline.core.common.names import fold
from dawnline.core.model.definitions import Channel, Settings
from dawnline.core.store import lease, outbox
from dawnline.core.store.outbox import Alert, AlertKind, AlertState, Tone
from dawnline.core.store.snapshot import Snapshot, Store

_log = logging.getLogger(__name__)
_CLOSING_SECONDS = 5


class _ChannelDelivery(NamedTuple):
    channel: Channel
    delivery: Delivery


class DeliveryService:
    """Sends each channel's messages in its own thread, so that a channel that hangs delays no other."""

    def __init__(self, store: Store, epoch: int) -> None:
        self._store = store
        self._epoch = epoch
        self._sender = Sender(store.folder.root)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._failed_alert_ids: set[int | None] = set()  # the alerts that this engine failed to send
        # For each channel that was down, this has the time of the failure and the time of the next try.
        self._outages: dict[str, tuple[float, float]] = {}
        self._is_hurried = False

    def send_due(self) -> bool:
        """Start a thread for each channel with work, without blocking. Return whether alerts are pending."""
        steps, has_pending = self._next_steps()
        with self._lock:
            for name in steps:
                if not self._has_live_thread(name) and not self._closed.is_set():
                    thread = threading.Thread(
                        target=self._run_channel, args=(name,), name="delivery", daemon=True
                    )
                    thread.start()
                    self._threads[name] = thread
        return has_pending or bool(steps)

    def finish(self, seconds: float, *, hurry: bool = False) -> None:
        """Wait until every due message has been tried, for at most `seconds`.

        With `hurry`, alerts do not wait to be collected into a digest.
        """
        self._is_hurried = hurry
        deadline = time.monotonic() + seconds
        while True:
            self.send_due()
            if not self._threads:
                return
            for thread in self._threads.values():
                thread.join(max(0, deadline - time.monotonic()))
            if time.monotonic() >= deadline:
                return
            self._threads.clear()

    def close(self) -> None:
        """Stop sending. A message that this interrupts stays pending, and the try is not counted."""
        with self._lock:
            self._closed.set()
        self._sender.close()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))

    def _has_live_thread(self, name: str) -> bool:
        return name in self._threads and self._threads[name].is_alive()

    def _run_channel(self, name: str) -> None:
        while True:
            steps, _ = self._next_steps(only=name)
            step = steps.get(name)
            if step is None:
                return
            if isinstance(step, OutboxChange):
                self._record(step)
            else:
                self._try_delivery(name, step)

    def _next_steps(self, only: str | None = None) -> tuple[dict[str, _ChannelDelivery | OutboxChange], bool]:
        """Return what to do for each channel, by its folded name, and whether any alert is pending."""
        if self._closed.is_set():
            return {}, False
        steps = {}
        try:
            with self._store.snapshot() as snapshot:
                if snapshot.lease.epoch != self._epoch:
                    return {}, False
                pending = by_channel(outbox.pending(snapshot.connection))
                incidents = by_channel(outbox.with_open_incident(snapshot.connection))
                if only:
                    names = [only]
                else:
                    names = [name for name in pending | incidents if not self._has_live_thread(name)]
                for name in names:
                    backlog = read_backlog(snapshot, name, pending.get(name, []), incidents.get(name, []))
                    if step := self._next_step(snapshot, name, backlog):
                        steps[name] = step
        except UnreachableError:  # The engine reports it, and the alerts stay in the outbox.
            return {}, True
        return steps, bool(pending)

    def _next_step(
        self, snapshot: Snapshot, name: str, backlog: ChannelBacklog
    ) -> _ChannelDelivery | OutboxChange | None:
        """Return the channel's next message to send, or a change of its outbox, or None if it must wait."""
        settings = snapshot.catalog.settings
        now = snapshot.now
        channel = next((each for each in settings.channels.values() if fold(each.name) == name), None)
        if channel is None:
            return _drop_removed_channel(backlog)
        if obsolete := backlog.obsolete():
            return OutboxChange(obsolete)
        ended = backlog.ended_incidents()
        if ended and not any(alert.is_ending for alert in backlog.pending):
            return OutboxChange(added=[_closing_alert(ended, settings, now)])
        quiet_until = end_of_quiet_hours(channel, now, settings.timezone)
        if quiet_until > now:
            deferred = [
                replace(alert, due=quiet_until) for alert in backlog.pending if alert.due < quiet_until
            ]
            return OutboxChange(deferred) if deferred else None
        found_down, next_try = self._outages.get(name, (inf, inf))
        if found_down <= now < next_try:
            return None
        pacing = Pacing(backlog, now, settings.alerts.repeat_every, lambda alert: self._due_of(alert, now))
        batch = pacing.next_batch(hurry=self._is_hurried)
        if not batch:
            return None
        composer = MessageComposer(backlog, snapshot.catalog, str(self._store.folder.root), now)
        return _ChannelDelivery(channel, Delivery(batch, backlog, composer))

    def _due_of(self, alert: Alert, now: float) -> float:
        """Return when the alert may be tried. If an earlier engine failed to send it, that is at once."""
        clock_went_back = (alert.tried or alert.created) > now
        if clock_went_back or (alert.tries and alert.id not in self._failed_alert_ids):
            return now
        return alert.due

    def _try_delivery(self, name: str, step: _ChannelDelivery) -> None:
        channel, delivery = step
        result = self._sender.send(channel, delivery.message)
        clock = self._store.clock
        now = clock.now()
        alert_ids = {alert.id for alert in delivery.batch}
        if not isinstance(result, SendFailure):
            self._record(delivery.succeeded(result, now))
            self._failed_alert_ids -= alert_ids
        elif not self._closed.is_set():
            change = delivery.failed(result, now, clock.speed)
            self._failed_alert_ids |= alert_ids
            if result.fault is Fault.CHANNEL:
                self._outages[name] = now, change.saved[0].due
            if change.digest:
                _log.warning("the channel %s refused an alert: %s", channel.name, result.cause)
            self._record(change)

    def _record(self, change: OutboxChange) -> None:
        """Store the change, retrying until that works. Otherwise, on a full disk, a message is sent twice."""
        while True:
            with suppress(UnreachableError):
                with self._store.database.write() as connection:
                    if lease.read(connection).epoch == self._epoch:
                        change.store(connection)
                return
            if self._closed.wait(1):
                return


def _drop_removed_channel(backlog: ChannelBacklog) -> OutboxChange | None:
    why = "the channel has been removed"
    changed = [replace(alert, state=AlertState.DROPPED, error=why) for alert in backlog.pending]
    changed += [replace(alert, incident=None) for alert in backlog.incidents]
    return OutboxChange(changed) if changed else None


def _closing_alert(ended: list[Alert], settings: Settings, now: float) -> Alert:
    """Return a recovery that closes incidents with no recovery of their own, such as for a slow task."""
    titles = [alert.title.removeprefix(title_label(settings)) for alert in ended]
    title = title_of(settings, ["No longer a problem"], titles[0])
    body = "\n  ".join(["These problems are over:", *titles])
    return Alert(ended[0].channel, (), Tone.SUCCESS, title, body, now, now, kind=AlertKind.RECOVERY)
