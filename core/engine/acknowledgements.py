"""Mutes an event."""

from dawnline.core.baselines.forecast.events import EventState
from dawnline.core.common.durations import format_duration
from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.requests import Acknowledge
from dawnline.core.store import events
from dawnline.core.store.requests import Request


def apply_acknowledge(transaction: EngineTransaction, ask: Acknowledge, request: Request) -> RequestResult:
    event = events.read(transaction.connection, ask.event)
    if event is None:
        raise UsageError(f"there is no event {ask.event}")
    if event.closed is not None:
        raise RefusedError(f"event {ask.event} is over already")
    event.user = request.user
    if ask.seconds is None:
        event.state, event.muted_until, text = EventState.IGNORED, None, "ignored"
    else:
        event.state, event.muted_until = EventState.ACKNOWLEDGED, transaction.now + ask.seconds
        text = f"muted for {format_duration(ask.seconds)}"
    events.save(transaction.connection, event)
    return RequestResult(f"event {ask.event} is {text}")
