"""Takes alerts from the outbox to their channels, at least once."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple

from dawnline.core.alerts.backlog import ChannelBacklog, by_channel, read_backlog
from dawnline.core.alerts.causes import Fault, SendFailure
from dawnline.core.alerts.deliveries import Delivery, OutboxChange
from dawnline.core.alerts.forms import Composer
from dawnline.core.alerts.pacing import Pacing
from dawnline.core.alerts.quiet_hours import end_of_quiet_hours
from dawnline.core.alerts.sender import Sender
from dawnline.core.alerts.titles import title_of
from dawnline.core.errors import UnreachableError
from dawnline.core.project.definitions import Channel
from dawnline.core.project.names import fold
from dawnline.core.store import lease, outbox
from dawnline.core.store.outbox import Alert, AlertKind, AlertState, Tone
from dawnline.core.store.snapshot import Snapshot, Viewer

_log = logging.getLogger(__name__)
_CLOSING_SECONDS = 5


class _Errand(NamedTuple):
    channel: Channel
    delivery: Delivery


class Courier:
    """A channel has a thread for as long as it has something due, so one that hangs delays no other."""

    def __init__(self, viewer: Viewer, epoch: int) -> None:
        self._viewer, self._epoch = viewer, epoch
        self._sender = Sender(viewer.folder.root)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._failed_here: set[int | None] = set()  # a new engine tries the others again at once
        self._outages: dict[str, tuple[float, float]] = {}  # when a channel was found down, and its next try
        self._is_hurried = False

    def send_due(self) -> bool:
        """Start sending, without waiting for a channel or a writer. Return whether any alert is pending."""
        steps, has_pending = self._next_steps()
        with self._lock:
            for name in steps:
                if not self._is_served(name) and not self._closed.is_set():
                    thread = threading.Thread(target=self._serve, args=(name,), name="courier", daemon=True)
                    thread.start()
                    self._threads[name] = thread
        return has_pending or bool(steps)

    def finish(self, seconds: float, *, hurry: bool = False) -> None:
        """Return once all that is due has had its try, or after `seconds`. With `hurry`, digests are due."""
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
        """A send that this cuts short stays pending, and counts as no try."""
        with self._lock:
            self._closed.set()
        self._sender.close()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads.values():
            thread.join(max(0, deadline - time.monotonic()))

    def _is_served(self, name: str) -> bool:
        return name in self._threads and self._threads[name].is_alive()

    def _serve(self, name: str) -> None:
        while step := self._next_steps(only=name)[0].get(name):
            if isinstance(step, OutboxChange):
                self._record(step)
            else:
                self._try(name, step)

    def _next_steps(self, only: str | None = None) -> tuple[dict[str, _Errand | OutboxChange], bool]:
        """Return what to do for each channel, by its folded name, and whether any alert is pending."""
        if self._closed.is_set():
            return {}, False
        steps = {}
        try:
            with self._viewer.look() as look:
                if look.lease.epoch != self._epoch:
                    return {}, False
                pending = by_channel(outbox.pending(look.connection))
                incidents = by_channel(outbox.with_open_incident(look.connection))
                names = (
                    [only] if only else [name for name in pending | incidents if not self._is_served(name)]
                )
                for name in names:
                    backlog = read_backlog(look, name, pending.get(name, []), incidents.get(name, []))
                    if step := self._next_step(look, name, backlog):
                        steps[name] = step
        except UnreachableError:  # The engine reports it, and the alerts stay in the outbox.
            return {}, True
        return steps, bool(pending)

    def _next_step(self, look: Snapshot, name: str, backlog: ChannelBacklog) -> _Errand | OutboxChange | None:
        settings, now = look.catalog.settings, look.now
        channel = next((each for each in settings.channels.values() if fold(each.name) == name), None)
        if channel is None:
            return _abandoned(backlog)
        if stale := backlog.stale():
            return OutboxChange(stale)
        if (ended := backlog.ended_incidents()) and not any(alert.is_ending for alert in backlog.pending):
            return OutboxChange(added=[_closing_alert(ended, settings.project, now)])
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
        composer = Composer(backlog, look.catalog, str(self._viewer.folder.root), now)
        return _Errand(channel, Delivery(batch, backlog, composer))

    def _due_of(self, alert: Alert, now: float) -> float:
        clock_went_back = (alert.tried or alert.created) > now
        if clock_went_back or (alert.tries and alert.id not in self._failed_here):
            return now
        return alert.due

    def _try(self, name: str, errand: _Errand) -> None:
        channel, delivery = errand
        result = self._sender.send(channel, delivery.message)
        clock = self._viewer.clock
        now = clock.now()
        numbers = {alert.id for alert in delivery.batch}
        if not isinstance(result, SendFailure):
            self._record(delivery.succeeded(result, now))
            self._failed_here -= numbers
        elif not self._closed.is_set():
            change = delivery.failed(result, now, clock.speed)
            self._failed_here |= numbers
            if result.fault is Fault.CHANNEL:
                self._outages[name] = now, change.saved[0].due
            if change.digest:
                _log.warning("the channel %s refused an alert: %s", channel.name, result.cause)
            self._record(change)

    def _record(self, change: OutboxChange) -> None:
        """Keep trying: with a full disk, giving up would send the same message again and again."""
        while True:
            with suppress(UnreachableError):
                with self._viewer.database.write() as connection:
                    if lease.read(connection).epoch == self._epoch:
                        change.store(connection)
                return
            if self._closed.wait(1):
                return


def _abandoned(backlog: ChannelBacklog) -> OutboxChange | None:
    why = "the channel has been removed"
    changed = [replace(alert, state=AlertState.DROPPED, error=why) for alert in backlog.pending]
    changed += [replace(alert, incident=None) for alert in backlog.incidents]
    return OutboxChange(changed) if changed else None


def _closing_alert(ended: list[Alert], project: str, now: float) -> Alert:
    """Write the recovery for incidents that have none, such as that of a slow task which has ended."""
    titles = [alert.title.removeprefix(f"[{project}] ") for alert in ended]
    title = title_of(project, ["No longer a problem"], titles[0])
    body = "\n  ".join(["These problems are over:", *titles])
    return Alert(ended[0].channel, (), Tone.SUCCESS, title, body, now, now, kind=AlertKind.RECOVERY)
