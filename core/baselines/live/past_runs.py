"""Reads the past runs that a forecast learns from. In a large project, long nodes get the most."""

from collections.abc import Collection
from statistics import median
from typing import NamedTuple

from sqlalchemy import Connection

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.model.timed_run import TimedRun
from dawnline.core.store.past_durations import recent_runs


class _Depth(NamedTuple):
    """Says how many runs to read for some of the nodes."""

    daily: int  # for a node that runs once a day or less
    frequent: int
    total: int  # the most runs to read in all at this depth


# The first depth shows the days of the month, and an hourly node's weekdays. The second shows a daily node's
# weekdays, and an hourly node's hours. All other nodes keep only their last HISTORY_LENGTH runs.
_DEPTHS = (_Depth(130, 530, 50_000), _Depth(42, 72, 60_000))
_FREQUENT_SECONDS = 5 * 86400  # A frequent node has had all its last runs within this time.


def read_past_runs(connection: Connection, nodes: Collection[int], until: float) -> dict[int, list[TimedRun]]:
    """Return each node's successful runs that had ended by `until`, oldest first."""
    runs = recent_runs(connection, nodes, until, HISTORY_LENGTH)
    may_have_more = [number for number, found in runs.items() if len(found) == HISTORY_LENGTH]
    shortest_first = sorted(
        may_have_more, key=lambda number: (median([run.seconds for run in runs[number]]), number)
    )
    for depth in _DEPTHS:
        nodes_by_limit: dict[int, list[int]] = {}
        total = 0
        while shortest_first and total < depth.total:
            number = shortest_first.pop()
            is_frequent = runs[number][-1].scheduled - runs[number][0].scheduled < _FREQUENT_SECONDS
            limit = depth.frequent if is_frequent else depth.daily
            nodes_by_limit.setdefault(limit, []).append(number)
            total += limit
        for limit, numbers in nodes_by_limit.items():
            runs.update(recent_runs(connection, numbers, until, limit))
    return runs
