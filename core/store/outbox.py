"""Alerts on their way to a channel. A row stays pending until the channel has taken it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from dawnline.core.store.tables import ALERT


class AlertState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    DROPPED = "dropped"  # its channel has been removed from the project


class Tone(StrEnum):
    """The values are Apprise's."""

    FAILURE = "failure"
    WARNING = "warning"
    SUCCESS = "success"


@dataclass(slots=True)
class Alert:
    channel: str
    events: tuple[int, ...]
    tone: Tone
    title: str
    body: str
    created: float
    due: float  # later than `created` if quiet hours defer it, or a try has failed
    state: AlertState = AlertState.PENDING
    tries: int = 0
    error: str | None = None  # of the last try; never holds the channel's URL
    delivered: float | None = None
    id: int | None = None


def _alert(row: Row[Any]) -> Alert:
    parsed: dict[str, Any] = {
        "events": tuple(json.loads(row.events)),
        "tone": Tone(row.tone),
        "state": AlertState(row.state),
    }
    stored = {field.name: getattr(row, field.name) for field in fields(Alert)}
    return Alert(**stored | parsed)


def add(connection: Connection, alerts: Sequence[Alert]) -> None:
    for alert in alerts:
        values = asdict(alert) | {"events": json.dumps(alert.events)}
        del values["id"]
        alert.id = connection.execute(insert(ALERT).values(values).returning(ALERT.c.id)).scalar_one()


def save(connection: Connection, alert: Alert) -> None:
    """What delivery changes."""
    values = {name: getattr(alert, name) for name in ("due", "state", "tries", "error", "delivered")}
    connection.execute(update(ALERT).where(ALERT.c.id == alert.id).values(values))


def pending(connection: Connection) -> list[Alert]:
    """Oldest first."""
    query = select(ALERT).where(ALERT.c.state == AlertState.PENDING).order_by(ALERT.c.id)
    return [_alert(row) for row in connection.execute(query)]


def latest(connection: Connection, limit: int) -> list[Alert]:
    """Newest first."""
    return [_alert(row) for row in connection.execute(select(ALERT).order_by(ALERT.c.id.desc()).limit(limit))]
