"""Finds the work that a cleanup did not wait for, because it ran after a failure.

A promise below such a cleanup is not kept until that work has succeeded. So the work becomes a member of the
promise, and then counts for its status, its estimate and its finish like any other member.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import date
from math import inf

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.model.definitions import RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.states import State
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import attempts, edges, instances
from dawnline.core.store.catalog import Catalog


def with_failures_above(
    connection: Connection, catalog: Catalog, promises: Sequence[Promise], known: dict[int, Instance]
) -> list[Promise]:
    """Return the promises with those members added. Add the new members to `known`, if it lacks them."""
    days = {promise.day + offset * DAY for promise in promises if promise.members for offset in (-1, 0, 1)}
    updated = list(promises)
    for cleanup, parents in _overtaken_parents(connection, catalog, days):
        below = _with_descendants(connection, cleanup)
        for index, promise in enumerate(updated):
            if not below.isdisjoint(promise.members):
                members = {*promise.members, *(parent.key for parent in parents)}
                updated[index] = replace(promise, members=tuple(sorted(members)))
                for parent in parents:
                    known.setdefault(parent.key, parent)
    return updated


def _overtaken_parents(
    connection: Connection, catalog: Catalog, days: Collection[date]
) -> Iterator[tuple[int, list[Instance]]]:
    """Yield each cleanup that began before some of its parents had succeeded, with those parents."""
    nodes = _cleanup_nodes(catalog) if days else []
    if not nodes:
        return
    cleanups = instances.matching(connection, days=days, nodes=nodes)
    began = {each.key: each.started or each.finished or inf for each in cleanups}
    repeated = [each.key for each in cleanups if each.attempts > 1 or (each.attempts and not each.started)]
    for key, history in attempts.of_instances(connection, repeated).items():
        began[key] = history[0].started
    begun = [key for key, start in began.items() if start < inf]
    links = [edge for edge in edges.to_parents(connection, begun) if _is_followed(edge)]
    parents = instances.by_keys(connection, {edge.parent for edge in links})
    overtaken: dict[int, list[Instance]] = {}
    for edge in links:
        parent = parents.get(edge.parent)
        if parent and (parent.state is not State.SUCCEEDED or (parent.finished or 0) > began[edge.child]):
            overtaken.setdefault(edge.child, []).append(parent)
    yield from overtaken.items()


def _cleanup_nodes(catalog: Catalog) -> list[int]:
    """Return the numbers of the cleanups. Searching the text first saves parsing every definition."""
    all_done = RunIf.ALL_DONE.value
    any_failed = RunIf.ANY_FAILED.value
    return [
        number
        for number, entry in catalog.entries.items()
        if (all_done in entry.definition or any_failed in entry.definition)
        and catalog.nodes[number].run_if.is_cleanup
    ]


def _with_descendants(connection: Connection, key: int) -> set[int]:
    found = {key}
    level = {key}
    while level:
        level = {edge.child for edge in edges.to_children(connection, level) if _is_followed(edge)} - found
        found |= level
    return found


def _is_followed(edge: edges.Edge) -> bool:
    return edge.kind.is_same_cycle and not edge.unlinked and is_scheduled_key(edge.child)
