"""Opens a day of a backfill, and finds the days that a failure has stopped."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.engine.changed_values import forget_values
from dawnline.core.engine.item_operations import repeat_all_items
from dawnline.core.engine.operation_plans import rerun_rule_of
from dawnline.core.engine.operations import keep_order
from dawnline.core.engine.runs import SelectedNodes, make_real, store_selected
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, UNSUCCESSFUL, AttemptCause, SkipReason, State
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS
from dawnline.core.scheduling.operations import InstanceAction, Refusal, perform, rerun_action
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import backfills, edges, instances
from dawnline.core.store.backfills import BackfillMember, StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.upstream import blocking_parents

_LOST = Refusal("was lost, and may still be running: check it, then rerun it or mark it as succeeded")
_DONE_SINCE = Refusal("has succeeded since this backfill began")


@cache
def instance_json() -> TypeAdapter[Instance]:
    return TypeAdapter(Instance)


def actions_on_new_day(
    connection: Connection,
    catalog: Catalog,
    backfill: StoredBackfill,
    found: Sequence[Instance],
    repeated: Collection[int] = (),
) -> dict[int, InstanceAction | Refusal]:
    """Return what opening a day does to each instance. It kills nothing, and waits for an open instance.

    A preview gives `repeated`: the keys of the instances that it would create, or run again on earlier days.
    """
    done = _done_by_hand(connection, backfill, found, repeated) if backfill.is_resumed else set()
    actions: dict[int, InstanceAction | Refusal] = {}
    for instance in found:
        if instance.state in OPEN:
            actions[instance.key] = InstanceAction.WAIT
        elif instance.key in done:
            actions[instance.key] = _DONE_SINCE
        else:
            actions[instance.key] = rerun_action(instance, rerun_rule_of(catalog, instance))
    return actions


def action_on_resumed_day(instance: Instance, catalog: Catalog) -> InstanceAction | Refusal:
    """Return what a resume does to an instance that has not succeeded, on a day that was opened before."""
    if instance.state in OPEN:
        return InstanceAction.WAIT
    if instance.state is State.LOST:
        return _LOST
    return rerun_action(instance, rerun_rule_of(catalog, instance))


def _done_by_hand(
    connection: Connection, backfill: StoredBackfill, found: Sequence[Instance], repeated: Collection[int]
) -> set[int]:
    """Return the instances that a person has run or marked since the backfill began.

    An instance is left out if one of its parents runs after it, because its input is then out of date.
    """
    done = {
        each.key: each
        for each in found
        if each.state is State.SUCCEEDED
        and (each.request or 0) > backfill.request
        and each.dry_run not in (SkipReason.BEFORE_DEPLOY, SkipReason.CATCHUP)
    }
    if not done:
        return set()
    links = [edge for edge in edges.to_parents(connection, done) if not edge.unlinked]
    parents = instances.by_keys(connection, {edge.parent for edge in links})
    of_day = {each.key for each in found}

    def is_newer(key: int, child: Instance) -> bool:
        """Return whether the parent with this key has finished after its child, or is still going to run."""
        if (parent := parents.get(key)) is None:
            return key in repeated
        if parent.dry_run is SkipReason.CALENDAR:
            return False
        will_run = key in repeated or (key in of_day and key not in done)
        return will_run or (parent.finished or 0) > (child.finished or 0)

    while out_of_date := {
        edge.child for edge in links if edge.child in done and is_newer(edge.parent, done[edge.child])
    }:
        for key in out_of_date:
            del done[key]
    return set(done)


def open_day(transaction: EngineTransaction, backfill: StoredBackfill, day: date) -> None:
    """Create or reset the day's instances so that they run, and save their earlier states."""
    catalog = transaction.catalog
    live = frozenset(number for number in backfill.nodes if catalog.entries[number].live)
    found, created = store_selected(transaction, day, SelectedNodes(live, live))
    actions = actions_on_new_day(transaction.connection, catalog, backfill, found)
    taken_over = instances_to_take_over(transaction.connection, catalog, backfill, found)
    members = []
    in_backfill = []
    left_out = []
    refreshed = []
    for instance in found:
        # Cancelling the backfill restores this state.
        saved_state = None if instance.key in created else instance_json().dump_json(instance).decode()
        action = actions[instance.key]
        if isinstance(action, Refusal):
            left_out.append(instance)
            continue
        if backfill.fresh_params and instance.values and instance.state not in ACTIVE:
            forget_values(transaction, instance)
            refreshed.append(instance)
        if _drop_full_refresh(instance):
            refreshed.append(instance)
        if action is InstanceAction.RERUN:
            perform(
                action, instance, transaction.now, "", paused=catalog.entries[instance.node_number].paused
            )
        was_skipped = make_real(instance, AttemptCause.BACKFILL)
        is_reset = was_skipped or action is InstanceAction.RERUN
        # An instance that was going to run anyway keeps its place among the scheduled work.
        if is_reset or instance.key in created or instance.key in taken_over:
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
    reset_keys = [key for key in keys if key not in taken_over]
    edges.remove_to_parents(transaction.connection, reset_keys, EdgeKind.ORDER)
    keep_order(transaction, reset_keys, left_out)


def _drop_full_refresh(instance: Instance) -> bool:
    """Cancel a waiting full refresh, as it would delete the other days. Return whether there was one."""
    if instance.state not in PENDING or not instance.wants_full_refresh:
        return False
    instance.set_full_refresh(False)
    instance.revision += 1
    return True


def instances_to_take_over(
    connection: Connection, catalog: Catalog, backfill: StoredBackfill, found: Sequence[Instance]
) -> set[int]:
    """Return the waiting instances that become a part of the backfill, so that they count towards its slots.

    They wait behind a failure. They will run only because the backfill repeats the failed instance.
    """
    if backfill.slots is None:
        return set()
    waiting = [each for each in found if each.state in PENDING]
    return held_by_failure(connection, catalog, waiting) & {each.key for each in waiting}


def resume_day(transaction: EngineTransaction, backfill: StoredBackfill, day: date) -> None:
    """Reset the day's failed and killed instances. A loop repeats only its unsuccessful items."""
    catalog = transaction.catalog
    found = instances.matching(transaction.connection, days=[day], nodes=backfill.nodes)
    taken_over = instances_to_take_over(transaction.connection, catalog, backfill, found)
    members = []
    changed = []
    for instance in found:
        if instance.state is State.SUCCEEDED or instance.state in ACTIVE:
            continue
        action = action_on_resumed_day(instance, catalog)
        if isinstance(action, Refusal):
            continue
        is_new_member = instance.key in taken_over and instance.backfill != backfill.request
        if action is InstanceAction.RERUN or is_new_member:
            saved_state = instance_json().dump_json(instance).decode()
            members.append(
                BackfillMember(backfill.request, day, instance.key, instance.attempts, saved_state)
            )
            if action is InstanceAction.RERUN:
                _repeat(transaction, instance)
            instance.cause = AttemptCause.BACKFILL
            instance.backfill = instance.request = backfill.request
        if backfill.fresh_params and instance.values:
            forget_values(transaction, instance)
        _drop_full_refresh(instance)
        changed.append(instance)
    transaction.save(changed)
    backfills.replace_members(transaction.connection, members)


def _repeat(transaction: EngineTransaction, instance: Instance) -> None:
    has_items = instance.items_to_repeat is not None
    paused = transaction.catalog.entries[instance.node_number].paused
    perform(InstanceAction.RERUN, instance, transaction.now, "", paused=paused)
    if has_items:
        instance.items_to_repeat = UNSUCCESSFUL_ITEMS


def held_by_failure(
    connection: Connection,
    catalog: Catalog,
    found: Collection[Instance],
    backfill: StoredBackfill | None = None,
) -> set[int]:
    """Return the unsuccessful instances among these and their ancestors, and all that wait for them.

    With a `backfill`, its unfinished instances on stopped days count as held. Their ancestors are not read.
    """
    stopped_days = set(backfill.stopped_days if backfill else ())
    stopped_nodes = set(backfill.nodes if backfill else ())
    held: set[int] = set()
    children: dict[int, list[int]] = {}
    seen = {instance.key for instance in found}
    level = found
    while level:
        held.update(
            each.key
            for each in level
            if each.state in UNSUCCESSFUL
            or (each.state in PENDING and each.day in stopped_days and each.node_number in stopped_nodes)
        )
        waiting = [each for each in level if each.key not in held]
        new_parents = set()
        for child, parents in blocking_parents(connection, catalog.nodes, waiting).items():
            for parent in parents:
                children.setdefault(parent, []).append(child)
            new_parents.update(parents)
        level = instances.by_keys(connection, new_parents - seen).values()
        seen |= new_parents
    stack = list(held)
    while stack:
        newly_held = set(children.get(stack.pop(), ())) - held
        held |= newly_held
        stack += newly_held
    return held


def days_that_can_go_on(unfinished: Collection[Instance], held: Collection[int]) -> set[date]:
    """Return the days with an unfinished instance that no failure holds up."""
    return {instance.day for instance in unfinished if instance.key not in held}


def unfinished_on(connection: Connection, backfill: StoredBackfill, days: Collection[date]) -> list[Instance]:
    """Return the instances of the backfill's nodes that have not succeeded on these days."""
    found = instances.matching(connection, days=days, nodes=backfill.nodes)
    return [instance for instance in found if instance.state is not State.SUCCEEDED]
