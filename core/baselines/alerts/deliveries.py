"""Describes one try to send a message, and what its result changes in the outbox."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from sqlalchemy import Connection

from dawnline.core.baselines.alerts.backlog import ChannelBacklog
from dawnline.core.baselines.alerts.composer import MessageComposer
from dawnline.core.baselines.alerts.failure_causes import Fault, SendFailure
from dawnline.core.baselines.alerts.outgoing import OutgoingMessage, Receipt
from dawnline.core.store import outbox
from dawnline.core.store.outbox import Alert, AlertKind, AlertState

_FIRST_RETRY_SECONDS = 2
_LONGEST_RETRY_SECONDS = 60
_SUSPECT_REFUSALS = 3  # a message is given up after this many refusals with `Fault.SUSPECT`
_MAX_INCIDENTS_CLOSED = 10  # each incident needs its own HTTP request, and a send has a time limit


@dataclass(frozen=True, slots=True)
class OutboxChange:
    """Lists the rows of the outbox to write in one transaction."""

    saved: Sequence[Alert] = ()  # existing rows to update
    added: Sequence[Alert] = ()
    digest: Alert | None = None  # one row that replaces all the rows in `merged`
    merged: Sequence[Alert] = ()

    def store(self, connection: Connection) -> None:
        outbox.save(connection, *self.saved)
        outbox.add(connection, self.added)
        if self.digest:
            outbox.merge(connection, self.merged, self.digest)


class Delivery:
    """Holds the message for one try, and turns the try's result into a change of the outbox."""

    def __init__(self, batch: list[Alert], backlog: ChannelBacklog, composer: MessageComposer) -> None:
        self.batch = batch
        self._backlog = backlog
        self._alert, self._forms = composer.message(batch)
        self._tries = max(alert.tries for alert in batch)
        self._refusals = min(alert.refusals for alert in batch)
        self._alerts_to_close: list[Alert] = []
        # After each refusal, use the next shorter form of the message.
        form = self._forms[min(self._refusals, len(self._forms) - 1)]
        fields = self._alert.fields or {}
        if self._refusals:
            fields = fields | {"events": fields["events"][:1]}
        self.message = OutgoingMessage(self._alert.tone, form.title, form.body, fields=fields)
        if self._alert.is_ending:
            ended = backlog.ended_incidents()
            keys = list(dict.fromkeys(alert.incident or "" for alert in ended))[:_MAX_INCIDENTS_CLOSED]
            self._alerts_to_close = [alert for alert in ended if alert.incident in keys]
            self.message = replace(
                self.message, closes=keys, closes_all=self._alerts_to_close == backlog.incidents
            )
        else:
            self.message = replace(self.message, opens=self._incident_key())

    def succeeded(self, receipt: Receipt, now: float) -> OutboxChange:
        alert = replace(self._alert, state=AlertState.DELIVERED, error=None, delivered=now)
        if receipt is Receipt.OPENED:
            alert.incident = self.message.opens
        elif receipt is Receipt.NOTHING_TO_CLOSE:
            alert = replace(alert, state=AlertState.DROPPED, error="it closes no incident", delivered=None)
        closed = [replace(each, incident=None) for each in self._alerts_to_close]
        return OutboxChange(
            closed, digest=replace(alert, tries=self._tries + 1, tried=now), merged=self.batch
        )

    def failed(self, failure: SendFailure, now: float, clock_speed: float) -> OutboxChange:
        """Plan a retry, or give up on a message that was refused too often."""
        refusals = self._refusals
        delay = min(_FIRST_RETRY_SECONDS * 2 ** min(self._tries, 5), _LONGEST_RETRY_SECONDS)
        due = now + delay * clock_speed
        is_final = False
        if failure.fault is Fault.MESSAGE:
            refusals += 1
            due = now
            is_final = refusals >= len(self._forms)
        elif failure.fault is Fault.SUSPECT and self._channel_has_worked_since():
            refusals += 1
            is_final = refusals >= _SUSPECT_REFUSALS

        def tried(alert: Alert) -> Alert:
            return replace(
                alert, tries=self._tries + 1, tried=now, due=due, error=failure.cause, refusals=refusals
            )

        if not is_final:
            return OutboxChange([tried(alert) for alert in self.batch])
        abandoned = [replace(alert, incident=None) for alert in self._alerts_to_close]
        digest = replace(tried(self._alert), state=AlertState.FAILED)
        return OutboxChange(abandoned, digest=digest, merged=self.batch)

    def _channel_has_worked_since(self) -> bool:
        """Say whether the channel has worked since this message was last tried."""
        last_try = self.batch[0].tried
        return last_try is not None and any((each.delivered or 0) > last_try for each in self._backlog.sent)

    def _incident_key(self) -> str:
        """Return the incident's key. A reminder joins its incident, and any other alert opens a new one."""
        alert = self._alert
        if alert.kind is AlertKind.REMINDER:
            for earlier in reversed(self._backlog.incidents):
                if earlier.incident and not set(alert.events).isdisjoint(earlier.events):
                    return earlier.incident
        identity = f"{alert.id} {alert.created} {self.batch[-1].title}"
        return f"dawnline-{sha256(identity.encode(errors='replace')).hexdigest()[:24]}"
