"""How long nodes have taken."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from dawnline.core.dispatch.instance import split_key
from dawnline.core.dispatch.states import State
from dawnline.core.store.database import batches
from dawnline.core.store.tables import ATTEMPT, INSTANCE, NODE

_LATEST_PASS_SECONDS = 86400  # a later one is a backfill's, and says nothing of when the object came


def recent_runs(
    connection: Connection, nodes: Collection[int], until: float, limit: int
) -> dict[int, list[float]]:
    """The durations of each node's last successful attempts that had ended by then, oldest first.

    A check's count from its scheduled time, since what it waits for comes when it comes.
    """
    inner = ATTEMPT.alias()
    last_instances = (
        select(INSTANCE.c.key)
        .where(INSTANCE.c.node_number == NODE.c.number)
        .where(
            select(inner.c.number)
            .where(
                inner.c.instance == INSTANCE.c.key,
                inner.c.state == State.SUCCEEDED,
                inner.c.finished <= until,
            )
            .exists()
        )
        .order_by(INSTANCE.c.scheduled.desc())
        .limit(limit)
        .correlate(NODE)
    )
    query = (
        select(
            NODE.c.number, NODE.c.kind == "check", ATTEMPT.c.instance, ATTEMPT.c.finished, ATTEMPT.c.started
        )
        .join_from(NODE, ATTEMPT, ATTEMPT.c.instance.in_(last_instances))
        .where(ATTEMPT.c.state == State.SUCCEEDED, ATTEMPT.c.finished <= until)
    )
    runs: dict[int, list[tuple[float, float]]] = {}
    passes: dict[int, tuple[float, float]] = {}  # a rerun of a check says nothing of when the object came
    for batch in batches(nodes):
        rows = connection.execute(query.where(NODE.c.number.in_(batch))).all()
        for number, is_check, key, finished, started in rows:
            took = max(0, finished - split_key(key)[1]) if is_check else finished - started
            if not is_check:
                runs.setdefault(number, []).append((finished, took))
            elif took <= _LATEST_PASS_SECONDS:
                passes[key] = min((finished, took), passes.get(key, (finished, took)))
    for key, first_pass in passes.items():
        runs.setdefault(split_key(key)[0], []).append(first_pass)
    return {number: [took for _, took in sorted(its)[-limit:]] for number, its in runs.items()}
