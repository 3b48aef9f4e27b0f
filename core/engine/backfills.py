"""Checks, starts and cancels backfills. A backfill runs some nodes for a range of days."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.limits import BACKFILL_DAYS
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.engine.backfill_days import instance_json
from dawnline.core.engine.runs import SelectedNodes
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import Backfill, CancelBackfill
from dawnline.core.model.states import PENDING, State
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import backfills, edges, instances, retention
from dawnline.core.store.backfills import BackfillMember, BackfillState, StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request


def _nodes_to_backfill(connection: Connection, backfill: Backfill, catalog: Catalog, now: float) -> list[int]:
    """Return the numbers of the nodes that the backfill runs. Raise an error if it is not valid."""
    first = backfill.first
    last = backfill.last
    if first > last:
        raise UsageError(f"the first day, {first}, is after the last, {last}")
    if (last - first).days >= BACKFILL_DAYS:
        raise UsageError(f"a backfill may span at most {BACKFILL_DAYS} days")
    _, tomorrow = horizon(catalog.zones, now)
    if last >= tomorrow:
        raise UsageError(f"{last} has not come yet; `dawnline run --day {last} --now` runs a day early")
    chosen = SelectedNodes.of(backfill.selection, catalog)
    numbers = sorted(
        number
        for number in chosen.numbers
        if number in chosen.named or not catalog.nodes[number].schedule.manual
    )
    if backfill.reverse and first < last:
        _refuse_edges_across_days(catalog, numbers, (first, last))
    for day in retention.purged_days(connection, first, last):
        refuse_unknown_reruns(connection, catalog, numbers, day)
    return numbers


def refuse_unknown_reruns(connection: Connection, catalog: Catalog, numbers: list[int], day: date) -> None:
    """Refuse if a node's `rerun` rule limits reruns, and retention has deleted its instances of that day."""
    limited = {number for number in numbers if catalog.nodes[number].rerun is not RerunRule.ALWAYS}
    if not limited:
        return
    stored = instances.matching(connection, days=[day], nodes=limited)
    without_history = limited - {instance.node_number for instance in stored}
    if without_history:
        node = catalog.nodes[min(without_history)]
        raise RefusedError(
            f"{node.name} has `rerun: {node.rerun}`, and retention has deleted what it did on {day}:"
            " leave out the node or the day"
        )


def _refuse_edges_across_days(catalog: Catalog, numbers: list[int], days: Iterable[date]) -> None:
    names = {catalog.entries[number].name for number in numbers}
    project = catalog.project
    for day in days:
        for planned in Planner(project).plan(day, names, manual=names):
            for parent, scheduled, _ in planned.parents:
                if parent in names and day_of(scheduled, project.nodes[parent].timezone) != day:
                    raise RefusedError(
                        f"--reverse is refused: {planned.node} waits for {parent} of another day, "
                        "so the days must run in order"
                    )


def new_backfill(
    connection: Connection, body: Backfill, number: int, catalog: Catalog, now: float
) -> StoredBackfill:
    """Return the backfill that a request starts. Raise an error if the request is not valid."""
    return StoredBackfill(
        request=number,
        first=body.first,
        last=body.last,
        parallel=body.parallel,
        reverse=body.reverse,
        nodes=_nodes_to_backfill(connection, body, catalog, now),
        state=BackfillState.RUNNING,
        days_opened=0,
        open_days=[],
        fresh_params=body.fresh_params,
        keep_going=body.keep_going,
        slots=body.slots,
    )


def apply_backfill(transaction: EngineTransaction, body: Backfill, request: Request) -> RequestResult:
    backfill = new_backfill(transaction.connection, body, request.id, transaction.catalog, transaction.now)
    backfills.add(transaction.connection, backfill)
    return RequestResult(
        f"backfill {request.id}: {count(len(backfill.days), 'day')} of {count(len(backfill.nodes), 'node')}"
    )


def require_backfill(connection: Connection, request: int) -> StoredBackfill:
    if (backfill := backfills.read(connection, request)) is None:
        raise UsageError(f"there is no backfill {request}; `dawnline backfills` lists them")
    return backfill


def instances_of_open_days(connection: Connection, backfill: StoredBackfill) -> list[Instance]:
    """Return the instances of the backfill's nodes on its open days, whatever their state."""
    return instances.matching(connection, days=backfill.open_days, nodes=backfill.nodes)


def instances_to_restore(
    connection: Connection, request: int
) -> tuple[StoredBackfill, list[tuple[Instance, str | None]]]:
    """Return the backfill, and the instances that cancelling it would restore.

    Each instance comes with the JSON of its earlier state. Raise an error if the backfill is over.
    """
    backfill = require_backfill(connection, request)
    members = {member.instance: member for member in backfills.members_of(connection, request)}
    found = []
    for instance in instances_of_open_days(connection, backfill):
        # An instance that a deploy has given a new time has no member row, and has never run.
        member = members.get(instance.key) or BackfillMember(request, instance.day, instance.key, 0, None)
        if (
            instance.state in PENDING
            and instance.backfill == request
            and instance.attempts == member.attempts
        ):
            found.append((instance, member.before))
    if backfill.state is not BackfillState.RUNNING and not found:
        raise RefusedError(f"backfill {request} has already ended ({backfill.state})")
    return backfill, found


def apply_cancel(transaction: EngineTransaction, cancel: CancelBackfill, request: Request) -> RequestResult:
    backfill, found = instances_to_restore(transaction.connection, cancel.backfill)
    created = {instance.key for instance, saved_state in found if saved_state is None}
    # A node has all of a day's instances or none. So if some of them stay, the rest are killed, not removed.
    begun_node_days = {
        (each.node_number, each.day)
        for each in instances_of_open_days(transaction.connection, backfill)
        if each.key not in created
    }
    restored = []
    for instance, saved_state in found:
        if saved_state is not None:
            earlier = instance_json().validate_json(saved_state)
            hold = instance.hold if earlier.state is not State.SUCCEEDED else None
            restored.append(replace(earlier, hold=hold, revision=instance.revision + 1))
        elif (instance.node_number, instance.day) in begun_node_days:
            instance.close(State.KILLED, transaction.now, f"its backfill was cancelled by {request.user}")
            restored.append(instance)
    transaction.save(restored)
    edges.remove_to_parents(transaction.connection, [instance.key for instance in restored], EdgeKind.ORDER)
    transaction.remove(created - {instance.key for instance in restored})
    backfills.forget_members(transaction.connection, backfill.request, backfill.open_days)
    unfinished_days = {instance.day for instance, _ in found}
    stopped_days = sorted({*backfill.stopped_days, *unfinished_days.intersection(backfill.days_to_resume)})
    cancelled = replace(backfill, state=BackfillState.CANCELLED, stopped_days=stopped_days, days_to_resume=[])
    backfills.save(transaction.connection, cancelled)
    return RequestResult(f"{count(len(found))} restored", [instance.key for instance, _ in found])
