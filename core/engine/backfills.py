"""Starts, advances and cancels backfills. A backfill runs some nodes for a range of days.

It *opens* a day when that day's turn comes: only then are the day's instances created, or reset to run again.
At most `parallel` days are open at once. A day is closed when all its instances have succeeded.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError, UsageError
from dawnline.core.common.limits import BACKFILL_DAYS
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.engine.changed_values import forget_values
from dawnline.core.engine.item_operations import repeat_all_items
from dawnline.core.engine.operation_plans import rerun_rule_of
from dawnline.core.engine.operations import keep_order
from dawnline.core.engine.runs import SelectedNodes, make_real, store_selected
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import Backfill, CancelBackfill
from dawnline.core.model.states import ACTIVE, FINISHED, OPEN, PENDING, UNSUCCESSFUL, AttemptCause, State
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.scheduling.operations import InstanceAction, Refusal, perform, rerun_action
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import backfills, edges, instances, retention
from dawnline.core.store.backfills import BackfillMember, BackfillState, StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request


@cache
def _instance_json() -> TypeAdapter[Instance]:
    return TypeAdapter(Instance)


def nodes_to_backfill(connection: Connection, backfill: Backfill, catalog: Catalog, now: float) -> list[int]:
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
        _refuse_unknown_reruns(connection, catalog, numbers, day)
    return numbers


def _refuse_unknown_reruns(connection: Connection, catalog: Catalog, numbers: list[int], day: date) -> None:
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


def action_in_backfill(instance: Instance, catalog: Catalog) -> InstanceAction | Refusal:
    """Return what a backfill does to an instance. It kills nothing, and only waits for an open instance."""
    if instance.state in OPEN:
        return InstanceAction.WAIT
    return rerun_action(instance, rerun_rule_of(catalog, instance))


def apply_backfill(transaction: EngineTransaction, body: Backfill, request: Request) -> RequestResult:
    numbers = nodes_to_backfill(transaction.connection, body, transaction.catalog, transaction.now)
    backfill = StoredBackfill(
        request=request.id,
        first=body.first,
        last=body.last,
        parallel=body.parallel,
        reverse=body.reverse,
        nodes=numbers,
        state=BackfillState.RUNNING,
        days_opened=0,
        open_days=[],
        fresh_params=body.fresh_params,
    )
    backfills.add(transaction.connection, backfill)
    return RequestResult(
        f"backfill {request.id}: {count(len(backfill.days), 'day')} of {count(len(numbers), 'node')}"
    )


def require_backfill(connection: Connection, request: int) -> StoredBackfill:
    if (backfill := backfills.read(connection, request)) is None:
        raise UsageError(f"there is no backfill {request}; `dawnline backfills` lists them")
    return backfill


def instances_of_open_days(connection: Connection, backfill: StoredBackfill) -> list[Instance]:
    """Return the instances of the backfill's nodes on its open days, whatever their state."""
    return instances.matching(connection, days=backfill.open_days, nodes=backfill.nodes)


class BackfillTracker:
    """Remembers the unfinished instances of each open day, so that a tick need not query the backfills."""

    def __init__(self) -> None:
        self.due = False  # whether `advance` has something to do
        self._awaited: list[set[int]] = []  # the keys of each open day's unfinished instances

    def note_changes(self, changed: Iterable[Instance]) -> None:
        """Set `due` if these changes finish an open day, or make it fail."""
        if not self._awaited:
            return
        for instance in changed:
            for keys in self._awaited:
                if instance.state in FINISHED and instance.key in keys:
                    keys.remove(instance.key)
                    if not keys or instance.state in UNSUCCESSFUL:
                        self.due = True

    def advance(self, transaction: EngineTransaction) -> bool:
        """Close the days that are done, and open the next ones. Return whether any backfill changed."""
        self.due = False
        self._awaited = []
        changed = False
        for backfill in backfills.running(transaction.connection):
            before = replace(backfill)
            self._awaited += _advance(transaction, backfill)
            if backfill != before:
                backfills.save(transaction.connection, backfill)
                changed = True
        return changed


def _advance(transaction: EngineTransaction, backfill: StoredBackfill) -> list[set[int]]:
    """Open as many days as the backfill allows. Return the keys that each open day still waits for."""
    days = backfill.days
    while True:
        of_open_days = instances_of_open_days(transaction.connection, backfill)
        not_succeeded = [instance for instance in of_open_days if instance.state is not State.SUCCEEDED]
        unfinished_days = {instance.day for instance in not_succeeded}
        backfills.forget_members(
            transaction.connection, backfill.request, set(backfill.open_days) - unfinished_days
        )
        backfill.open_days = [day for day in backfill.open_days if day in unfinished_days]
        if any(instance.state in UNSUCCESSFUL for instance in not_succeeded):
            backfill.state = BackfillState.FAILED
            return []
        free_places = backfill.parallel - len(unfinished_days)
        next_days = days[backfill.days_opened :][:free_places]
        if not next_days:
            backfill.state = BackfillState.RUNNING if unfinished_days else BackfillState.SUCCEEDED
            return [
                {instance.key for instance in not_succeeded if instance.day == day} for day in unfinished_days
            ]
        for day in next_days:
            _open_day(transaction, backfill, day)
        backfill.open_days = backfill.open_days + next_days
        backfill.days_opened += len(next_days)


def _open_day(transaction: EngineTransaction, backfill: StoredBackfill, day: date) -> None:
    """Create or reset the day's instances so that they run, and save their earlier states."""
    catalog = transaction.catalog
    live = frozenset(number for number in backfill.nodes if catalog.entries[number].live)
    found, created = store_selected(transaction, day, SelectedNodes(live, live))
    members = []
    in_backfill = []
    left_out = []
    refreshed = []
    for instance in found:
        # Cancelling the backfill restores this state.
        saved_state = None if instance.key in created else _instance_json().dump_json(instance).decode()
        action = action_in_backfill(instance, catalog)
        if isinstance(action, Refusal):
            left_out.append(instance)
            continue
        if backfill.fresh_params and instance.values and instance.state not in ACTIVE:
            forget_values(transaction, instance)
            refreshed.append(instance)
        if action is InstanceAction.RERUN:
            perform(
                action, instance, transaction.now, "", paused=catalog.entries[instance.node_number].paused
            )
        was_skipped = make_real(instance, AttemptCause.BACKFILL)
        # An instance that was going to run anyway keeps its place among the scheduled work.
        if was_skipped or action is InstanceAction.RERUN or instance.key in created:
            instance.cause = AttemptCause.BACKFILL
            instance.backfill = instance.request = backfill.request
            members.append(
                BackfillMember(backfill.request, day, instance.key, instance.attempts, saved_state)
            )
            in_backfill.append(instance)
    keys = [instance.key for instance in in_backfill]
    transaction.save([*refreshed, *in_backfill])
    repeat_all_items(transaction, found)
    backfills.add_members(transaction.connection, members)
    edges.remove_to_parents(transaction.connection, keys, EdgeKind.ORDER)
    keep_order(transaction, keys, left_out)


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
            earlier = _instance_json().validate_json(saved_state)
            hold = instance.hold if earlier.state is not State.SUCCEEDED else None
            restored.append(replace(earlier, hold=hold, revision=instance.revision + 1))
        elif (instance.node_number, instance.day) in begun_node_days:
            instance.close(State.KILLED, transaction.now, f"its backfill was cancelled by {request.user}")
            restored.append(instance)
    transaction.save(restored)
    edges.remove_to_parents(transaction.connection, [instance.key for instance in restored], EdgeKind.ORDER)
    transaction.remove(created - {instance.key for instance in restored})
    backfills.forget_members(transaction.connection, backfill.request, backfill.open_days)
    backfills.save(transaction.connection, replace(backfill, state=BackfillState.CANCELLED))
    return RequestResult(f"{count(len(found))} restored", [instance.key for instance, _ in found])
