"""Says which instances can be a full refresh, in which a task rebuilds its table from nothing.

A rerun or a trigger asks for it. The instance keeps that request through its retries, and forgets it when
it finishes. It is never among the instance's fixed values, so nothing that runs later can inherit it.
"""

from collections.abc import Sequence

from dawnline.core.common.errors import RefusedError
from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node


def can_full_refresh(node: Node) -> bool:
    """A loop cannot, because each item would delete the rows of the items before it."""
    return node.for_each is None and task_kind(node.kind).can_full_refresh(node.task)


def no_full_refresh_error(names: Sequence[str]) -> RefusedError:
    """Return the error for a full refresh that none of these nodes can do."""
    unique = set(names)
    who = f"{names[0]} cannot" if len(unique) == 1 else f"none of these {len(unique):,} nodes can"
    return RefusedError(f"{who} do a full refresh: that needs a dbt model or seed that is not a loop")
