"""Keeps a loop and its items in step when a person operates on one of them."""

from collections.abc import Sequence

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import ACTIVE, FINISHED, OPEN, State, StopReason
from dawnline.core.scheduling.operations import InstanceAction, Refusal, perform
from dawnline.core.store import items
from dawnline.core.store.requests import Request


def item_refusal(item: Instance, loop: Instance) -> Refusal | None:
    """Return why an item that has ended cannot be rerun or marked as succeeded now, or None if it can."""
    if item.position is None:
        return Refusal("is no longer in its loop's list")
    if loop.state is State.RUNNING:
        return None
    if loop.state not in FINISHED:
        return Refusal(f"belongs to a loop that is {loop.state}: wait until the loop runs or has ended")
    if loop.items is None or loop.items_to_repeat is None:
        return Refusal("belongs to an earlier attempt of its loop: rerun the whole loop")
    return None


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
