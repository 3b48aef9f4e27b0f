"""Events: what has been noticed, who has answered for it, and when people are told."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from math import inf

from dawnline.core.baselines.standing import SEVERITY, Status
from dawnline.core.project.definitions import AlertRules


class EventKind(StrEnum):
    ERROR = "error"  # an instance has failed for good, or is lost
    SLOW = "slow"  # one on a key path has run well past its usual duration
    BASELINE = "baseline"  # a baseline's day is at risk


class EventState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"  # muted until a stated time
    IGNORED = "ignored"  # muted for good
    RESOLVED = "resolved"  # what it was about is over


@dataclass(frozen=True, slots=True)
class Sighting:
    """A condition as it is now. Events follow from comparing these with what is stored."""

    kind: EventKind
    day: date
    instance: int | None  # a baseline's is its key instance
    baselines: tuple[str, ...]  # none for a failure that only its node's own `notify` reports
    text: str
    attempt: int = 0
    status: Status | None = None
    mending: bool = False  # not over yet, but no cause to open an event or to repeat one


@dataclass(slots=True)
class Event:
    kind: EventKind
    day: date
    instance: int | None
    baselines: tuple[str, ...]
    text: str
    attempt: int
    status: Status | None  # a baseline's worst so far, which is why it does not flap
    opened: float
    state: EventState = EventState.OPEN
    closed: float | None = None
    muted_until: float | None = None
    user: str | None = None  # who muted it
    untold: bool = True  # it has opened or worsened since its last message
    told: float | None = None  # when its last message was written
    repeats: int = 0
    id: int | None = None

    @property
    def is_muted(self) -> bool:
        return self.state in (EventState.ACKNOWLEDGED, EventState.IGNORED)

    @property
    def subject(self) -> tuple[object, ...]:
        """What it is about. The failures of an instance's attempts are separate events with one subject."""
        return _subject(self)


@dataclass(slots=True)
class News:
    """Each list of `causes` is one message."""

    causes: list[list[Event]] = field(default_factory=list)
    recovered: list[Event] = field(default_factory=list)


def _subject(each: Event | Sighting) -> tuple[object, ...]:
    return (each.baselines, each.day) if each.kind is EventKind.BASELINE else (each.kind, each.instance)


def update(live: list[Event], sightings: Iterable[Sighting], rules: AlertRules, now: float) -> News:
    """Bring the live events into line with the sightings, adding to the list, and say what to tell."""
    unseen, pressing = {_subject(event): event for event in live}, []
    for sighting in sightings:
        event = unseen.pop(_subject(sighting), None)
        if sighting.mending:
            continue
        if event and event.attempt != sighting.attempt:
            _close(event, now)
            event = None
        if event is None:
            facts = (sighting.instance, sighting.baselines, sighting.text, sighting.attempt, sighting.status)
            live.append(event := Event(sighting.kind, sighting.day, *facts, opened=now))
        elif sighting.status and event.status and SEVERITY[sighting.status] > SEVERITY[event.status]:
            event.status, event.untold = sighting.status, True
        event.instance, event.text = sighting.instance, sighting.text
        event.baselines = tuple(dict.fromkeys((*event.baselines, *sighting.baselines)))
        if event.told is not None:
            event.told = min(event.told, now)  # The clock may have been put back.
        if event.state is EventState.ACKNOWLEDGED and (event.muted_until or now) <= now:
            event.state = EventState.OPEN
        pressing.append(event)
    news = News([cause for cause in _by_cause(pressing) if _tell(cause, rules, now)])
    for event in unseen.values():
        goes_on = any(e.baselines == event.baselines and e.status and e.day > event.day for e in pressing)
        was_told = event.told is not None and event.state is not EventState.IGNORED
        if was_told and event.kind is not EventKind.SLOW and not goes_on:
            news.recovered.append(event)
        _close(event, now)
    return news


def next_due(live: Iterable[Event], rules: AlertRules, now: float) -> float:
    """When a reminder or the end of a muting may next be."""
    times = (
        each
        for e in live
        for each in (e.muted_until, e.told and e.told + rules.repeat_every)
        if each and each > now
    )
    return min(times, default=inf)


def _by_cause(events: list[Event]) -> list[list[Event]]:
    """By instance. A baseline that is late on several days is late for the reason of its first."""
    first_causes: dict[tuple[str, ...], int | None] = {}
    causes: dict[int | None, list[Event]] = {}
    for event in sorted(events, key=lambda each: (each.kind is EventKind.BASELINE, each.day)):
        cause = event.instance
        if event.kind is EventKind.BASELINE and cause not in causes:
            cause = first_causes.get(event.baselines, cause)
        if event.kind is EventKind.BASELINE:
            first_causes.setdefault(event.baselines, cause)
        causes.setdefault(cause, []).append(event)
    return list(causes.values())


def _tell(cause: list[Event], rules: AlertRules, now: float) -> bool:
    """Whether a message is due. Muting one of a cause's events mutes them all, except for a new failure."""
    new_failure = any(each.untold and each.kind is EventKind.ERROR and not each.is_muted for each in cause)
    if any(event.is_muted for event in cause) and not new_failure:
        return False
    if any(event.untold for event in cause):
        repeats = 0
    else:
        repeats = min(event.repeats for event in cause) + 1
        if repeats > rules.repeats or now < max(event.told or 0 for event in cause) + rules.repeat_every:
            return False
    for event in cause:
        event.untold, event.told, event.repeats = False, now, repeats
    return True


def _close(event: Event, now: float) -> None:
    event.closed = now
    if event.state is not EventState.IGNORED:
        event.state = EventState.RESOLVED
