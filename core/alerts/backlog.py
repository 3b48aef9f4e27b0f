"""What one channel has yet to be told, and which of that is no longer worth sending."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from dawnline.core.baselines.events import Event, EventKind
from dawnline.core.project.names import fold
from dawnline.core.store import events, instances, outbox
from dawnline.core.store.outbox import Alert, AlertKind, AlertState
from dawnline.core.store.snapshot import Snapshot

HISTORY_SECONDS = 2 * 3600
_DAY_SECONDS = 86400


@dataclass(frozen=True)
class ChannelBacklog:
    """The lists hold one channel's alerts, oldest first."""

    pending: list[Alert]
    sent: list[Alert]  # delivered within `HISTORY_SECONDS`
    failed: list[Alert]  # given up within the same time
    incidents: list[Alert]  # their incidents are open at the service
    events: dict[int, Event]  # those of all these alerts
    live_subjects: set[tuple[object, ...]]
    unheard_subjects: set[tuple[object, ...]]  # every alert about these was dropped
    rerun_events: set[int | None]  # errors whose instance has been started again

    def events_of(self, alert: Alert) -> list[Event]:
        return [self.events[number] for number in alert.events if number in self.events]

    def is_about_baseline(self, alert: Alert) -> bool:
        return any(event.kind is EventKind.BASELINE for event in self.events_of(alert))

    def is_over(self, alert: Alert) -> bool:
        """A baseline's alert is over once the baseline has recovered, even if the rerun has not ended."""
        live = [event for event in self.events_of(alert) if event.closed is None]
        if self.is_about_baseline(alert):
            live = [event for event in live if event.id not in self.rerun_events]
        return bool(alert.events) and not live

    def ended_incidents(self) -> list[Alert]:
        """A reminder shares the key of an earlier alert, and their incident ends when both are over."""
        open_keys = {alert.incident for alert in self.incidents if not self.is_over(alert)}
        return [alert for alert in self.incidents if alert.incident not in open_keys]

    def stale(self) -> list[Alert]:
        """Return the pending alerts that should not be sent, each as dropped and with the reason."""
        reasons = ((alert, self._why_stale(alert)) for alert in self.pending)
        return [replace(alert, state=AlertState.DROPPED, error=why) for alert, why in reasons if why]

    def _why_stale(self, alert: Alert) -> str | None:
        own = self.events_of(alert)
        if not alert.events or alert.kind is AlertKind.LATE_FINISH:
            return None
        if alert.kind is AlertKind.RECOVERY:
            if own and all(event.subject in self.live_subjects for event in own):
                return "the problem came back before this was sent"
            if own and all(event.subject in self.unheard_subjects for event in own):
                return "the problem ended before it was reported"
            return None
        if self.is_over(alert):
            return "resolved before it was sent"
        live = [event for event in own if event.closed is None]
        if alert.kind is AlertKind.REMINDER and any(event.is_muted for event in live):
            return "muted before it was sent"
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


def read_backlog(look: Snapshot, name: str, pending: list[Alert], incidents: list[Alert]) -> ChannelBacklog:
    connection = look.connection

    def own(state: AlertState, since: float) -> list[Alert]:
        return by_channel(outbox.in_state_since(connection, state, since)).get(name, [])

    def subjects_of(alerts: list[Alert]) -> set[tuple[object, ...]]:
        numbers = {number for alert in alerts if not alert.is_ending for number in alert.events}
        return {event.subject for event in events.by_ids(connection, numbers).values()}

    sent = own(AlertState.DELIVERED, look.now - HISTORY_SECONDS)
    sent = [alert for alert in sent if (alert.delivered or 0) <= look.now]  # The clock may have gone back.
    failed = own(AlertState.FAILED, look.now - HISTORY_SECONDS)
    known = events.by_ids(
        connection, {each for alert in (*pending, *sent, *failed, *incidents) for each in alert.events}
    )
    live_subjects, unheard = set(), set()
    recovered = [each for alert in pending if alert.is_ending for each in alert.events if each in known]
    if recovered:
        live_subjects = {event.subject for event in events.live(connection)}
        # An earlier attempt's failure may have been reported, so the search starts before the event.
        since = min(known[number].opened for number in recovered) - 7 * _DAY_SECONDS
        if unheard := subjects_of(own(AlertState.DROPPED, since)):
            unheard -= subjects_of(own(AlertState.DELIVERED, since))
    errors = [e for e in known.values() if e.kind is EventKind.ERROR and e.baselines and e.closed is None]
    stored = instances.by_keys(connection, {event.instance or 0 for event in errors})
    rerun = {e.id for e in errors if e.instance in stored and 0 < e.attempt < stored[e.instance].attempts}
    return ChannelBacklog(pending, sent, failed, incidents, known, live_subjects, unheard, rerun)
