"""Mutes an event."""

from dawnline.core.baselines.events import EventState
from dawnline.core.dispatch.requests import Acknowledge
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.errors import RefusedError, UsageError
from dawnline.core.project.durations import format_duration
from dawnline.core.store import events
from dawnline.core.store.requests import Request


def apply_acknowledge(ledger: Ledger, ask: Acknowledge, request: Request) -> Result:
    event = events.read(ledger.connection, ask.event)
    if event is None:
        raise UsageError(f"there is no event {ask.event}")
    if event.closed is not None:
        raise RefusedError(f"event {ask.event} is over already")
    event.user = request.user
    if ask.seconds is None:
        event.state, event.muted_until, text = EventState.IGNORED, None, "ignored"
    else:
        event.state, event.muted_until = EventState.ACKNOWLEDGED, ledger.now + ask.seconds
        text = f"muted for {format_duration(ask.seconds)}"
    events.save(ledger.connection, event)
    return Result(f"event {ask.event} is {text}")
