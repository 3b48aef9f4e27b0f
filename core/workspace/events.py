"""Provides the events, and the alert messages about them."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from dawnline.core.baselines.forecast.events import Event, EventKind, EventState, ended_slow_text
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.requests import Acknowledge
from dawnline.core.model.states import PENDING, State
from dawnline.core.store import events, instances, outbox
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.outbox import Alert, AlertState
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import RequestAnswer, submit_request
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["Alert", "AlertState", "EventCounts", "EventView", "Events", "RerunState"]

MUTE_SECONDS = 3600.0
_FAILED_SHOWN_SECONDS = 86400


class RerunState(StrEnum):
    """Says how far the rerun of an error's instance has come."""

    FROZEN = "frozen"
    WAITING = "waiting"  # for its parents, a slot or an engine
    RUNNING = "running"


@dataclass(frozen=True, slots=True)
class EventView:
    """Holds an event as people see it."""

    id: int
    kind: EventKind
    state: EventState
    day: date
    instance_id: str | None
    instance: InstanceView | None  # None if it is not stored
    baselines: tuple[str, ...]
    text: str  # a whole sentence for a baseline event; otherwise it completes "this instance ..."
    opened: float
    closed: float | None
    muted_until: float | None
    user: str | None  # who muted it
    rerun: RerunState | None = None  # An error stays open during a rerun, until the rerun succeeds.
    node: str | None = None
    owner: str | None = None
    has_listed_owner: bool = False  # whether `owners` has an entry for its owner
    escalation_due: float | None = None  # when it is escalated, unless somebody acts first
    escalated: float | None = None
    escalated_to: tuple[str, ...] = ()

    @property
    def sentence(self) -> str:
        return self.text if self.kind is EventKind.BASELINE else f"{self.instance_id} {self.text}"

    @property
    def is_in_scope(self) -> bool:
        """Return whether it is an error or a slowdown in a baseline's scope."""
        return self.kind is not EventKind.BASELINE and bool(self.baselines)

    @property
    def is_escalated_and_open(self) -> bool:
        """Return whether it has been escalated, and still nobody has acted."""
        return self.escalated is not None and self.state is EventState.OPEN and self.rerun is None

    @property
    def is_listed(self) -> bool:
        """Return whether `dawnline events` lists it without `--all`."""
        return self.is_in_scope or (self.has_listed_owner and self.kind is not EventKind.BASELINE)


@dataclass(frozen=True, slots=True)
class EventCounts:
    """Counts what needs a person's attention."""

    open_events: int  # errors and slowdowns that nobody has muted
    failing_alerts: int  # tried and not yet delivered, or refused while their cause is still open


class Events:
    """Lists and mutes events, and lists alert messages."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state

    def on_day(self, day: date | None) -> list[EventView]:
        """Return the day's events, oldest first. With no day, return today's and earlier open ones."""
        with self._state.snapshot() as snapshot:
            today = day_of(snapshot.now, snapshot.catalog.settings.timezone)
            return _views(
                snapshot, events.on_day(snapshot.connection, day or today, include_open=day is None)
            )

    def get(self, number: int) -> EventView:
        with self._state.snapshot() as snapshot:
            if (event := events.read(snapshot.connection, number)) is None:
                raise UsageError(f"there is no event {number}; `dawnline events --all` lists them")
            return _views(snapshot, [event])[0]

    def acknowledge(
        self, number: int, seconds: float | None = MUTE_SECONDS, message: str | None = None
    ) -> RequestAnswer:
        """Mute all events with the same cause for this many seconds, or permanently if it is None."""
        subject = f"event {number}: {self.get(number).sentence}"
        return submit_request(self._state, Acknowledge(number, seconds), subject, message)

    def alerts(self, limit: int = 200) -> list[Alert]:
        """Return the latest alert messages, newest first, and all that are not yet delivered."""
        with self._state.snapshot() as snapshot:
            found = (
                *outbox.latest(snapshot.connection, limit),
                *reversed(outbox.pending(snapshot.connection)),
            )
        return list({alert.id: alert for alert in found}.values())

    def attention(self) -> EventCounts:
        """Count the open events and the failing alert messages. This is cheap enough to poll."""
        with self._state.snapshot() as snapshot:
            live = events.open_events(snapshot.connection)
            retried = outbox.count_failing(snapshot.connection)
            failed = outbox.in_state_since(
                snapshot.connection, AlertState.FAILED, snapshot.now - _FAILED_SHOWN_SECONDS
            )
        still_open = {event.id: event for event in live if _state_of(event, snapshot.now) is EventState.OPEN}
        instance_events = [event for event in still_open.values() if event.kind is not EventKind.BASELINE]
        refused = [alert for alert in failed if not still_open.keys().isdisjoint(alert.events)]
        return EventCounts(len(instance_events), retried + len(refused))


def _state_of(event: Event, now: float) -> EventState:
    """Return the event's present state. A mute ends even if no engine is alive to record that."""
    has_mute_ended = event.state is EventState.ACKNOWLEDGED and (event.muted_until or now) <= now
    return EventState.OPEN if has_mute_ended else event.state


def _rerun_state(event: Event, instance: Instance | None) -> RerunState | None:
    if event.kind is not EventKind.ERROR or event.closed is not None or instance is None:
        return None
    if not event.attempt:  # The error is about the probes of a check that has not ended yet.
        return None
    if instance.state in PENDING:
        return RerunState.FROZEN if instance.hold else RerunState.WAITING
    is_later_attempt = event.attempt < instance.attempts
    return RerunState.RUNNING if instance.state is State.RUNNING and is_later_attempt else None


def _text_of(event: Event, instance: Instance | None) -> str:
    if event.kind is not EventKind.SLOW or event.closed is None:
        return event.text
    started = instance.started if instance else None
    finished = instance.finished if instance else None
    # After a retry or a rerun, the instance's times describe a later attempt.
    if started and finished and started <= event.opened <= finished <= event.closed:
        return ended_slow_text(event.text, finished - started)
    return ended_slow_text(event.text, None)


def _views(snapshot: Snapshot, found: list[Event]) -> list[EventView]:
    stored = instances.by_keys(snapshot.connection, {event.instance for event in found if event.instance})
    return [_view(event, stored.get(event.instance or 0), snapshot.catalog, snapshot.now) for event in found]


def _view(event: Event, instance: Instance | None, catalog: Catalog, now: float) -> EventView:
    node = catalog.entries[node_number_of(event.instance)] if event.instance else None
    rerun = _rerun_state(event, instance)
    return EventView(
        id=event.id or 0,
        kind=event.kind,
        state=_state_of(event, now),
        day=event.day,
        instance_id=catalog.id_of(event.instance) if event.instance else None,
        instance=view_of(instance, catalog) if instance else None,
        baselines=event.baselines,
        text=_text_of(event, instance),
        opened=event.opened,
        closed=event.closed,
        muted_until=event.muted_until,
        user=event.user,
        rerun=rerun,
        node=node.name if node else None,
        owner=node.owner if node else None,
        has_listed_owner=bool(node and catalog.owner_of(node.number)),
        escalation_due=None if rerun else event.escalation_due,
        escalated=event.escalated,
        escalated_to=event.escalated_to,
    )
