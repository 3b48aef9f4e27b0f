"""Applies a person's request to mute an event, either for some time or permanently."""

from dawnline.core.baselines.forecast.events import EventState
from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.requests import Acknowledge
from dawnline.core.store import events
from dawnline.core.store.requests import Request


def apply_acknowledge(transaction: EngineTransaction, body: Acknowledge, request: Request) -> RequestResult:
    event = events.read(transaction.connection, body.event)
    if event is None:
        raise UsageError(f"there is no event {body.event}")
    if event.closed is not None:
        raise RefusedError(f"event {body.event} is over, so there is nothing to mute")
    event.user = request.user
    if body.seconds is None:
        event.state = EventState.IGNORED
        event.muted_until = None
        text = "ignored"
    else:
        event.state = EventState.ACKNOWLEDGED
        event.muted_until = transaction.now + body.seconds
        text = f"muted for {format_duration(body.seconds)}"
    # Somebody now knows of the cause, so none of its events is escalated, even after the mute has ended.
    same_cause = [
        other
        for other in events.open_events(transaction.connection)
        if other.instance == event.instance and other.id != event.id
    ]
    for each in (event, *same_cause):
        each.is_answered = True
        each.escalation_due = None
        events.save(transaction.connection, each)
    return RequestResult(f"event {body.event} is {text}")
