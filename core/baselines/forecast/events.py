"""Opens, mutes and closes events, and decides when an alert message about them is due.

An event is *live* until it is closed. A *cause* is the list of events that one instance is responsible for,
such as its failure and the baselines that it makes late. Each cause gets one message.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from math import inf

from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineStatus
from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import shortened
from dawnline.core.model.definitions import AlertRules

_ITEM_WIDTH = 60
_SLOW_TEXT = re.compile(r"is slow: (?:(its item .*) has run for )?(\S+) so far, usually (\S+)", re.DOTALL)


class EventKind(StrEnum):
    """Names the sorts of problem that Dawnline notices."""

    ERROR = "error"  # an instance has failed with no retry left, or is lost
    SLOW = "slow"  # an instance has run much longer than usual
    BASELINE = "baseline"  # a baseline's status on a day is alert, blocked or overtime


class EventState(StrEnum):
    """Says whether an event still causes alert messages."""

    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"  # muted until a stated time
    IGNORED = "ignored"  # muted permanently
    RESOLVED = "resolved"  # the problem is over


@dataclass(frozen=True, slots=True)
class Observation:
    """Describes a problem as it is now. Comparing observations with the stored events updates the events."""

    kind: EventKind
    day: date
    instance: int | None  # for a baseline, its key instance
    baselines: tuple[str, ...]  # empty if only its node's own channels, or its owner's, are told
    text: str
    attempt: int = 0
    status: BaselineStatus | None = None
    recovering: bool = False  # if true, an open event stays open, but no event opens and no reminder is sent


@dataclass(slots=True)
class Event:
    """Records one problem from when it is noticed until it is over. The fields are the stored columns."""

    kind: EventKind
    day: date
    instance: int | None
    baselines: tuple[str, ...]
    text: str
    attempt: int
    status: BaselineStatus | None  # a baseline's worst status so far, so that it does not go up and down
    opened: float
    state: EventState = EventState.OPEN
    closed: float | None = None
    muted_until: float | None = None
    user: str | None = None  # who muted it
    untold: bool = True  # it has opened or worsened since its last message
    told: float | None = None  # when its last message was written
    repeats: int = 0  # how many reminders have been written since it opened or worsened
    id: int | None = None
    # These channels have been told of the problem. It is None for an event from before format 0009.
    notified: tuple[str, ...] | None = ()
    owners_told: dict[str, float] = field(default_factory=dict)  # when each was first told, by folded name
    is_answered: bool = False  # its cause was acknowledged or escalated, so it needs no escalation
    escalation_due: float | None = None  # when it will be escalated if nothing changes
    escalated: float | None = None  # when its escalation was written
    escalated_to: tuple[str, ...] = ()

    @property
    def is_muted(self) -> bool:
        return self.state in (EventState.ACKNOWLEDGED, EventState.IGNORED)

    @property
    def subject(self) -> tuple[object, ...]:
        """Return a key for what the event is about. All failures of one instance have the same key."""
        return _subject(self)

    def add_notified(self, channels: Iterable[str]) -> None:
        self.notified = tuple(dict.fromkeys((*(self.notified or ()), *channels)))


@dataclass(slots=True)
class EventUpdates:
    """Lists the events that need a message. Each list in `causes` becomes one message."""

    causes: list[list[Event]] = field(default_factory=list)
    recovered: list[Event] = field(default_factory=list)
    present: list[list[Event]] = field(default_factory=list)  # every cause, with or without a message


def _subject(problem: Event | Observation) -> tuple[object, ...]:
    if problem.kind is EventKind.BASELINE:
        return problem.baselines, problem.day
    return problem.kind, problem.instance


def update(
    live: list[Event], observations: Iterable[Observation], rules: AlertRules, now: float
) -> EventUpdates:
    """Update the live events from the observations, and add new ones to `live`. Return what to report."""
    unobserved = {_subject(event): event for event in live}
    active = []
    for observation in observations:
        event = unobserved.pop(_subject(observation), None)
        if observation.recovering:
            continue
        # The failure of another attempt is a new event.
        if event and event.attempt != observation.attempt:
            _close(event, now)
            event = None
        if event is None:
            event = _open(observation, now)
            live.append(event)
        _refresh(event, observation, now)
        active.append(event)
    updates = EventUpdates(present=_by_cause(active))
    for cause in updates.present:
        if _is_message_due(cause, rules, now):
            _record_message(cause, now)
            updates.causes.append(cause)
    # An event that was not observed this time is over.
    for event in unobserved.values():
        # Do not report a baseline's recovery while the same baseline is in trouble on a later day.
        is_late_again = any(
            other.baselines == event.baselines and other.status and other.day > event.day for other in active
        )
        was_reported = event.told is not None and event.state is not EventState.IGNORED
        has_recovery = event.kind is not EventKind.SLOW or event.escalated is not None
        if was_reported and has_recovery and not is_late_again:
            updates.recovered.append(event)
        _close(event, now)
    return updates


def next_due(live: Iterable[Event], rules: AlertRules, now: float) -> float:
    """Return the next time at which a reminder may be due, or a mute ends."""
    times = []
    for event in live:
        if event.muted_until:
            times.append(event.muted_until)
        if event.told:
            times.append(event.told + rules.repeat_every)
    return min((time for time in times if time > now), default=inf)


def is_muted(cause: list[Event]) -> bool:
    """Return whether the cause is muted. Muting one event mutes its whole cause."""
    return any(event.is_muted for event in cause)


def slow_text(elapsed: float, usual: float, item: str | None) -> str:
    """Return the text of a `slow` event. `item` is the slow item of a loop."""
    subject = "" if item is None else f"its item {shortened(item, _ITEM_WIDTH)} has run for "
    return f"is slow: {subject}{format_duration(elapsed)} so far, usually {format_duration(usual)}"


def ended_slow_text(text: str, took: float | None) -> str:
    """Put the text of a `slow` event in the past. `took` is the attempt's whole duration, if it is known."""
    found = _SLOW_TEXT.fullmatch(text)
    if found is None:
        return text
    item, last_seen, usual = found.groups()
    duration = f"at least {last_seen}" if item or took is None else format_duration(took)
    return f"was slow: {item or 'it'} ran for {duration}, usually {usual}"


def _open(observation: Observation, now: float) -> Event:
    return Event(
        observation.kind,
        observation.day,
        observation.instance,
        observation.baselines,
        observation.text,
        observation.attempt,
        observation.status,
        now,
    )


def _refresh(event: Event, observation: Observation, now: float) -> None:
    """Copy the latest facts into the event, and end its mute if the time is over."""
    if observation.status and event.status and SEVERITY[observation.status] > SEVERITY[event.status]:
        event.status = observation.status
        event.untold = True
    event.instance = observation.instance
    event.text = observation.text
    event.baselines = tuple(dict.fromkeys((*event.baselines, *observation.baselines)))
    if event.told is not None:
        event.told = min(event.told, now)  # The clock may have been put back.
    if event.state is EventState.ACKNOWLEDGED and (event.muted_until or now) <= now:
        event.state = EventState.OPEN


def _by_cause(events: list[Event]) -> list[list[Event]]:
    """Group events by instance.

    If a baseline is late on several days, the later days join the group of the first day, unless their own
    key instance already has a group.
    """
    first_causes: dict[tuple[str, ...], int | None] = {}
    causes: dict[int | None, list[Event]] = {}
    for event in sorted(events, key=lambda each: (each.kind is EventKind.BASELINE, each.day)):
        cause = event.instance
        if event.kind is EventKind.BASELINE:
            if cause not in causes:
                cause = first_causes.get(event.baselines, cause)
            first_causes.setdefault(event.baselines, cause)
        causes.setdefault(cause, []).append(event)
    return list(causes.values())


def _is_message_due(cause: list[Event], rules: AlertRules, now: float) -> bool:
    """Return whether to send a message. A new failure is reported even if its cause is muted."""
    new_failure = any(each.untold and each.kind is EventKind.ERROR and not each.is_muted for each in cause)
    if is_muted(cause) and not new_failure:
        return False
    if any(event.untold for event in cause):
        return True
    has_reminders_left = min(event.repeats for event in cause) < rules.repeats
    return has_reminders_left and now >= max(event.told or 0 for event in cause) + rules.repeat_every


def _record_message(cause: list[Event], now: float) -> None:
    is_reminder = not any(event.untold for event in cause)
    repeats = min(event.repeats for event in cause) + 1 if is_reminder else 0
    for event in cause:
        event.untold = False
        event.told = now
        event.repeats = repeats


def _close(event: Event, now: float) -> None:
    event.closed = now
    if event.state is not EventState.IGNORED:
        event.state = EventState.RESOLVED
