"""Stores the items of a loop when it begins."""

from collections.abc import Sequence

from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import next_item_key
from dawnline.core.model.states import FreezeReason
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS, items_to_run_again
from dawnline.core.store import instances, items


def open_items(transaction: EngineTransaction, loop: Instance, values: Sequence[str]) -> list[Instance]:
    """Make the loop's items match its list of values, and return those that must run.

    An item that has left the list keeps its row and its attempts, but loses its position.
    """
    connection = transaction.connection
    stored = items.by_value(connection, loop.key)
    listed = [stored[value] for value in values if value in stored]
    repeated = items_to_run_again(loop, listed, transaction.catalog.nodes[loop.node_number].rerun)
    for item in repeated:
        item.reopen(loop.cause)
        item.revision += 1
        if item.hold is FreezeReason.PAUSE:  # The loop has begun, so a person has lifted the pause for it.
            item.hold = None
    for item in stored.values():
        item.position = None
    new = []
    key = items.highest_key(connection)
    for position, value in enumerate(values):
        if value in stored:
            stored[value].position = position
        else:
            key = next_item_key(loop.node_number, key)
            new.append(_new_item(loop, key, value, position))
    for item in (*repeated, *new):
        item.due = min(transaction.now, loop.due)
        item.cause = loop.cause
        item.request = loop.request
        item.backfill = loop.backfill
        item.values = loop.values
    instances.save(connection, stored.values(), transaction.change_number)
    instances.add(connection, new, transaction.change_number)
    loop.items_to_repeat = UNSUCCESSFUL_ITEMS
    return [*repeated, *new]


def _new_item(loop: Instance, key: int, value: str, position: int) -> Instance:
    return Instance(
        key,
        loop.node_number,
        loop.scheduled,
        loop.day,
        loop.due,
        position=position,
        loop=loop.key,
        item=value,
        given=loop.given,
    )
