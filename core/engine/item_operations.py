"""Keeps a loop and its items in step when a person operates on one of them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.definitions import Node
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import OperationType
from dawnline.core.model.states import ACTIVE, FINISHED, OPEN, PENDING, UNSUCCESSFUL, State, StopReason
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS, chosen_items, loop_outcome
from dawnline.core.scheduling.operations import (
    RERUN_ACTIONS,
    InstanceAction,
    OperationEffect,
    Refusal,
    perform,
)
from dawnline.core.store import instances, items
from dawnline.core.store.requests import Request


def item_refusal(verb: OperationType, item: Instance, loop: Instance, node: Node) -> Refusal | None:
    """Return why the item's loop does not allow the operation now, or None if it does."""
    is_rerun = verb is OperationType.RERUN
    if not is_rerun and not (verb is OperationType.MARK_SUCCESS and item.state in FINISHED):
        return None
    if item.position is None:
        return Refusal("is no longer in its loop's list")
    if is_rerun and node.for_each is None:
        return Refusal("belongs to a node that no longer has for_each: rerun the whole node")
    if loop.state is State.RUNNING and loop.is_running_loop:
        return None
    if loop.state not in FINISHED:
        return Refusal(f"belongs to a loop that is {loop.state}: wait until the loop has ended")
    if loop.items is None or loop.items_to_repeat is None:
        return Refusal("belongs to an earlier attempt of its loop: rerun the whole loop")
    return None


def with_items_to_repeat(effect: OperationEffect) -> OperationEffect:
    """Let a named loop that did not succeed keep its successful items when it runs again."""
    loop = effect.instance
    is_unsuccessful_loop = loop.items_to_repeat is not None and loop.state is not State.SUCCEEDED
    if effect.action in RERUN_ACTIONS and is_unsuccessful_loop:
        return replace(effect, items_to_repeat=UNSUCCESSFUL_ITEMS)
    return effect


def effects_on_loops(
    connection: Connection, named: Sequence[OperationEffect], loops: Mapping[int, Instance]
) -> dict[int, OperationEffect]:
    """Return how an operation on items changes their loops, if those loops have already ended.

    Such a loop runs again with the items that are rerun. It succeeds if its last unsuccessful item is
    marked as succeeded.
    """
    accepted = {effect.instance.key: effect for effect in named if isinstance(effect.action, InstanceAction)}
    changed_items: dict[int, list[OperationEffect]] = {}
    for effect in accepted.values():
        loop_key = effect.instance.loop
        if loop_key and loops[loop_key].state in FINISHED:
            changed_items.setdefault(loop_key, []).append(effect)
    effects = {}
    for key, of_items in changed_items.items():
        loop = loops[key]
        action = of_items[0].action  # The items of a loop that has ended all get the same action.
        item_keys = {effect.instance.key for effect in of_items}
        others = {item.key for item in items.of_loop(connection, key, UNSUCCESSFUL)} - item_keys
        if key in accepted:  # The operation names the loop too.
            if accepted[key].items_to_repeat is not None:
                effects[key] = replace(accepted[key], items_to_repeat=chosen_items(item_keys | others))
        elif action is InstanceAction.RERUN:
            effects[key] = OperationEffect(loop, action, named=False, items_to_repeat=chosen_items(item_keys))
        elif action is InstanceAction.MARK_SUCCESS and loop.state in UNSUCCESSFUL and not others:
            effects[key] = OperationEffect(loop, action, named=False)
    return effects


def restate_ended_loops(transaction: EngineTransaction, keys: Collection[int]) -> None:
    """Correct the state and the reason of failed and lost loops, after some of their items were marked."""
    found = instances.by_keys(transaction.connection, keys).values()
    loops = [loop for loop in found if loop.state in (State.FAILED, State.LOST)]
    for loop in loops:
        unsuccessful = items.of_loop(transaction.connection, loop.key, UNSUCCESSFUL)
        outcome = loop_outcome(loop, unsuccessful, loop.finished or transaction.now)
        loop.close(outcome.state, outcome.at, outcome.reason)
    transaction.save(loops)


def repeat_all_items(transaction: EngineTransaction, found: Iterable[Instance]) -> None:
    """Make the loops that already wait to run again repeat all their items, as their input may change."""
    loops = [each for each in found if each.state in PENDING and each.items_to_repeat is not None]
    for loop in loops:
        loop.items_to_repeat = None
    transaction.save(loops)


def stop_items(transaction: EngineTransaction, loops: Sequence[Instance], request: Request) -> None:
    """Kill the open items of loops that are being stopped. A loop ends when its last item has."""
    for loop in loops:
        stopped = items.of_loop(transaction.connection, loop.key, OPEN)
        for item in stopped:
            if item.stop is not StopReason.KILL:
                action = InstanceAction.KILL if item.state in ACTIVE else InstanceAction.CANCEL
                perform(action, item, transaction.now, request.user, paused=False)
                item.request = request.id
        transaction.save(stopped)
