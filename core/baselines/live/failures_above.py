"""Finds the work that a cleanup did not wait for, because it ran after a failure.

A promise below such a cleanup is not kept until that work has succeeded. So the work becomes a member of the
promise, and then counts for its status, its estimate and its finish like any other member.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from math import inf

from sqlalchemy import Connection

from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import RunIf
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key
from dawnline.core.model.states import AttemptCause, State
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import attempts, edges, instances
from dawnline.core.store.catalog import Catalog


def with_failures_above(
    connection: Connection, catalog: Catalog, promises: Sequence[Promise], known: dict[int, Instance]
) -> list[Promise]:
    """Return the promises with those members added. Add the new members to `known`, if it lacks them."""
    days = {promise.day + offset * DAY for promise in promises if promise.members for offset in (-1, 0, 1)}
    updated = list(promises)
    for cleanup, ancestors in _overtaken_ancestors(connection, catalog, days):
        below = {cleanup, *_parents_below(connection, [cleanup])}
        for index, promise in enumerate(updated):
            if not below.isdisjoint(promise.members):
                members = {*promise.members, *(ancestor.key for ancestor in ancestors)}
                updated[index] = replace(promise, members=tuple(sorted(members)))
                for ancestor in ancestors:
                    known.setdefault(ancestor.key, ancestor)
    return updated


def _overtaken_ancestors(
    connection: Connection, catalog: Catalog, days: Collection[date]
) -> Iterator[tuple[int, list[Instance]]]:
    """Yield each cleanup that began before some of its ancestors had succeeded, with those ancestors."""
    nodes = _cleanup_nodes(catalog) if days else []
    if not nodes:
        return
    cleanups = instances.matching(connection, days=days, nodes=nodes)
    began = {each.key: each.started or each.finished or inf for each in cleanups}
    repeated = [each.key for each in cleanups if each.attempts > 1 or (each.attempts and not each.started)]
    ran_again = set()
    for key, history in attempts.of_instances(connection, repeated).items():
        began[key] = history[0].started
        if any(attempt.cause is not AttemptCause.RETRY for attempt in history[1:]):
            ran_again.add(key)
    begun = [key for key, start in began.items() if start < inf]
    if not begun:
        return
    parents: dict[int, set[int]] = {key: set() for key in begun}
    for edge in filter(_is_followed, edges.to_parents(connection, begun)):
        parents[edge.child].add(edge.parent)
    below_failures = _parents_below(connection, instances.keys_that_may_have_failed(connection, days))
    above = {key: parents[key] | _ancestors_in(below_failures, key) for key in begun}
    found = instances.by_keys(connection, set().union(*above.values()))
    for key, ancestors in above.items():
        late = [
            found[each] for each in ancestors & found.keys() if not _had_succeeded(found[each], began[key])
        ]
        if key not in ran_again:
            # A more distant ancestor does not count if it had succeeded, and was rerun only afterwards.
            distant = [each.key for each in late if each.key not in parents[key]]
            history_by_key = attempts.of_instances(connection, distant)
            late = [each for each in late if not _was_success(history_by_key.get(each.key, ()), began[key])]
        if late:
            yield key, late


def _had_succeeded(instance: Instance, at: float) -> bool:
    return instance.state is State.SUCCEEDED and (instance.finished or 0) <= at


def _was_success(history: Sequence[Attempt], at: float) -> bool:
    """Return whether the last attempt that had begun by this time had succeeded by then."""
    begun = [attempt for attempt in history if attempt.started <= at]
    return bool(begun) and begun[-1].state is State.SUCCEEDED and (begun[-1].finished or inf) <= at


def _parents_below(connection: Connection, keys: Collection[int]) -> dict[int, list[int]]:
    """Return each descendant of these instances, with those of its parents that lead up to them."""
    parents: dict[int, list[int]] = {}
    visited = set(keys)
    level = set(keys)
    while level:
        links = [edge for edge in edges.to_children(connection, level) if _is_followed(edge)]
        for edge in links:
            parents.setdefault(edge.child, []).append(edge.parent)
        level = {edge.child for edge in links} - visited
        visited |= level
    return parents


def _ancestors_in(parents: Mapping[int, Sequence[int]], key: int) -> set[int]:
    found: set[int] = set()
    level = {key}
    while level:
        level = {parent for child in level for parent in parents.get(child, ())} - found
        found |= level
    return found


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


def _is_followed(edge: edges.Edge) -> bool:
    return edge.kind.is_same_cycle and not edge.unlinked and is_scheduled_key(edge.child)
