"""Reads how long each node's recent runs took. Forecasts estimate durations from these."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from dawnline.core.interfaces.task_kind import polled_kinds
from dawnline.core.model.instance import split_key
from dawnline.core.model.states import State
from dawnline.core.store.database import batches
from dawnline.core.store.tables import ATTEMPT, INSTANCE, NODE

# A check that passes later than this belongs to a backfill, and does not show when the data arrived.
_LATEST_PASS_SECONDS = 86400


def recent_runs(
    connection: Connection, nodes: Collection[int], until: float, limit: int
) -> dict[int, list[float]]:
    """Return the durations of each node's last successful attempts that had ended by `until`, oldest first.

    A check's duration counts from its scheduled time, because its start does not affect when data arrives.
    """
    inner = ATTEMPT.alias()
    successful_attempts = select(inner.c.number).where(
        inner.c.instance == INSTANCE.c.key, inner.c.state == State.SUCCEEDED, inner.c.finished <= until
    )
    last_instances = (
        select(INSTANCE.c.key)
        .where(INSTANCE.c.node_number == NODE.c.number)
        .where(successful_attempts.exists())
        .order_by(INSTANCE.c.scheduled.desc())
        .limit(limit)
        .correlate(NODE)
    )
    query = (
        select(
            NODE.c.number,
            NODE.c.kind.in_(polled_kinds()),
            ATTEMPT.c.instance,
            ATTEMPT.c.finished,
            ATTEMPT.c.started,
        )
        .join_from(NODE, ATTEMPT, ATTEMPT.c.instance.in_(last_instances))
        .where(ATTEMPT.c.state == State.SUCCEEDED, ATTEMPT.c.finished <= until)
    )
    runs: dict[int, list[tuple[float, float]]] = {}  # (finish, duration) pairs, by node number
    # Only a check's first pass counts. A rerun does not show when the data arrived.
    passes: dict[int, tuple[float, float]] = {}  # (finish, duration), by instance key
    for batch in batches(nodes):
        rows = connection.execute(query.where(NODE.c.number.in_(batch))).all()
        for number, is_polled, key, finished, started in rows:
            if not is_polled:
                runs.setdefault(number, []).append((finished, finished - started))
                continue
            _, scheduled = split_key(key)
            took = max(0, finished - scheduled)
            if took <= _LATEST_PASS_SECONDS:
                this_pass = finished, took
                passes[key] = min(this_pass, passes.get(key, this_pass))
    for key, first_pass in passes.items():
        number, _ = split_key(key)
        runs.setdefault(number, []).append(first_pass)
    return {number: [took for _, took in sorted(node_runs)[-limit:]] for number, node_runs in runs.items()}
