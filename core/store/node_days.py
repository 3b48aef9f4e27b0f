"""Reads many days of nodes at once. The database sums up each day, because an hourly node has many rows."""

from calendar import timegm
from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, func, or_, select

from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import ShownState, State, shown_state
from dawnline.core.store.database import batches
from dawnline.core.store.instances import IS_SCHEDULED
from dawnline.core.store.past_durations import is_whole_run
from dawnline.core.store.tables import ATTEMPT, INSTANCE

_LARGEST_ZONE_OFFSET = 15 * 3600
_FEWEST_RUNS_TO_TRIM = 3


class StateCount(NamedTuple):
    """Counts a node's instances of one day that are in the same state."""

    state: ShownState
    frozen: bool
    instances: int
    most_attempts: int


def states_by_day(
    connection: Connection, nodes: Collection[int], first: date, last: date
) -> dict[int, dict[date, list[StateCount]]]:
    """Return the states of each node's instances on each day that has some."""
    groups = INSTANCE.c.node_number, INSTANCE.c.day, INSTANCE.c.state, INSTANCE.c.dry_run, INSTANCE.c.hold
    query = select(*groups, func.count(), func.max(INSTANCE.c.attempts)).group_by(*groups)
    found: dict[int, dict[date, list[StateCount]]] = {number: {} for number in nodes}
    rows = connection.execute(query.where(*_within(nodes, first, last))).all()
    for number, day, state, dry_run, hold, instances, most_attempts in rows:
        counted = StateCount(shown_state(State(state), dry_run), hold is not None, instances, most_attempts)
        found[number].setdefault(day, []).append(counted)
    return found


def one_key_per_state(connection: Connection, first: date, last: date) -> list[int]:
    """Return the key of one instance for each node, and for each state that the node has on these days."""
    groups = INSTANCE.c.node_number, INSTANCE.c.state, INSTANCE.c.dry_run, INSTANCE.c.hold
    query = select(func.max(INSTANCE.c.key)).where(*_within(None, first, last)).group_by(*groups)
    return list(connection.execute(query).scalars())


def keys_within(
    connection: Connection, nodes: Collection[int], first: date, last: date, limit: int | None = None
) -> list[int]:
    """Return the keys of the nodes' instances on these days. With a `limit`, some may be left out."""
    keys: list[int] = []
    for batch in batches(nodes):
        query = select(INSTANCE.c.key).where(*_within(batch, first, last)).limit(limit)
        keys += connection.execute(query).scalars()
    return keys[:limit]


def runs_by_day(
    connection: Connection, nodes: Collection[int] | None, first: date, last: date
) -> dict[int, list[DayOfRuns]]:
    """Return the days on which each node had an attempt, oldest first. None means all nodes.

    Only an instance's first success counts. A rerun weeks later does not show how long that day took.
    """
    earlier = ATTEMPT.alias()
    earlier_success = select(earlier.c.number).where(
        earlier.c.instance == ATTEMPT.c.instance,
        earlier.c.number < ATTEMPT.c.number,
        earlier.c.state == State.SUCCEEDED,
    )
    is_first = ATTEMPT.c.number == 1
    is_first_success = (ATTEMPT.c.state == State.SUCCEEDED) & or_(is_first, ~earlier_success.exists())
    is_first_success &= is_whole_run(ATTEMPT)
    is_failure = ATTEMPT.c.state.in_((State.FAILED, State.LOST))
    attempts = (
        select(
            INSTANCE.c.node_number,
            INSTANCE.c.day,
            INSTANCE.c.scheduled,
            case((is_first, ATTEMPT.c.started)).label("first_started"),
            case((is_first_success, ATTEMPT.c.finished - ATTEMPT.c.started)).label("seconds"),
            case((is_failure, ATTEMPT.c.number)).label("failed_number"),
            case((ATTEMPT.c.state == State.FAILED, ATTEMPT.c.finished - ATTEMPT.c.started)).label(
                "failed_for"
            ),
        )
        .join_from(INSTANCE, ATTEMPT, ATTEMPT.c.instance == INSTANCE.c.key)
        .where(*_within(nodes, first, last), ATTEMPT.c.finished.is_not(None))
        .subquery()
    ).c
    groups = attempts.node_number, attempts.day
    query = select(
        *groups,
        func.min(attempts.scheduled),
        func.min(attempts.first_started),
        func.max(attempts.first_started),
        func.count(attempts.first_started),
        func.count(case((attempts.failed_number == 1, 1))),
        func.count(attempts.failed_number),
        func.count(attempts.seconds),
        func.sum(attempts.seconds),
        func.min(attempts.seconds) + func.max(attempts.seconds),
        func.avg(attempts.failed_for),
    )
    found: dict[int, list[DayOfRuns]] = {}
    for row in connection.execute(query.group_by(*groups).order_by(*groups)).all():
        number, day, scheduled, first_start, last_start, runs, failed_runs, failed_attempts = row[:8]
        seconds = _typical_seconds(*row[8:11])
        failed_seconds = None if row[11] is None else max(0.0, row[11])
        summary = DayOfRuns(
            day,
            scheduled,
            first_start,
            last_start,
            seconds,
            runs,
            failed_runs,
            failed_attempts,
            failed_seconds,
        )
        found.setdefault(number, []).append(summary)
    return found


def _typical_seconds(successes: int, total: float, shortest_and_longest: float) -> float | None:
    """Return the mean without the shortest and the longest run, so that one run that hung does not count."""
    if not successes:
        return None
    if successes < _FEWEST_RUNS_TO_TRIM:
        return max(0.0, total / successes)
    return max(0.0, (total - shortest_and_longest) / (successes - 2))


def _within(nodes: Collection[int] | None, first: date, last: date) -> list[ColumnElement[bool]]:
    """Return conditions that use the index on nodes, or the primary key if all nodes are wanted."""
    earliest = timegm(first.timetuple()) - _LARGEST_ZONE_OFFSET
    latest = timegm(last.timetuple()) + 86400 + _LARGEST_ZONE_OFFSET
    on_days = INSTANCE.c.day.between(first, last).is_(True)  # IS TRUE hides the index on days.
    if nodes is None:
        return [on_days, INSTANCE.c.key.between(instance_key(0, earliest), instance_key(0, latest))]
    return [
        on_days,
        IS_SCHEDULED,
        INSTANCE.c.node_number.in_(nodes),
        INSTANCE.c.scheduled.between(earliest, latest),
    ]
