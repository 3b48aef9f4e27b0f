"""Computes the integer keys that identify instances.

The low 24 bits of every key are its node's number. The rest is one of three things:

- For a scheduled instance, it is the scheduled time. So these keys sort by time, and an edge can name a
  parent that is not stored.
- For a triggered instance, it is the number of its run.
- For an item of a loop, it is a serial number. Only the stored row says which item it is.

The three ranges do not overlap, and they are in this order.
"""

_NODE_BITS = 24
_NODE_MASK = (1 << _NODE_BITS) - 1
_FIRST_RUN = 2**37  # As a time, this is after the year 6000.
_FIRST_ITEM = 2**38
FIRST_TRIGGERED_KEY = _FIRST_RUN << _NODE_BITS
FIRST_ITEM_KEY = _FIRST_ITEM << _NODE_BITS


def instance_key(node_number: int, scheduled: int) -> int:
    """Return the key of the one scheduled instance that a node can have at an instant."""
    return (scheduled << _NODE_BITS) | node_number


def triggered_key(node_number: int, run: int) -> int:
    """Return the key of the one instance that a node can have in a triggered run."""
    return ((_FIRST_RUN + run) << _NODE_BITS) | node_number


def next_item_key(node_number: int, highest_key: int) -> int:
    """Return a key for a new item. `highest_key` is the highest key of any instance so far."""
    serial = max(_FIRST_ITEM, (highest_key >> _NODE_BITS) + 1)
    return (serial << _NODE_BITS) | node_number


def node_number_of(key: int) -> int:
    return key & _NODE_MASK


def is_scheduled_key(key: int) -> bool:
    return key < FIRST_TRIGGERED_KEY


def run_of(key: int) -> int | None:
    """Return the run of a triggered instance. Return None for a scheduled instance, and for an item."""
    return (key >> _NODE_BITS) - _FIRST_RUN if FIRST_TRIGGERED_KEY <= key < FIRST_ITEM_KEY else None


def split_key(key: int) -> tuple[int, int]:
    """Return the node's number and the time of a scheduled instance. No other key holds a time."""
    assert key < FIRST_TRIGGERED_KEY
    return key & _NODE_MASK, key >> _NODE_BITS
