"""Reads the alert messages that wait for one channel, and finds those that are no longer worth sending."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from dawnline.core.baselines.forecast.events import Event, EventKind
from dawnline.core.common.names import fold
from dawnline.core.store import events, instances, outbox
from dawnline.core.store.outbox import Alert, AlertKind, AlertState
from dawnline.core.store.snapshot import Snapshot

HISTORY_SECONDS = 2 * 3600
_WEEK_SECONDS = 7 * 86400


@dataclass(frozen=True)
class ChannelBacklog:
    """Holds one channel's alert messages. Each list is oldest first."""

    pending: list[Alert]
    sent: list[Alert]  # delivered within `HISTORY_SECONDS`
    failed: list[Alert]  # given up within the same time
    incidents: list[Alert]  # delivered alerts whose incidents are still open at the service
    events: dict[int, Event]  # the events of all the alerts above, by id
    # The next two hold `Event.subject` values. They are read only when they are needed.
    live_subjects: set[tuple[object, ...]]  # these have an open event
    unreported_subjects: set[tuple[object, ...]]  # every alert about these was dropped
    rerun_events: set[int | None]  # the ids of error events whose instance has been started again

    def events_of(self, alert: Alert) -> list[Event]:
        return [self.events[number] for number in alert.events if number in self.events]

    def is_about_baseline(self, alert: Alert) -> bool:
        return any(event.kind is EventKind.BASELINE for event in self.events_of(alert))

    def is_over(self, alert: Alert) -> bool:
        """Return whether the alert's problem is over.

        An alert about a baseline is over once the baseline has recovered, even if the rerun of the failed
        instance has not ended yet.
        """
        live = [event for event in self.events_of(alert) if event.closed is None]
        if self.is_about_baseline(alert):
            live = [event for event in live if event.id not in self.rerun_events]
        return bool(alert.events) and not live

    def ended_incidents(self) -> list[Alert]:
        """Return the alerts whose incidents can be closed. A reminder shares its first alert's incident."""
        still_open = (
            alert for alert in self.incidents if not self.is_over(alert) or self._failed_again(alert)
        )
        open_keys = {alert.incident for alert in still_open}
        return [alert for alert in self.incidents if alert.incident not in open_keys]

    def _failed_again(self, alert: Alert) -> bool:
        """Return whether an escalated instance still has an error, such as that of a failed rerun."""
        errors = {(EventKind.ERROR, event.instance) for event in self.events_of(alert)}
        return alert.kind is AlertKind.ESCALATION and not errors.isdisjoint(self.live_subjects)

    def obsolete(self) -> list[Alert]:
        """Return copies of the pending alerts that should not be sent, marked as dropped with the reason."""
        reasons = ((alert, self._why_obsolete(alert)) for alert in self.pending)
        return [replace(alert, state=AlertState.DROPPED, error=why) for alert, why in reasons if why]

    def _why_obsolete(self, alert: Alert) -> str | None:
        alert_events = self.events_of(alert)
        if not alert.events or alert.kind is AlertKind.LATE_FINISH:
            return None
        if alert.kind is AlertKind.RECOVERY:
            if alert_events and all(event.subject in self.live_subjects for event in alert_events):
                return "the problem came back before this was sent"
            if alert_events and all(event.subject in self.unreported_subjects for event in alert_events):
                return "the problem ended before it was reported"
            return None
        if self.is_over(alert):
            return "resolved before it was sent"
        live = [event for event in alert_events if event.closed is None]
        if alert.kind is not AlertKind.PROBLEM and any(event.is_muted for event in live):
            return "muted before it was sent"
        if alert.kind is AlertKind.ESCALATION:
            is_rerun = any(event.id in self.rerun_events for event in live)
            return "rerun before it was sent" if is_rerun else None
        if all(self._latest_reports.get(event.id, 0) > (alert.id or 0) for event in live):
            return "replaced by a later alert"
        return None

    @cached_property
    def _latest_reports(self) -> dict[int | None, int]:
        """Return the id of the latest alert that reports each event as a problem."""
        reports = [alert for alert in (*self.sent, *self.pending) if alert.kind is AlertKind.PROBLEM]
        reports.sort(key=lambda alert: alert.id or 0)
        return {number: alert.id or 0 for alert in reports for number in alert.events}


def by_channel(alerts: Iterable[Alert]) -> dict[str, list[Alert]]:
    """Group alerts by the folded name of their channel."""
    groups = defaultdict(list)
    for alert in alerts:
        groups[fold(alert.channel)].append(alert)
    return groups


def read_backlog(
    snapshot: Snapshot, name: str, pending: list[Alert], incidents: list[Alert]
) -> ChannelBacklog:
    """Read the backlog of the channel with this folded name. The caller has already read the two lists."""
    connection = snapshot.connection

    def channel_alerts(state: AlertState, since: float) -> list[Alert]:
        return by_channel(outbox.in_state_since(connection, state, since)).get(name, [])

    def subjects_of(alerts: list[Alert]) -> set[tuple[object, ...]]:
        event_ids = {number for alert in alerts if not alert.is_ending for number in alert.events}
        return {event.subject for event in events.by_ids(connection, event_ids).values()}

    sent = channel_alerts(AlertState.DELIVERED, snapshot.now - HISTORY_SECONDS)
    # The clock may have gone back.
    sent = [alert for alert in sent if (alert.delivered or 0) <= snapshot.now]
    failed = channel_alerts(AlertState.FAILED, snapshot.now - HISTORY_SECONDS)
    events_by_id = events.by_ids(
        connection, {each for alert in (*pending, *sent, *failed, *incidents) for each in alert.events}
    )
    live_subjects = set()
    unreported = set()
    recovered = [
        each for alert in pending if alert.is_ending for each in alert.events if each in events_by_id
    ]
    if recovered or any(alert.kind is AlertKind.ESCALATION for alert in incidents):
        live_subjects = {event.subject for event in events.open_events(connection)}
    if recovered:
        # An earlier attempt's failure may have been reported, so the search starts before the event.
        since = min(events_by_id[number].opened for number in recovered) - _WEEK_SECONDS
        unreported = subjects_of(channel_alerts(AlertState.DROPPED, since))
        if unreported:
            unreported -= subjects_of(channel_alerts(AlertState.DELIVERED, since))
    open_events = (event for event in events_by_id.values() if event.closed is None)
    errors = [event for event in open_events if event.kind is EventKind.ERROR]
    stored = instances.by_keys(connection, {event.instance or 0 for event in errors})
    rerun = {
        event.id
        for event in errors
        if event.instance in stored and 0 < event.attempt < stored[event.instance].attempts
    }
    return ChannelBacklog(pending, sent, failed, incidents, events_by_id, live_subjects, unreported, rerun)
