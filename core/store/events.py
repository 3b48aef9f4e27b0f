"""Reads and writes events: the problems that Dawnline has noticed, such as a failure or a late baseline."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, insert, or_, select, update

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.baselines.forecast.events import Event, EventKind, EventState
from dawnline.core.store.database import batches
from dawnline.core.store.tables import EVENT

_JSON_COLUMNS = ("baselines", "notified", "owners_told", "escalated_to")


def _event(row: Row[Any]) -> Event:
    parsed: dict[str, Any] = {
        "kind": EventKind(row.kind),
        "state": EventState(row.state),
        "status": row.status and BaselineStatus(row.status),
        "baselines": tuple(json.loads(row.baselines)),
        "notified": None if row.notified is None else tuple(json.loads(row.notified)),
        "owners_told": json.loads(row.owners_told or "{}"),
        "is_answered": bool(row.is_answered),
        "escalated_to": tuple(json.loads(row.escalated_to or "[]")),
    }
    return Event(**row._asdict() | parsed)


def _where(connection: Connection, condition: ColumnElement[bool]) -> list[Event]:
    return [_event(row) for row in connection.execute(select(EVENT).where(condition).order_by(EVENT.c.id))]


def open_events(connection: Connection) -> list[Event]:
    """Return the events that are not closed."""
    return _where(connection, EVENT.c.closed.is_(None))


def on_day(connection: Connection, day: date, *, include_open: bool = False) -> list[Event]:
    of_day = EVENT.c.day == day
    return _where(connection, or_(of_day, EVENT.c.closed.is_(None)) if include_open else of_day)


def read(connection: Connection, number: int) -> Event | None:
    return next(iter(_where(connection, EVENT.c.id == number)), None)


def by_ids(connection: Connection, numbers: Iterable[int]) -> dict[int, Event]:
    found = (event for batch in batches(numbers) for event in _where(connection, EVENT.c.id.in_(batch)))
    return {event.id: event for event in found if event.id}


def save(connection: Connection, event: Event) -> None:
    """Store an event. A new one is given its id."""
    values = asdict(event)
    values |= {name: json.dumps(values[name]) for name in _JSON_COLUMNS if values[name] is not None}
    if values.pop("id") is None:
        event.id = connection.execute(insert(EVENT).values(values).returning(EVENT.c.id)).scalar_one()
    else:
        connection.execute(update(EVENT).where(EVENT.c.id == event.id).values(values))
