"""Appending requests and answering them. The rows are the audit trail."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter
from sqlalchemy import Connection, Row, insert, select, update

from dawnline.core.dispatch.requests import Ask, verb_of
from dawnline.core.store.news import Topic, announce
from dawnline.core.store.tables import REQUEST


class RequestState(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"
    REFUSED = "refused"
    WITHDRAWN = "withdrawn"  # its sender gave up before an engine came, so it never takes effect


@dataclass(frozen=True, slots=True)
class Request:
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
def _ask_json() -> TypeAdapter[Ask]:
    return TypeAdapter(Annotated[Ask, Field(discriminator="kind")])


def _request(row: Row[Any]) -> Request:
    return Request(**{**row._asdict(), "state": RequestState(row.state)})


def append(connection: Connection, ask: Ask, subject: str, user: str, message: str | None, now: float) -> int:
    statement = insert(REQUEST).values(
        created=now,
        user=user,
        verb=verb_of(ask),
        subject=subject,
        message=message,
        state=RequestState.PENDING,
        arguments=_ask_json().dump_json(ask).decode(),
    )
    number: int = connection.execute(statement.returning(REQUEST.c.id)).scalar_one()
    announce(connection, Topic.REQUEST)
    return number


def pending(connection: Connection) -> list[Request]:
    query = _SELECT.where(REQUEST.c.state == RequestState.PENDING).order_by(REQUEST.c.id)
    return [_request(row) for row in connection.execute(query)]


def read(connection: Connection, number: int) -> Request:
    return _request(connection.execute(_SELECT.where(REQUEST.c.id == number)).one())


def latest(connection: Connection, limit: int | None) -> list[Request]:
    """Newest first."""
    return [_request(row) for row in connection.execute(_SELECT.order_by(REQUEST.c.id.desc()).limit(limit))]


def ask_of(connection: Connection, number: int) -> Ask:
    text = connection.execute(select(REQUEST.c.arguments).where(REQUEST.c.id == number)).scalar_one()
    return _ask_json().validate_json(text)


def affected_by(connection: Connection, number: int) -> list[int]:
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
    """False if it had been answered already."""
    statement = update(REQUEST).where(REQUEST.c.id == number, REQUEST.c.state == RequestState.PENDING)
    values = {"state": state, "answer": text, "answered": now, "affected": json.dumps(affected)}
    return connection.execute(statement.values(arguments=None, **values)).rowcount == 1
