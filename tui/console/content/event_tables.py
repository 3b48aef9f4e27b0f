"""Describes events, alerts and requests, both as the columns of a list and in full."""

from collections.abc import Callable, Sequence
from functools import partial

from rich.text import Text

from dawnline.core.baselines.forecast.events import EventKind, EventState
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.workspace.events import Alert, AlertState, EventView, RerunState
from dawnline.core.workspace.views import Request, RequestState
from dawnline.tui.console.content.baseline_cells import DOT
from dawnline.tui.console.content.instance_cells import short_name
from dawnline.tui.console.widgets.sheet import Fact, inert_text
from dawnline.tui.console.widgets.virtual_list import Column, fitted_column

TimeFormatter = Callable[[float], str]
_EVENT_LOOKS = {
    EventState.OPEN: ("● open", "bold red"),
    EventState.ACKNOWLEDGED: ("○ acknowledged", "yellow"),
    EventState.IGNORED: ("– ignored", "dim"),
    EventState.RESOLVED: ("✓ resolved", "green"),
}
_RERUN_LOOKS = {
    RerunState.FROZEN: ("● rerun frozen", "bold red"),
    RerunState.WAITING: ("○ rerun waits", "yellow"),
    RerunState.RUNNING: ("▶ rerunning", "cyan"),
}
_REQUEST_LOOKS = {
    RequestState.PENDING: ("○", "yellow"),
    RequestState.APPLIED: ("✓", "green"),
    RequestState.REFUSED: ("✗", "red"),
    RequestState.WITHDRAWN: ("–", "dim"),
}


def by_urgency(events: Sequence[EventView]) -> list[EventView]:
    """Sort events: open ones first, then causes before the baselines that they affect, then the newest."""
    states = list(EventState)
    kinds = list(EventKind)
    return sorted(
        events,
        key=lambda e: (states.index(e.state), 0 if e.closed else kinds.index(e.kind), -e.opened, -e.id),
    )


def event_columns(rows: Sequence[EventView], format_time: TimeFormatter) -> list[Column[EventView]]:
    column = partial(fitted_column, rows=rows)
    return [
        column("STATE", _event_state),
        column("OPENED", lambda event: format_time(event.opened)),
        column("KIND", lambda event: event.kind.value),
        column("WHAT", _event_summary, least=44),
        column("BASELINES", lambda event: _dim(", ".join(event.baselines)), least=16, drop=1),
    ]


def event_facts(event: EventView, format_time: TimeFormatter) -> list[Fact]:
    history = [f"opened {format_time(event.opened)}"]
    if event.state is EventState.ACKNOWLEDGED and event.muted_until:
        history.append(f"muted by {event.user} until {format_time(event.muted_until)}")
    elif event.state is EventState.IGNORED:
        history.append(f"ignored by {event.user}")
    if event.closed:
        history.append(f"ended {format_time(event.closed)}")
    return [
        ("What", event.sentence),
        ("Rerun", f"It is {event.rerun}. The event ends when it succeeds." if event.rerun else None),
        ("Waits on", event.instance_id if event.kind is EventKind.BASELINE else None),
        ("Baselines", ", ".join(event.baselines) if event.is_in_scope else None),
        ("Owner", event.owner),
        ("Escalation", _escalation(event, format_time)),
        ("History", " · ".join(history)),
    ]


def alert_columns(rows: Sequence[Alert], format_time: TimeFormatter) -> list[Column[Alert]]:
    column = partial(fitted_column, rows=rows)
    return [
        column("DELIVERY", _delivery),
        column("RAISED", lambda alert: format_time(alert.created)),
        column("CHANNEL", lambda alert: alert.channel, least=12),
        column("TITLE", lambda alert: alert.title, least=20),
    ]


def alert_facts(alert: Alert, format_time: TimeFormatter) -> list[Fact]:
    history = [_delivery(alert), inert_text(f"to {alert.channel}")]
    if alert.delivered is not None:
        history.append(Text(f"at {format_time(alert.delivered)}"))
    elif alert.state is AlertState.DROPPED:
        history.append(inert_text(alert.error or "the channel has been removed"))
    elif alert.state is AlertState.FAILED:
        history.append(Text(f"refused on try {alert.tries:,}, and not tried again"))
    elif alert.tries:
        history.append(Text(f"tried {count(alert.tries, 'time')}, again at {format_time(alert.due)}"))
    elif alert.due > alert.created:
        history.append(Text(f"quiet hours until {format_time(alert.due)}"))
    is_undelivered = alert.state in (AlertState.PENDING, AlertState.FAILED)
    error = inert_text(alert.error, "red") if alert.error and is_undelivered else None
    return [("Title", alert.title), ("Delivery", DOT.join(history)), ("Error", error)]


def request_columns(rows: Sequence[Request], format_time: TimeFormatter) -> list[Column[Request]]:
    column = partial(fitted_column, rows=rows)
    return [
        column("OUTCOME", _outcome),
        column("ASKED", lambda request: format_time(request.created)),
        column("BY", lambda request: request.user, least=10),
        column("ACTION", lambda request: request.verb),
        column("WHAT", lambda request: request.subject, least=24),
        column("MESSAGE", lambda request: _dim(request.message or ""), least=24, drop=1),
    ]


def request_facts(request: Request, format_time: TimeFormatter) -> list[Fact]:
    return [
        ("Request", f"{request.verb} {request.subject}"),
        ("By", f"{request.user} at {format_time(request.created)}"),
        ("Message", request.message),
        ("Answer", request.answer),
    ]


def _escalation(event: EventView, format_time: TimeFormatter) -> str | None:
    if event.escalated:
        return f"It was escalated to {', '.join(event.escalated_to)} at {format_time(event.escalated)}."
    if event.escalation_due:
        return f"It is due at {format_time(event.escalation_due)}, unless somebody acknowledges or fixes it."
    return None


def _event_state(event: EventView) -> Text:
    if event.is_escalated_and_open:
        return Text("▲ escalated", "bold red")
    return Text(*(_RERUN_LOOKS[event.rerun] if event.rerun else _EVENT_LOOKS[event.state]))


def _event_summary(event: EventView) -> Text:
    if event.kind is EventKind.BASELINE or event.instance is None:
        return Text(one_line(event.sentence))
    return Text.assemble((one_line(short_name(event.instance)), "bold"), " ", one_line(event.text))


def _delivery(alert: Alert) -> Text:
    if alert.state is AlertState.DELIVERED:
        return Text("✓ delivered", "green")
    if alert.state is AlertState.DROPPED:
        return Text("– dropped", "dim")
    if alert.state is AlertState.FAILED:
        return Text("✗ failed", "bold red")
    return Text("✗ pending", "bold red") if alert.tries else Text("○ pending", "yellow")


def _outcome(request: Request) -> Text:
    sign, text_style = _REQUEST_LOOKS[request.state]
    return Text(f"{sign} {request.state}", text_style)


def _dim(text: str) -> Text:
    return Text(one_line(text), "dim")
