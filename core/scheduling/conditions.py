"""Decides what `run_if` means for an instance: what it waits for, and whether it is skipped.

A *cleanup* is an instance whose `run_if` lets it run after a failure.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol

from dawnline.core.model.definitions import Node, RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import PENDING, SkipReason, State

_ENDED_BADLY = (State.FAILED, State.KILLED)  # A lost instance is not here, because it may still be running.


class Upstream(Protocol):
    """Gives instances and their parents by key. A parent that is not in `instances` is missing.

    Unlinked edges are left out, and so are optional edges to missing parents.
    """

    @property
    def nodes(self) -> Mapping[int, Node]: ...

    @property
    def instances(self) -> Mapping[int, Instance]: ...

    @property
    def parents(self) -> Mapping[int, Sequence[int]]:
        """The parents in the same cycle. Only these pass a skip on."""

    @property
    def earlier_parents(self) -> Mapping[int, Sequence[int]]:
        """The parents that the instance only runs after, such as those in the previous cycle."""


def ancestors_of(
    key: int, upstream: Upstream, load: Callable[[Collection[int]], None] | None = None
) -> dict[int, list[int]]:
    """Return everything above an instance, each with its children there.

    This follows all same-cycle edges. It leaves the cycle only for a parent that still holds an instance up.
    `load` is called with each level of instances, before their parents are needed.
    """
    children: dict[int, list[int]] = {}
    level = [key]
    while level:
        if load:
            load(level)
        next_level = []
        for child in level:
            for parent in _relevant_parents(child, upstream):
                if parent not in children and parent in upstream.instances:
                    next_level.append(parent)
                children.setdefault(parent, []).append(child)
        level = next_level
    return children


def awaited_by_cleanup(ancestors: Mapping[int, Sequence[int]], upstream: Upstream) -> set[int]:
    """Return the ancestors that a cleanup must still wait for: those that run, are lost or can start."""
    instances = upstream.instances
    stack = [key for key in ancestors if key in instances and instances[key].state in _ENDED_BADLY]
    cannot_start = set(stack)
    while stack:
        for child in ancestors.get(stack.pop(), ()):
            instance = instances[child]
            is_cleanup = upstream.nodes[instance.node_number].run_if.is_cleanup
            if instance.state in PENDING and not is_cleanup and child not in cannot_start:
                cannot_start.add(child)
                stack.append(child)
    return {
        key
        for key in ancestors
        if key not in cannot_start and (key not in instances or instances[key].state is not State.SUCCEEDED)
    }


def run_if_skip(
    key: int, upstream: Upstream, ancestors: Collection[int] = (), *, id_of: Callable[[int], str] = str
) -> str | None:
    """Return why `run_if` skips an instance that has nothing more to wait for, or None if it runs.

    `ancestors` is needed only for `any_failed`.
    """
    run_if = upstream.nodes[node_number_of(key)].run_if
    if run_if is RunIf.ALL_DONE:
        return None
    if run_if is RunIf.ANY_FAILED:
        has_failure = any(upstream.instances[each].state is not State.SUCCEEDED for each in ancestors)
        return None if has_failure else "nothing above it failed (run_if: any_failed)"
    by_node: dict[int, list[Instance]] = {}
    for parent in upstream.parents.get(key, ()):
        by_node.setdefault(node_number_of(parent), []).append(upstream.instances[parent])
    # A parent with several instances counts as skipped only if all of them were.
    skipped = [each for each in by_node.values() if all(instance.dry_run for instance in each)]
    if run_if is RunIf.NONE_FAILED:
        are_all_skipped = bool(skipped) and len(skipped) == len(by_node)
        return "all its parents were skipped (run_if: none_failed)" if are_all_skipped else None
    for instances in skipped:
        if run_if is RunIf.ALL_RAN:
            return f"its parent {id_of(instances[-1].key)} was skipped (run_if: all_ran)"
        for instance in instances:
            if instance.dry_run is SkipReason.CONDITION:
                return f"its parent {id_of(instance.key)} was skipped by a condition"
    return None


def _relevant_parents(key: int, upstream: Upstream) -> list[int]:
    instances = upstream.instances
    same_cycle = upstream.parents.get(key, ())
    if instances[key].state not in PENDING:
        return [parent for parent in same_cycle if parent in instances]
    earlier = upstream.earlier_parents.get(key, ())
    unfinished = [
        parent
        for parent in earlier
        if parent not in instances or instances[parent].state is not State.SUCCEEDED
    ]
    return [*same_cycle, *unfinished]
