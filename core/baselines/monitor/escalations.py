"""Decides when an event that nobody acknowledges or fixes is escalated.

The time counts from when the event's owner was first told. An event records its escalation in the same
transaction that writes the alert message, so it is escalated only once.
"""

from collections import defaultdict
from math import inf
from typing import NamedTuple

from dawnline.core.baselines.alerts.pacing import DIGEST_SECONDS, SINGLE_FOLLOW_UPS
from dawnline.core.baselines.forecast.events import Event, EventKind
from dawnline.core.common.names import fold
from dawnline.core.model.definitions import EscalationRule, Owner
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.store.catalog import Catalog


class Escalation(NamedTuple):
    """Holds the events of one cause that are escalated together."""

    events: list[Event]
    rule: EscalationRule
    since: float  # when the owner was first told

    @property
    def due(self) -> float:
        return self.since + self.rule.after


def escalate(live: list[Event], causes: list[list[Event]], catalog: Catalog, now: float) -> list[Escalation]:
    """Update the live events, and return the escalations to send now. `causes` are the present problems."""
    for event in live:
        event.escalation_due = None
    present = {event.subject for cause in causes for event in cause}
    # An error that is open but not present is being run again, so somebody is at work on its instance.
    rerunning = {
        event.instance
        for event in live
        if event.kind is EventKind.ERROR and event.closed is None and event.subject not in present
    }
    waiting = []
    for cause in causes:
        key = cause[0].instance
        owner = catalog.owner_of(node_number_of(key)) if key else None
        if key in rerunning:
            for event in cause:
                event.owners_told = {}
        elif owner and (escalation := _escalation_of(cause, owner, now)):
            waiting.append(escalation)
    sent = []
    for escalation, due in _with_send_times(waiting):
        for event in escalation.events:
            if due <= now:
                event.escalated = now
                event.escalated_to = escalation.rule.to
                event.add_notified(escalation.rule.to)
                event.is_answered = True
            else:
                event.escalation_due = due
        if due <= now:
            sent.append(escalation)
    return sent


def _escalation_of(cause: list[Event], owner: Owner, now: float) -> Escalation | None:
    """Start the owner's time for the events that have been reported. Return their escalation, if any."""
    rule = owner.escalate
    if rule is None or not rule.to:
        return None
    is_muted = any(event.is_muted for event in cause)
    is_escalated = any(set(rule.to) <= set(event.escalated_to) for event in cause)
    name = fold(owner.name)
    events = []
    for event in cause:
        if event.is_answered or event.is_muted or event.told is None:
            continue
        # If the cause is muted or was escalated before, only a new failure is escalated.
        if event.kind is not EventKind.ERROR and (is_muted or is_escalated):
            event.is_answered = True
            continue
        # The minimum also covers a clock that has been put back.
        event.owners_told = event.owners_told | {name: min(event.owners_told.get(name, inf), now)}
        events.append(event)
    if not events:
        return None
    return Escalation(events, rule, min(event.owners_told[name] for event in events))


def _with_send_times(waiting: list[Escalation]) -> list[tuple[Escalation, float]]:
    """Return each escalation with its time. Many that are due close together wait for the last of them."""
    by_channels = defaultdict(list)
    for escalation in sorted(waiting, key=lambda each: each.due):
        by_channels[frozenset(escalation.rule.to)].append(escalation)
    timed: list[tuple[Escalation, float]] = []
    for rest in by_channels.values():
        while rest:
            close = [each for each in rest if each.due <= rest[0].due + DIGEST_SECONDS]
            group = close if len(close) > SINGLE_FOLLOW_UPS else close[:1]
            timed += [(each, group[-1].due) for each in group]
            rest = rest[len(group) :]
    return timed
