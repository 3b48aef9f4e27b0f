"""Which worker has an attempt, and how it saw it end. Each change is one statement, for PostgreSQL."""

import json
from collections.abc import Collection, Mapping
from dataclasses import astuple
from typing import NamedTuple

from sqlalchemy import Connection, select, text

from dawnline.core.dispatch.instance import Outcome, split_key
from dawnline.core.dispatch.states import State
from dawnline.core.identity import boot_id
from dawnline.core.store.attempts import COLUMNS, Attempt, from_row
from dawnline.core.store.news import Topic, announcement
from dawnline.core.store.real_time import NOW
from dawnline.core.store.tables import ATTEMPT, IN_HAND, INSTANCE
from dawnline.core.store.workers import Worker

TAKEN_BACK = ""  # in place of a worker's name

_IDS = "unnest(%s::bigint[], %s::integer[]) AS ids (instance, number)"
_CLAIM = f"""UPDATE attempt SET worker = %s, folder = %s, boot = coalesce(%s, boot) FROM {_IDS}
    WHERE (attempt.instance, attempt.number) = (ids.instance, ids.number)
    AND worker IS NULL AND boot IS NOT NULL AND state = 'running'
    RETURNING {", ".join(f"attempt.{column.name}" for column in COLUMNS)}"""
_REPORT = f"""UPDATE attempt SET report = reports.text
    FROM unnest(%s::bigint[], %s::text[], %s::text[]) AS reports (instance, log, text)
    WHERE (attempt.instance, attempt.log) = (reports.instance, reports.log) AND report IS NULL
    RETURNING {announcement(Topic.REPORT)}"""
_STANDINGS = f"SELECT instance, worker, report FROM attempt JOIN {_IDS} USING (instance, number)"


class AttemptId(NamedTuple):
    instance: int
    number: int


class Standing(NamedTuple):
    worker: str | None
    outcome: Outcome | None


def claim(connection: Connection, ids: Collection[AttemptId], worker: Worker | None) -> list[Attempt]:
    """Those that nobody had. With no worker, the engine takes them back, so that none ever starts."""
    holder = (worker.name, worker.folder, boot_id()) if worker else (TAKEN_BACK, None, None)
    return [from_row(row) for row in connection.exec_driver_sql(_CLAIM, (*holder, *_arrays(ids)))]


def take_over(connection: Connection, attempt: Attempt, worker: Worker) -> bool:
    same = ATTEMPT.c.instance == attempt.instance, ATTEMPT.c.number == attempt.number
    statement = ATTEMPT.update().where(*same, ATTEMPT.c.worker == attempt.worker).values(worker=worker.name)
    return connection.execute(statement).rowcount == 1


def report(connection: Connection, outcomes: Mapping[Attempt, Outcome]) -> None:
    keys, logs = [each.instance for each in outcomes], [each.log for each in outcomes]
    texts = [json.dumps(astuple(each)) for each in outcomes.values()]
    connection.exec_driver_sql(_REPORT, (keys, logs, texts))


def standings(connection: Connection, ids: Collection[AttemptId]) -> dict[int, Standing]:
    """By their instances' keys."""
    rows = connection.exec_driver_sql(_STANDINGS, _arrays(ids))
    return {key: Standing(worker, report and _outcome(report)) for key, worker, report in rows}


def in_hand(connection: Connection) -> dict[Attempt, bool]:
    """Those that workers have, each with whether it is to be stopped."""
    query = select(*COLUMNS, INSTANCE.c.state).outerjoin(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
    found = ((from_row(row[:-1]), row[-1]) for row in connection.execute(query.where(text(IN_HAND))))
    return {attempt: (attempt.state, state) != (State.RUNNING, State.RUNNING) for attempt, state in found}


def unclaimed(connection: Connection, seconds: float) -> dict[AttemptId, int]:
    """Those that began so long ago, each with its node's number."""
    query = (
        select(ATTEMPT.c.instance, ATTEMPT.c.number)
        .join(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
        .where(INSTANCE.c.state == State.RUNNING, ATTEMPT.c.number == INSTANCE.c.attempts)
        .where(ATTEMPT.c.worker.is_(None), ATTEMPT.c.boot.is_not(None))
        .where(~ATTEMPT.c.started.between(NOW - seconds, NOW + seconds))  # the engine's clock may be off
    )
    return {AttemptId(*row): split_key(row[0])[0] for row in connection.execute(query)}


def _arrays(ids: Collection[AttemptId]) -> tuple[list[int], list[int]]:
    return [each.instance for each in ids], [each.number for each in ids]


def _outcome(report: str) -> Outcome:
    state, *rest = json.loads(report)
    return Outcome(State(state), *rest)
