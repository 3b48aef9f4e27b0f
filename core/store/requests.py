"""Stores people's requests to the engine, and the engine's answers. The rows are also the audit trail."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from sqlalchemy import Connection, Row, insert, select, update

from dawnline.core.interfaces.node_json import task_class
from dawnline.core.model.requests import Deploy, RequestBody, verb_of
from dawnline.core.store import folder_copies
from dawnline.core.store.notifications import NotificationTopic, announce
from dawnline.core.store.tables import REQUEST


class RequestState(StrEnum):
    """The stored states of a request."""

    PENDING = "pending"
    APPLIED = "applied"
    REFUSED = "refused"
    WITHDRAWN = "withdrawn"  # its sender gave up before an engine came, so it never takes effect


@dataclass(frozen=True, slots=True)
class Request:
    """A stored request and its answer, without its arguments."""

    id: int
    created: float
    user: str
    verb: str
    subject: str
    message: str | None
    answered: float | None
    answer: str | None
    state: RequestState


_SELECT = select(*(REQUEST.c[name] for name in Request.__slots__))


@cache
def _body_json() -> TypeAdapter[RequestBody]:
    return TypeAdapter(Annotated[RequestBody, Field(discriminator="kind")])


def _request(row: Row[Any]) -> Request:
    return Request(**{**row._asdict(), "state": RequestState(row.state)})


def append(
    connection: Connection, body: RequestBody, subject: str, user: str, message: str | None, now: float
) -> int:
    """Store a pending request, and return its number."""
    if isinstance(body, Deploy):
        for copy in body.project.folder_copies.values():
            folder_copies.add(connection, copy)
    statement = insert(REQUEST).values(
        created=now,
        user=user,
        verb=verb_of(body),
        subject=subject,
        message=message,
        state=RequestState.PENDING,
        arguments=_body_json().dump_json(body).decode(),
    )
    number: int = connection.execute(statement.returning(REQUEST.c.id)).scalar_one()
    announce(connection, NotificationTopic.REQUEST)
    return number


def pending(connection: Connection) -> list[Request]:
    query = _SELECT.where(REQUEST.c.state == RequestState.PENDING).order_by(REQUEST.c.id)
    return [_request(row) for row in connection.execute(query)]


def read(connection: Connection, number: int) -> Request:
    return _request(connection.execute(_SELECT.where(REQUEST.c.id == number)).one())


def latest(connection: Connection, limit: int | None) -> list[Request]:
    """Return the last requests, newest first."""
    return [_request(row) for row in connection.execute(_SELECT.order_by(REQUEST.c.id.desc()).limit(limit))]


def read_body(connection: Connection, number: int) -> RequestBody:
    text = connection.execute(select(REQUEST.c.arguments).where(REQUEST.c.id == number)).scalar_one()
    return _body_json().validate_json(text, context=task_class)


def affected_by(connection: Connection, number: int) -> list[int]:
    """Return the keys of the instances that the request affected."""
    text = connection.execute(select(REQUEST.c.affected).where(REQUEST.c.id == number)).scalar_one()
    return list(json.loads(text or "[]"))


def answer(
    connection: Connection,
    number: int,
    state: RequestState,
    text: str,
    now: float,
    affected: Sequence[int] = (),
) -> bool:
    """Store the answer. Return False if the request had been answered already."""
    statement = update(REQUEST).where(REQUEST.c.id == number, REQUEST.c.state == RequestState.PENDING)
    values = {"state": state, "answer": text, "answered": now, "affected": json.dumps(affected)}
    return connection.execute(statement.values(arguments=None, **values)).rowcount == 1
