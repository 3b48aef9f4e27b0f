"""Works out what an operation would do to each instance. It only reads, so a preview uses it too."""

from dataclasses import replace

from sqlalchemy import Connection

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.time_zones import local_time
from dawnline.core.engine.changed_values import changed_values
from dawnline.core.engine.item_operations import effects_on_loops, item_refusal, with_items_to_repeat
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import PENDING, FreezeReason, SkipReason, State
from dawnline.core.scheduling.full_refresh import can_full_refresh, no_full_refresh_error
from dawnline.core.scheduling.operations import (
    RERUN_ACTIONS,
    WAITING_ACTIONS,
    InstanceAction,
    OperationEffect,
    Refusal,
    action_for,
    rerun_action,
    restart_action,
)
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import edges, instances, items, requests
from dawnline.core.store.catalog import Catalog

LEFT_OUT = Refusal("is left out")
_MOST_REFUSALS_SHOWN = 50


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
        return pause_effects(connection, operation.node, pause=not entry.paused)
    named = instances.by_keys(connection, operation.instances)
    for key in operation.instances:
        if key not in named:
            raise RefusedError(f"{catalog.id_of(key)} no longer exists: a deploy replanned it")
    loops = instances.by_keys(connection, {each.loop for each in named.values() if each.loop})
    effects = []
    for instance in named.values():
        node = catalog.nodes[instance.node_number]
        refusal = instance.loop and item_refusal(operation.verb, instance, loops[instance.loop], node)
        action = refusal or _action(connection, catalog, operation, instance)
        if operation.lenient and instance.key in operation.leave_out and isinstance(action, InstanceAction):
            action = LEFT_OUT
        effects.append(with_items_to_repeat(OperationEffect(instance, action, named=True)))
    of_loops = effects_on_loops(connection, effects, loops)
    effects = list(({effect.instance.key: effect for effect in effects} | of_loops).values())
    accepted = {effect.instance.key for effect in effects if isinstance(effect.action, InstanceAction)}
    descendants = _downstream(connection, operation, accepted) if operation.downstream else {}
    # A named instance that is refused may still be rerun as a descendant of another one, so drop its refusal.
    effects = [
        effect
        for effect in effects
        if effect.instance.key in accepted or effect.instance.key not in descendants
    ]
    refusals = [effect for effect in effects if isinstance(effect.action, Refusal)]
    if refusals and not (operation.lenient and accepted):
        raise RefusedError(_refusals_text(connection, catalog, refusals))
    # A loop whose input may change repeats all its items.
    effects = [
        replace(effect, items_to_repeat=None)
        if operation.all_items or effect.instance.key in descendants
        else effect
        for effect in effects
    ]
    for key, instance in descendants.items():
        if key not in accepted:
            action = rerun_action(instance, rerun_rule_of(catalog, instance))
            is_rerun = action in RERUN_ACTIONS
            left_out = is_rerun and key in operation.leave_out
            if _needs_refresh(catalog, operation, instance):
                action = InstanceAction.REFRESH
            effects.append(OperationEffect(instance, LEFT_OUT if left_out else action, named=False))
    if operation.verb is OperationType.RERUN:
        effects = [_with_full_refresh(catalog, operation, effect) for effect in effects]
        if operation.full_refresh and not any(effect.full_refresh for effect in effects):
            raise _full_refresh_refusal(catalog, effects)
    return effects


def may_be_full_refresh(catalog: Catalog, effect: OperationEffect) -> bool:
    """Return whether the instance will run, and its task can do a full refresh."""
    instance = effect.instance
    will_run = effect.action in (*RERUN_ACTIONS, *WAITING_ACTIONS)
    is_skipped = instance.dry_run not in (None, SkipReason.CONDITION)
    return will_run and not is_skipped and can_full_refresh(catalog.nodes[instance.node_number])


def _with_full_refresh(catalog: Catalog, operation: Operation, effect: OperationEffect) -> OperationEffect:
    """Decide whether the instance runs as a full refresh. This replaces what an earlier rerun asked for."""
    instance = effect.instance
    is_left_out = instance.key in operation.leave_out and effect.action in WAITING_ACTIONS
    if is_left_out or isinstance(effect.action, Refusal):
        return effect
    is_wanted = operation.full_refresh and may_be_full_refresh(catalog, effect)
    action = effect.action
    if action is InstanceAction.WAIT and is_wanted != instance.wants_full_refresh:
        action = InstanceAction.ADD_FULL_REFRESH if is_wanted else InstanceAction.DROP_FULL_REFRESH
    return replace(effect, action=action, full_refresh=is_wanted)


def _full_refresh_refusal(catalog: Catalog, effects: list[OperationEffect]) -> RefusedError:
    nodes = [catalog.nodes[effect.instance.node_number] for effect in effects]
    if any(map(can_full_refresh, nodes)):
        return RefusedError("each instance that could do a full refresh is left out or skipped")
    return no_full_refresh_error([node.name for node in nodes])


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
    if operation.restart:
        return restart_action(instance, rerun_rule_of(catalog, instance))
    if _needs_refresh(catalog, operation, instance):
        return InstanceAction.REFRESH
    rule = rerun_rule_of(catalog, instance)
    is_failed_loop = instance.items and instance.state is State.FAILED
    if operation.verb is OperationType.RERUN and is_failed_loop and rule is RerunRule.NEVER:
        # The loop then repeats only the items whose task has never begun.
        failed = items.of_loop(connection, instance.key, [State.FAILED])
        if catalog.nodes[instance.node_number].for_each and not all(item.has_begun_work for item in failed):
            return InstanceAction.RERUN
    return action_for(operation.verb, instance, rule)


def _needs_refresh(catalog: Catalog, operation: Operation, instance: Instance) -> bool:
    """Return whether the instance already waits to run again, but with old values that must be replaced."""
    return operation.fresh_params and instance.state in PENDING and bool(changed_values(catalog, [instance]))


def pause_effects(connection: Connection, number: int, *, pause: bool) -> list[OperationEffect]:
    if pause:
        pending = instances.matching(connection, nodes=[number], states=PENDING, triggered=True, items=True)
        return [OperationEffect(each, InstanceAction.PAUSE, named=False) for each in pending if not each.hold]
    paused = instances.matching(
        connection, nodes=[number], hold=FreezeReason.PAUSE, triggered=True, items=True
    )
    return [OperationEffect(each, InstanceAction.UNFREEZE, named=False) for each in paused]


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


def _refusals_text(connection: Connection, catalog: Catalog, refusals: list[OperationEffect]) -> str:
    lines = []
    for effect in refusals[:_MOST_REFUSALS_SHOWN]:
        note = last_operation_note(connection, catalog, effect.instance)
        lines.append(f"{catalog.id_of_instance(effect.instance)} {effect.action}{note}")
    if len(refusals) > len(lines):
        lines.append(f"{len(refusals) - len(lines):,} more are refused too")
    return "\n".join(lines)


def last_operation_note(connection: Connection, catalog: Catalog, instance: Instance) -> str:
    if instance.request is None:
        return ""
    request = requests.read(connection, instance.request)
    when = local_time(request.created, catalog.entries[instance.node_number].timezone)
    return f" (last operation: {request.verb} by {request.user} at {when:%Y-%m-%d %H:%M:%S})"
