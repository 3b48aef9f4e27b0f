"""Previews and applies the operations that people ask for, such as rerun, kill, freeze and pause."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from dawnline.core.baselines.live.recording import record_finishes
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.time_zones import local_time
from dawnline.core.common.wording import count
from dawnline.core.engine.changed_values import changed_values, forget_values
from dawnline.core.engine.item_operations import item_refusal, stop_items
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import ACTIVE, FINISHED, PENDING, UNSUCCESSFUL, FreezeReason, State
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS, chosen_items
from dawnline.core.scheduling.operations import (
    InstanceAction,
    Refusal,
    action_for,
    perform,
    rerun_action,
    restart_action,
)
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import catalog as stored_catalog
from dawnline.core.store import edges, instances, requests
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request

LEFT_OUT = Refusal("is left out")
_CHANGES_ENDED_ITEM = (InstanceAction.RERUN, InstanceAction.MARK_SUCCESS)


@dataclass(frozen=True, slots=True)
class OperationEffect:
    """Says what an operation does to one instance, or why it does nothing."""

    instance: Instance
    action: InstanceAction | Refusal
    named: bool  # whether the person named this instance, and not only its ancestor or node
    items_to_repeat: str | None = None  # for a loop that runs again: as in `Instance`


class StalePreviewError(RefusedError):
    """Reports that an instance is no longer as the preview showed it."""


def rerun_rule_of(catalog: Catalog, instance: Instance) -> RerunRule | None:
    """Return the `rerun` rule of the instance's node, or None if the node has been removed."""
    number = instance.node_number
    return catalog.nodes[number].rerun if catalog.entries[number].live else None


def plan_operation(connection: Connection, catalog: Catalog, operation: Operation) -> list[OperationEffect]:
    """Return the operation's effects, and change nothing. Raise RefusedError if it is refused as a whole."""
    if operation.node is not None:
        entry = catalog.entries[operation.node]
        if entry.paused == (operation.verb is OperationType.PAUSE):
            raise RefusedError(f"{entry.name} is {'already' if entry.paused else 'not'} paused")
        return _pause_effects(connection, operation.node, pause=not entry.paused)
    named = instances.by_keys(connection, operation.instances)
    for key in operation.instances:
        if key not in named:
            raise RefusedError(f"{catalog.id_of(key)} no longer exists: a deploy replanned it")
    effects = [
        OperationEffect(instance, _action(connection, catalog, operation, instance), named=True)
        for instance in named.values()
    ]
    accepted = {effect.instance.key for effect in effects if isinstance(effect.action, InstanceAction)}
    loop_effects = _reopen_loops(connection, [each for each in effects if each.instance.key in accepted])
    effects += [effect for key, effect in loop_effects.items() if key not in accepted]
    accepted |= loop_effects.keys()
    descendants = _downstream(connection, operation, accepted) if operation.downstream else {}
    # A named instance that is refused may still be rerun as a descendant of another one, so drop its refusal.
    effects = [
        effect
        for effect in effects
        if effect.instance.key in accepted or effect.instance.key not in descendants
    ]
    refusals = [effect for effect in effects if isinstance(effect.action, Refusal)]
    if refusals and not (operation.lenient and accepted):
        raise RefusedError("\n".join(_refusal_text(connection, catalog, effect) for effect in refusals))
    effects = [_with_items_to_repeat(effect, operation, descendants) for effect in effects]
    for key, instance in descendants.items():
        if key not in accepted:
            action = rerun_action(instance, rerun_rule_of(catalog, instance))
            is_rerun = action in (InstanceAction.RERUN, InstanceAction.KILL_AND_RERUN)
            left_out = is_rerun and key in operation.leave_out
            if _needs_refresh(catalog, operation, instance):
                action = InstanceAction.REFRESH
            effects.append(OperationEffect(instance, LEFT_OUT if left_out else action, named=False))
    return effects


def _reopen_loops(connection: Connection, accepted: list[OperationEffect]) -> dict[int, OperationEffect]:
    """Return an effect for each loop that has ended, and that must run again because of its named items."""
    named_items = [effect for effect in accepted if effect.action in _CHANGES_ENDED_ITEM]
    loops = instances.by_keys(connection, {each.instance.loop for each in named_items if each.instance.loop})
    effects = {}
    for key, loop in loops.items():
        if loop.state in UNSUCCESSFUL or (loop.state is State.SUCCEEDED and _reruns(named_items, key)):
            chosen = chosen_items(_reruns(named_items, key))
            effects[key] = OperationEffect(loop, InstanceAction.RERUN, named=False, items_to_repeat=chosen)
    return effects


def _reruns(effects: list[OperationEffect], loop: int) -> list[int]:
    return [
        each.instance.key
        for each in effects
        if each.instance.loop == loop and each.action is InstanceAction.RERUN
    ]


def _with_items_to_repeat(
    effect: OperationEffect, operation: Operation, descendants: Collection[int]
) -> OperationEffect:
    """Let a named loop that did not succeed keep its successful items, unless their input may change."""
    loop = effect.instance
    if loop.key in descendants or operation.all_items:
        return replace(effect, items_to_repeat=None)
    if effect.named and loop.items_to_repeat is not None and loop.state is not State.SUCCEEDED:
        return replace(effect, items_to_repeat=UNSUCCESSFUL_ITEMS)
    return effect


def apply_operation(transaction: EngineTransaction, operation: Operation, request: Request) -> RequestResult:
    connection = transaction.connection
    catalog = transaction.catalog
    _check_unchanged(connection, catalog, operation)
    effects = plan_operation(connection, catalog, operation)
    if operation.fresh_params:
        for effect in effects:
            if effect.action in (InstanceAction.RERUN, InstanceAction.KILL_AND_RERUN, InstanceAction.REFRESH):
                forget_values(transaction, effect.instance)
    changed = _perform(transaction, effects, request)
    if operation.node is not None:
        stored_catalog.set_paused(connection, operation.node, operation.verb is OperationType.PAUSE)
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
    return RequestResult(count(len(changed)), [instance.key for instance in changed])


def sync_pause(transaction: EngineTransaction, number: int, request: Request) -> None:
    """Freeze or unfreeze a node's instances, to match whether the node is paused."""
    is_paused = transaction.catalog.entries[number].paused
    _perform(transaction, _pause_effects(transaction.connection, number, pause=is_paused), request)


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
            instance.request = request.id
            changed.append(instance)
    edges.remove_to_parents(transaction.connection, reopened, EdgeKind.ORDER)
    transaction.save(changed)
    stop_items(transaction, [each for each in changed if each.is_running_loop and each.stop], request)
    return changed


def _action(
    connection: Connection, catalog: Catalog, operation: Operation, instance: Instance
) -> InstanceAction | Refusal:
    if operation.verb is OperationType.UNLINK:
        assert operation.parent is not None
        parent = catalog.id_of(operation.parent)
        parent_edges = edges.to_parents(connection, [instance.key])
        edge = next((each for each in parent_edges if each.parent == operation.parent), None)
        if edge is None:
            return Refusal(f"does not wait for {parent}")
        if edge.unlinked:
            return Refusal(f"is already unlinked from {parent}")
        if instance.state is State.SUCCEEDED:
            return Refusal("has already succeeded")
    if instance.loop is not None and (instance.state in FINISHED or operation.verb is OperationType.RERUN):
        loop = instances.by_keys(connection, [instance.loop])[instance.loop]
        is_change = operation.verb in (OperationType.RERUN, OperationType.MARK_SUCCESS)
        if is_change and (refusal := item_refusal(instance, loop)):
            return refusal
    if operation.restart:
        return restart_action(instance, rerun_rule_of(catalog, instance))
    if _needs_refresh(catalog, operation, instance):
        return InstanceAction.REFRESH
    return action_for(operation.verb, instance, rerun_rule_of(catalog, instance))


def _needs_refresh(catalog: Catalog, operation: Operation, instance: Instance) -> bool:
    """Return whether the instance already waits to run again, but with old values that must be replaced."""
    return operation.fresh_params and instance.state in PENDING and bool(changed_values(catalog, [instance]))


def _pause_effects(connection: Connection, number: int, *, pause: bool) -> list[OperationEffect]:
    found = instances.matching(
        connection, nodes=[number], states=PENDING if pause else None, triggered=True, items=True
    )
    if pause:
        return [
            OperationEffect(instance, InstanceAction.PAUSE, named=False)
            for instance in found
            if not instance.hold
        ]
    return [
        OperationEffect(instance, InstanceAction.UNFREEZE, named=False)
        for instance in found
        if instance.hold is FreezeReason.PAUSE
    ]


def _downstream(connection: Connection, operation: Operation, roots: set[int]) -> dict[int, Instance]:
    """Return the descendants level by level, so that a preview lists them in the order of running."""
    found: dict[int, Instance] = {}
    level = roots
    while level:
        child_edges = [
            edge
            for edge in edges.to_children(connection, level)
            if not edge.unlinked
            and edge.kind not in (EdgeKind.ORDER, EdgeKind.LATEST)
            and edge.child not in found
        ]
        children = instances.by_keys(connection, {edge.child for edge in child_edges})
        # A child that only a previous-cycle edge reaches is included only up to the day `through`.
        always_included = {edge.child for edge in child_edges if edge.kind is not EdgeKind.PREVIOUS}
        next_level = {
            key: instance
            for key, instance in children.items()
            if key in always_included or (operation.through and instance.day <= operation.through)
        }
        found |= next_level
        level = set(next_level)
    return found


def _check_unchanged(connection: Connection, catalog: Catalog, operation: Operation) -> None:
    for key, instance in instances.by_keys(connection, operation.seen).items():
        previewed = operation.seen[key]
        if instance.revision != previewed.revision or previewed.attempts not in (None, instance.attempts):
            name = catalog.id_of_instance(instance)
            text = f"{name} has changed since the preview, and is now {instance.state}"
            raise StalePreviewError(text + _last_operation_note(connection, catalog, instance))


def _refusal_text(connection: Connection, catalog: Catalog, effect: OperationEffect) -> str:
    instance = effect.instance
    note = _last_operation_note(connection, catalog, instance)
    return f"{catalog.id_of_instance(instance)} {effect.action}{note}"


def _last_operation_note(connection: Connection, catalog: Catalog, instance: Instance) -> str:
    if instance.request is None:
        return ""
    request = requests.read(connection, instance.request)
    when = local_time(request.created, catalog.entries[instance.node_number].timezone)
    return f" (last operation: {request.verb} by {request.user} at {when:%Y-%m-%d %H:%M:%S})"
