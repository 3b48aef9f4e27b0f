"""Reads how conditions turned out, and how long the items of loops took. Triggered runs do not count."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.model.definitions import Node
from dawnline.core.model.flow_history import FlowHistory, PastLoop, PastOutcome
from dawnline.core.model.instance import WARNING
from dawnline.core.model.states import AttemptCause, SkipReason, State
from dawnline.core.scheduling.flow_values import WHEN_SKIP_WORDS
from dawnline.core.store.database import batches, is_in_correlated
from dawnline.core.store.instances import IS_SCHEDULED
from dawnline.core.store.tables import INSTANCE, NODE

_MOST_OUTCOMES = 24 * (HISTORY_LENGTH + 1)  # This covers ten days of an hourly node.
_ENOUGH_ITEMS = 5_000  # Once this many items of a node are read, its older loops are left out.


def read_flow_history(connection: Connection, nodes: Mapping[int, Node], until: float) -> FlowHistory:
    """Return what was known at `until` about those of the nodes that have `when` or `for_each`."""
    conditions = [number for number, node in nodes.items() if node.when]
    loops = [number for number, node in nodes.items() if node.for_each is not None]
    return FlowHistory(_outcomes(connection, conditions, until), _loops(connection, loops, until))


def days_skipped_by_condition(connection: Connection, number: int, since: float) -> set[date]:
    """Return the days on which conditions skipped all of a node's instances."""
    is_skipped = case((INSTANCE.c.dry_run == SkipReason.CONDITION, 1), else_=0)
    query = select(INSTANCE.c.day).where(INSTANCE.c.node_number == number, INSTANCE.c.scheduled >= since)
    query = query.where(IS_SCHEDULED).group_by(INSTANCE.c.day).having(func.min(is_skipped) == 1)
    return set(connection.execute(query).scalars())


def _outcomes(connection: Connection, nodes: list[int], until: float) -> dict[int, list[PastOutcome]]:
    """Leave out the instances that a calendar or `run_if` skipped, because their `when` was never asked."""
    is_skipped = (INSTANCE.c.dry_run == SkipReason.CONDITION) & INSTANCE.c.reason.contains(WHEN_SKIP_WORDS)
    # The node's `when` did not decide an instance that another scheduler ran.
    has_run = INSTANCE.c.dry_run.is_(None) & (INSTANCE.c.cause != AttemptCause.IMPORT)
    is_decided = (INSTANCE.c.started <= until) & (is_skipped | has_run)
    outcomes: dict[int, list[PastOutcome]] = {}
    for row in _last_instances(connection, nodes, is_decided, _MOST_OUTCOMES):
        outcomes.setdefault(row.node_number, []).append(PastOutcome(row.scheduled, row.dry_run is None))
    return outcomes


def _loops(connection: Connection, nodes: list[int], until: float) -> dict[int, list[PastLoop]]:
    has_ended = INSTANCE.c["items"].is_not(None) & (INSTANCE.c.finished <= until)
    loops: dict[int, list[PastLoop]] = {}
    by_key: dict[int, dict[str, float | None]] = {}
    items_read = dict.fromkeys(nodes, 0)
    for row in _last_instances(connection, nodes, has_ended, HISTORY_LENGTH):
        if items_read[row.node_number] < _ENOUGH_ITEMS:
            items_read[row.node_number] += row.item_count
            by_key[row.key] = {}
            loops.setdefault(row.node_number, []).append(by_key[row.key])
    # An item with any other reason was marked as succeeded, so its time says nothing.
    is_unmarked = INSTANCE.c.reason.is_(None) | INSTANCE.c.reason.startswith(WARNING)
    is_timed = (INSTANCE.c.state == State.SUCCEEDED) & is_unmarked
    duration = case((is_timed, INSTANCE.c.finished - INSTANCE.c.started))
    query = select(INSTANCE.c.loop, INSTANCE.c.item, duration).where(INSTANCE.c.position.is_not(None))
    for batch in batches(by_key):
        of_batch = query.where(INSTANCE.c.loop.in_(batch)).order_by(INSTANCE.c.position)
        for loop, value, seconds in connection.execute(of_batch).all():
            by_key[loop][value] = seconds
    return loops


def _last_instances(
    connection: Connection, nodes: list[int], condition: ColumnElement[bool], limit: int
) -> list[Any]:
    """Return each node's last scheduled instances that meet the condition, newest first."""
    last_keys = (
        select(INSTANCE.c.key)
        .where(INSTANCE.c.node_number == NODE.c.number, IS_SCHEDULED, condition)
        .order_by(INSTANCE.c.scheduled.desc())
        .limit(limit)
        .correlate(NODE)
    )
    found = INSTANCE.alias()
    columns = found.c.key, found.c.node_number, found.c.scheduled, found.c.dry_run
    query = select(*columns, found.c["items"].label("item_count"))
    query = query.join_from(NODE, found, is_in_correlated(connection, found.c.key, last_keys))
    query = query.order_by(found.c.key.desc())
    rows: list[Any] = []
    for batch in batches(nodes):
        rows += connection.execute(query.where(NODE.c.number.in_(batch))).all()
    return rows
