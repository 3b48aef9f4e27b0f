"""Stores the alert messages that wait for a channel, and those that have been sent."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, insert, select, update

from dawnline.core.store.database import batches
from dawnline.core.store.tables import ALERT


class AlertState(StrEnum):
    """The stored states of an alert message."""

    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"  # the channel refused it, also in a shorter form
    DROPPED = "dropped"  # it was no longer worth sending, or its channel was removed; `error` says which


class AlertKind(StrEnum):
    """Says why an alert message is sent."""

    ESCALATION = "escalation"  # nobody has acknowledged or fixed the problem in time
    PROBLEM = "problem"
    REMINDER = "reminder"
    RECOVERY = "recovery"
    LATE_FINISH = "late_finish"  # a baseline has finished after its committed time


class Tone(StrEnum):
    """How serious a message is. The values are those of Apprise."""

    FAILURE = "failure"
    WARNING = "warning"
    SUCCESS = "success"


@dataclass(slots=True)
class Alert:
    """One message for one channel, and the record of its delivery."""

    channel: str
    events: tuple[int, ...]  # their ids
    tone: Tone
    title: str
    body: str
    created: float
    due: float  # later than `created` if quiet hours defer it, or a try has failed
    state: AlertState = AlertState.PENDING
    tries: int = 0
    error: str | None = None  # why it has not been delivered; never holds the channel's URL
    delivered: float | None = None
    id: int | None = None
    kind: AlertKind = AlertKind.PROBLEM
    reason: str | None = None  # the error line, by which a digest groups failures
    tried: float | None = None  # when the last try ended
    refusals: int = 0  # how many tries the channel refused because of the message itself
    incident: str | None = None  # the key of the incident that it opened at a paging service, while open
    fields: dict[str, Any] | None = None  # what a JSON webhook gets besides the text

    @property
    def is_ending(self) -> bool:
        """Whether it says that a problem is over."""
        return self.kind in (AlertKind.RECOVERY, AlertKind.LATE_FINISH)


_DELIVERY_COLUMNS = ("due", "state", "tries", "error", "delivered", "tried", "refusals", "incident")


def _alert(row: Row[Any]) -> Alert:
    # A row from before format 0006 has no kind.
    default_kind = AlertKind.RECOVERY if row.tone == Tone.SUCCESS else AlertKind.PROBLEM
    parsed: dict[str, Any] = {
        "events": tuple(json.loads(row.events)),
        "tone": Tone(row.tone),
        "state": AlertState(row.state),
        "kind": AlertKind(row.kind or default_kind),
        "refusals": row.refusals or 0,
        "fields": row.fields and json.loads(row.fields),
    }
    return Alert(**row._asdict() | parsed)


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    return [_alert(row) for row in connection.execute(select(ALERT).where(*conditions).order_by(ALERT.c.id))]


def _values(alert: Alert) -> dict[str, Any]:
    values = {field.name: getattr(alert, field.name) for field in fields(alert) if field.name != "id"}
    return values | {"events": json.dumps(alert.events), "fields": alert.fields and json.dumps(alert.fields)}


def add(connection: Connection, alerts: Sequence[Alert]) -> None:
    if alerts:
        statement = insert(ALERT).returning(ALERT.c.id, sort_by_parameter_order=True)
        numbers = connection.execute(statement, [_values(alert) for alert in alerts]).scalars()
        for alert, number in zip(alerts, numbers, strict=True):
            alert.id = number


def save(connection: Connection, *alerts: Alert) -> None:
    """Store the fields that delivery changes."""
    rows = [
        {name: getattr(each, name) for name in _DELIVERY_COLUMNS} | {"number": each.id} for each in alerts
    ]
    if rows:
        connection.execute(update(ALERT).where(ALERT.c.id == bindparam("number")), rows)


def merge(connection: Connection, members: Iterable[Alert], digest: Alert) -> None:
    """Replace alerts by the digest that was sent for them. The digest keeps the id of one of them."""
    connection.execute(update(ALERT).where(ALERT.c.id == digest.id).values(_values(digest)))
    for batch in batches(member.id for member in members if member.id != digest.id):
        connection.execute(delete(ALERT).where(ALERT.c.id.in_(batch)))


def pending(connection: Connection) -> list[Alert]:
    """Return the alerts that wait to be sent, oldest first."""
    return _where(connection, ALERT.c.state == AlertState.PENDING)


def with_open_incident(connection: Connection) -> list[Alert]:
    # A range, unlike IS NOT NULL, lets SQLite use the index.
    query = select(ALERT).where(ALERT.c.incident > "")
    return sorted(map(_alert, connection.execute(query)), key=lambda alert: alert.id or 0)


def in_state_since(connection: Connection, state: AlertState, since: float) -> list[Alert]:
    """Return the alerts in a state that were written or tried at `since` or later, oldest first."""
    return _where(connection, ALERT.c.state == state, func.coalesce(ALERT.c.tried, ALERT.c.created) >= since)


def count_failing(connection: Connection) -> int:
    """Count the pending alerts whose last try failed."""
    query = select(func.count()).where(ALERT.c.state == AlertState.PENDING, ALERT.c.tries > 0)
    return connection.execute(query).scalar_one()


def latest(connection: Connection, limit: int) -> list[Alert]:
    """Return the last alerts, newest first."""
    return [_alert(row) for row in connection.execute(select(ALERT).order_by(ALERT.c.id.desc()).limit(limit))]
