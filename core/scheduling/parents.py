"""Defines when a parent is satisfied, which means that its children need not wait for it.

The dispatcher, the store's query for blocking parents and the forecast all use this definition.
"""

from dawnline.core.model.states import State

# A skipped instance is stored as succeeded, so it is satisfied too.
SATISFIED_STATES = frozenset({State.SUCCEEDED})


def is_parent_satisfied(state: State | None, *, optional: bool = False) -> bool:
    """Return whether a child may go on. `state` is None if the parent is not stored.

    A child waits for a parent that is not stored, unless their edge is optional.
    """
    return optional if state is None else state in SATISFIED_STATES
