"""Applies the operations that people ask for, such as rerun, kill, freeze and pause."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection

from dawnline.core.baselines.live.recording import record_finishes
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.wording import count
from dawnline.core.engine.changed_values import forget_values
from dawnline.core.engine.item_operations import repeat_all_items, restate_ended_loops, stop_items
from dawnline.core.engine.operation_plans import last_operation_note, pause_effects, plan_operation
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.instance import Instance
from dawnline.core.model.pauses import PauseScope, PauseTarget
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import ACTIVE, State
from dawnline.core.scheduling.operations import (
    WAITING_ACTIONS,
    InstanceAction,
    OperationEffect,
    Refusal,
    perform,
)
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import catalog as stored_catalog
from dawnline.core.store import edges, instances, pauses
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request


class StalePreviewError(RefusedError):
    """Reports that an instance is no longer as the preview showed it."""


def apply_operation(transaction: EngineTransaction, operation: Operation, request: Request) -> RequestResult:
    connection = transaction.connection
    catalog = transaction.catalog
    operation = _without_changed(connection, catalog, operation)
    effects = plan_operation(connection, catalog, operation)
    if operation.fresh_params:
        for effect in effects:
            if effect.action in (InstanceAction.RERUN, InstanceAction.KILL_AND_RERUN, InstanceAction.REFRESH):
                forget_values(transaction, effect.instance)
    changed = _perform(transaction, effects, request)
    if operation.node is not None:
        stored_catalog.set_paused(connection, operation.node, operation.verb is OperationType.PAUSE)
        target = PauseTarget(PauseScope.NODE, catalog.entries[operation.node].name)
        pauses.end(connection, target, transaction.now)  # This replaces a pause of the node that has an end.
        transaction.reload_catalog()
    elif operation.verb is OperationType.UNLINK:
        found = edges.to_parents(connection, operation.instances)
        transaction.save_edges(
            [edge._replace(unlinked=True) for edge in found if edge.parent == operation.parent]
        )
    elif operation.verb is OperationType.RERUN:
        left_out = [effect.instance for effect in effects if isinstance(effect.action, Refusal)]
        rerun_keys = [effect.instance.key for effect in effects if isinstance(effect.action, InstanceAction)]
        keep_order(transaction, rerun_keys, left_out)
        waiting = [effect for effect in effects if not effect.named and effect.action in WAITING_ACTIONS]
        repeat_all_items(transaction, [effect.instance for effect in waiting])
    elif operation.verb is OperationType.MARK_SUCCESS:
        restate_ended_loops(transaction, {instance.loop for instance in changed if instance.loop})
    return RequestResult(count(len(changed)), [instance.key for instance in changed])


def sync_pause(transaction: EngineTransaction, number: int, request: Request) -> None:
    """Freeze or unfreeze a node's instances, to match whether the node is paused."""
    is_paused = transaction.catalog.entries[number].paused
    _perform(transaction, pause_effects(transaction.connection, number, pause=is_paused), request)


def keep_order(
    transaction: EngineTransaction, rerun_keys: Collection[int], left_out: Collection[Instance]
) -> None:
    """Keep the order of the instances that run again, when an instance between them is left out.

    For example, in a chain A, B, C where only A and C run again, this adds an edge so that C waits for A.
    """
    not_rerun = {instance.key for instance in left_out if instance.state in (State.SUCCEEDED, *ACTIVE)}
    if not not_rerun:
        return
    pending = set(rerun_keys)
    parents: dict[int, list[Edge]] = {}
    for edge in edges.to_parents(transaction.connection, [*pending, *not_rerun]):
        parents.setdefault(edge.child, []).append(edge)
    order_edges = []
    for child in pending:
        direct_parents = {edge.parent for edge in parents.get(child, ())}
        stack = [
            edge.parent for edge in parents.get(child, ()) if edge.parent in not_rerun and not edge.unlinked
        ]
        visited = set(stack)
        while stack:
            for edge in parents.get(stack.pop(), ()):
                if edge.unlinked or edge.parent in visited:
                    continue
                visited.add(edge.parent)
                if edge.parent in not_rerun:
                    stack.append(edge.parent)
                elif edge.parent in pending and edge.parent not in direct_parents:
                    order_edges.append(Edge(child, edge.parent, EdgeKind.ORDER, optional=True))
    transaction.add_edges(order_edges)


def _perform(
    transaction: EngineTransaction, effects: list[OperationEffect], request: Request
) -> list[Instance]:
    """Apply the effects to their instances. Save and return the instances that changed."""
    rerun_days = {effect.instance.day for effect in effects if effect.action is InstanceAction.RERUN}
    record_finishes(transaction.connection, transaction.catalog, rerun_days, transaction.now)
    changed = []
    reopened = {effect.instance.key for effect in effects if effect.action is InstanceAction.RERUN}
    for effect in effects:
        if isinstance(effect.action, InstanceAction) and effect.action is not InstanceAction.WAIT:
            instance = effect.instance
            paused = transaction.catalog.entries[instance.node_number].paused
            # An item of a loop that has ended stays as it is, until the loop's new attempt opens it.
            if not (effect.action is InstanceAction.RERUN and instance.loop in reopened):
                perform(effect.action, instance, transaction.now, request.user, paused=paused)
            if effect.items_to_repeat is not None:
                instance.items_to_repeat = effect.items_to_repeat
            if effect.full_refresh is not None:
                instance.set_full_refresh(effect.full_refresh)
            instance.request = request.id
            changed.append(instance)
    edges.remove_to_parents(transaction.connection, reopened, EdgeKind.ORDER)
    transaction.save(changed)
    stop_items(transaction, [each for each in changed if each.is_running_loop and each.stop], request)
    return changed


def _without_changed(connection: Connection, catalog: Catalog, operation: Operation) -> Operation:
    """Leave out the instances that have changed since the preview, or raise StalePreviewError."""
    changed = {}
    for key, instance in instances.by_keys(connection, operation.seen).items():
        previewed = operation.seen[key]
        if instance.revision != previewed.revision or previewed.attempts not in (None, instance.attempts):
            changed[key] = instance
    if not changed:
        return operation
    if operation.leave_out_changed and len(changed) < len(operation.seen):
        return replace(operation, leave_out=operation.leave_out.union(changed))
    instance = next(iter(changed.values()))
    text = f"{catalog.id_of_instance(instance)} has changed since the preview, and is now {instance.state}"
    raise StalePreviewError(text + last_operation_note(connection, catalog, instance))
