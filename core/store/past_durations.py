"""Reads how long each node's recent runs took. Forecasts estimate durations from these."""

from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, or_, select

from dawnline.core.interfaces.task_kind import polled_kinds
from dawnline.core.model.instance_keys import split_key
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.model.timed_run import TimedRun
from dawnline.core.store.database import batches, is_in_correlated
from dawnline.core.store.instances import IS_SCHEDULED
from dawnline.core.store.tables import ATTEMPT, INSTANCE, NODE

# A check that passes later than this belongs to a backfill, and does not show when the data arrived.
_LATEST_PASS_SECONDS = 86400
_RETRY_CAUSES = (AttemptCause.RETRY, AttemptCause.IMPORT)  # Imported history does not say who tried again.


def is_whole_run(attempt: FromClause) -> ColumnElement[bool]:
    """Return a condition that leaves out a loop's later attempts, as they may repeat only some items.

    A loop's attempt has no log. The only other successful attempts without one are imported.
    """
    return or_(attempt.c.number == 1, attempt.c.log.is_not(None), attempt.c.cause == AttemptCause.IMPORT)


def recent_runs(
    connection: Connection, nodes: Collection[int], until: float, limit: int
) -> dict[int, list[TimedRun]]:
    """Return each node's last successful attempts that had ended by `until`, by scheduled time.

    A check's duration counts from its scheduled time, because its start does not affect when data arrives.
    """
    inner = ATTEMPT.alias()
    successful_attempts = (
        select(inner.c.number)
        .where(
            inner.c.instance == INSTANCE.c.key, inner.c.state == State.SUCCEEDED, inner.c.finished <= until
        )
        .where(is_whole_run(inner))
    )
    last_instances = (
        select(INSTANCE.c.key)
        .where(INSTANCE.c.node_number == NODE.c.number, IS_SCHEDULED)
        .where(successful_attempts.exists())
        .order_by(INSTANCE.c.scheduled.desc())
        .limit(limit)
        .correlate(NODE)
    )
    query = (
        select(
            NODE.c.kind.in_(polled_kinds()),
            ATTEMPT.c.instance,
            ATTEMPT.c.number,
            ATTEMPT.c.state == State.SUCCEEDED,
            ATTEMPT.c.cause.in_(_RETRY_CAUSES),
            ATTEMPT.c.started,
            ATTEMPT.c.finished,
        )
        .join_from(NODE, ATTEMPT, is_in_correlated(connection, ATTEMPT.c.instance, last_instances))
        .where(ATTEMPT.c.state.in_((State.SUCCEEDED, State.FAILED)), ATTEMPT.c.finished <= until)
        .where(is_whole_run(ATTEMPT))
    )
    runs: dict[int, list[TimedRun]] = {}
    for batch in batches(nodes):
        rows = connection.execute(query.where(NODE.c.number.in_(batch))).all()
        _add_runs(runs, sorted(rows, key=itemgetter(1, 2)))
    return {number: node_runs[-limit:] for number, node_runs in runs.items()}


def _add_runs(runs: dict[int, list[TimedRun]], rows: Iterable[Sequence[Any]]) -> None:
    """Add a run for each successful attempt. The rows are ordered by instance and attempt."""
    last_key = None
    has_succeeded = False
    failures: list[float] = []  # the seconds of the failed attempts that were retried, since the last success
    for is_polled, key, _, is_success, may_be_retry, started, finished in rows:
        if key != last_key:
            has_succeeded = False
        if key != last_key or not may_be_retry:
            failures = []
        last_key = key
        if not is_success:
            failures.append(finished - started)
            continue
        number, scheduled = split_key(key)
        if not is_polled:
            run = TimedRun(scheduled, finished, finished - started, len(failures), sum(failures))
            runs.setdefault(number, []).append(run)
        elif not has_succeeded and finished - scheduled <= _LATEST_PASS_SECONDS:
            # Only a check's first pass counts. A rerun does not show when the data arrived.
            runs.setdefault(number, []).append(TimedRun(scheduled, finished, max(0, finished - scheduled)))
        has_succeeded = True
        failures = []
