"""Records which worker has each attempt, and how it ended. Each change is one PostgreSQL statement."""

import json
from collections.abc import Collection, Mapping
from dataclasses import astuple
from typing import NamedTuple

from sqlalchemy import Connection, select, text

from dawnline.core.common.identity import boot_id
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Outcome
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import State
from dawnline.core.store.attempts import COLUMNS, from_row
from dawnline.core.store.database_clock import NOW
from dawnline.core.store.notifications import NotificationTopic, notify_sql
from dawnline.core.store.tables import ATTEMPT, INSTANCE, UNREPORTED
from dawnline.core.store.workers import WorkerRecord

TAKEN_BACK = ""  # The engine stores this as the worker's name, so that no worker can claim the attempt.

# The column `boot` holds the attempt's handle. It is NULL if the attempt has no process, such as a check.
_IDS = "unnest(%s::bigint[], %s::integer[]) AS ids (instance, number)"
_CLAIM = f"""UPDATE attempt SET worker = %s, folder = %s, boot = coalesce(%s, boot) FROM {_IDS}
    WHERE (attempt.instance, attempt.number) = (ids.instance, ids.number)
    AND worker IS NULL AND boot IS NOT NULL AND state = 'running'
    RETURNING {", ".join(f"attempt.{column.name}" for column in COLUMNS)}"""
_REPORT = f"""UPDATE attempt SET report = reports.text
    FROM unnest(%s::bigint[], %s::text[], %s::text[]) AS reports (instance, log, text)
    WHERE (attempt.instance, attempt.log) = (reports.instance, reports.log) AND report IS NULL
    RETURNING {notify_sql(NotificationTopic.REPORT)}"""
_READ = f"SELECT instance, worker, report FROM attempt JOIN {_IDS} USING (instance, number)"


class AttemptId(NamedTuple):
    """Names an attempt by its instance's key and its number."""

    instance: int
    number: int


class ClaimState(NamedTuple):
    """Says which worker has an attempt, and what it has reported."""

    worker: str | None
    outcome: Outcome | None


def claim(connection: Connection, ids: Collection[AttemptId], worker: WorkerRecord | None) -> list[Attempt]:
    """Claim and return those attempts that are unclaimed. With no worker, the engine takes them back."""
    holder = (worker.name, worker.folder, boot_id()) if worker else (TAKEN_BACK, None, None)
    return [from_row(row) for row in connection.exec_driver_sql(_CLAIM, (*holder, *_arrays(ids)))]


def take_over(connection: Connection, attempt: Attempt, worker: WorkerRecord) -> bool:
    """Move the attempt's claim to this worker. Return False if another worker has taken it over first."""
    statement = ATTEMPT.update().where(
        ATTEMPT.c.instance == attempt.instance,
        ATTEMPT.c.number == attempt.number,
        ATTEMPT.c.worker == attempt.worker,
    )
    return connection.execute(statement.values(worker=worker.name)).rowcount == 1


def report(connection: Connection, outcomes: Mapping[Attempt, Outcome]) -> None:
    """Store how the attempts ended, and wake the engine. An earlier report is never replaced."""
    keys = [attempt.instance for attempt in outcomes]
    logs = [attempt.log for attempt in outcomes]
    texts = [json.dumps(astuple(each)) for each in outcomes.values()]
    connection.exec_driver_sql(_REPORT, (keys, logs, texts))


def read(connection: Connection, ids: Collection[AttemptId]) -> dict[int, ClaimState]:
    """Return the state of each attempt's claim, by its instance's key."""
    rows = connection.exec_driver_sql(_READ, _arrays(ids))
    return {key: ClaimState(worker, report and _outcome(report)) for key, worker, report in rows}


def unreported(connection: Connection) -> dict[Attempt, bool]:
    """Return the claimed attempts that have no report yet, each with whether it must be stopped."""
    query = select(*COLUMNS, INSTANCE.c.state).outerjoin(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
    must_stop = {}
    for *attempt_columns, instance_state in connection.execute(query.where(text(UNREPORTED))):
        attempt = from_row(attempt_columns)
        must_stop[attempt] = attempt.state != State.RUNNING or instance_state != State.RUNNING
    return must_stop


def unclaimed(connection: Connection, seconds: float) -> dict[AttemptId, int]:
    """Return the attempts that no worker has claimed within `seconds`, each with its node's number."""
    query = (
        select(ATTEMPT.c.instance, ATTEMPT.c.number)
        .join(INSTANCE, INSTANCE.c.key == ATTEMPT.c.instance)
        .where(INSTANCE.c.state == State.RUNNING, ATTEMPT.c.number == INSTANCE.c.attempts)
        .where(ATTEMPT.c.worker.is_(None), ATTEMPT.c.boot.is_not(None))
        .where(~ATTEMPT.c.started.between(NOW - seconds, NOW + seconds))  # The engine's clock may be wrong.
    )
    return {AttemptId(key, number): node_number_of(key) for key, number in connection.execute(query)}


def _arrays(ids: Collection[AttemptId]) -> tuple[list[int], list[int]]:
    return [each.instance for each in ids], [each.number for each in ids]


def _outcome(report: str) -> Outcome:
    state, *rest = json.loads(report)
    return Outcome(State(state), *rest)
