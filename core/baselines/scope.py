"""Which instances a promise depends on, and how late each may be."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf

from dawnline.core.baselines.durations import Durations
from dawnline.core.baselines.promises import Promise
from dawnline.core.baselines.scene import Scene
from dawnline.core.dispatch.dispatcher import Urgency
from dawnline.core.dispatch.states import State

Scope = dict[int, list[int]]
_BEGUN = (State.RUNNING, State.SUCCEEDED)


def scope_of(scene: Scene, members: Iterable[int], known: Scope | None = None) -> Scope:
    """These and their ancestors, each with its parents among them. Parents come before their children.

    An earlier cycle counts while it is unfinished. What has begun no longer depends on a parent
    that is being rerun, or that was overridden by marking its child. It adds to a copy of the `known` scope.
    """
    scope, entered = dict(known or {}), dict(known or {})
    stack = list(members)
    while stack:
        key = stack[-1]
        if key in entered:
            scope.setdefault(stack.pop(), entered[key])
        else:
            parents = entered[key] = _parents_that_count(scene, key)
            stack += [parent for parent in parents if parent not in entered]
    return scope


def _parents_that_count(scene: Scene, key: int) -> list[int]:
    instance, parents = scene.instances.get(key), scene.parents.get(key, [])
    if instance is not None and instance.state in _BEGUN:
        return [parent for parent in parents if scene.has_succeeded(parent)]
    earlier = scene.earlier.get(key)
    return parents + [parent for parent in earlier if not scene.has_succeeded(parent)] if earlier else parents


def latest_finishes(
    scope: Mapping[int, Sequence[int]], promises: Iterable[Promise], takes: Mapping[int, float]
) -> dict[int, float]:
    """Going back from each alert time. `scope` is that of all the promises together."""
    latest: dict[int, float] = {}
    for promise in promises:
        for key in promise.members:
            latest[key] = min(latest.get(key, inf), promise.alert_time)
    for key in reversed(list(scope)):
        start = latest.setdefault(key, inf) - takes[key]
        for parent in scope[key]:
            if start < latest.get(parent, inf):
                latest[parent] = start
    return latest


def urgencies_for(
    scene: Scene, promises: Sequence[Promise], durations: Durations, known: Scope | None = None
) -> dict[int, Urgency]:
    """What the dispatcher ranks by. The engine and the forecast both take it from here."""
    scope = scope_of(scene, (key for promise in promises for key in promise.members), known)
    takes = {key: durations.of(scene.instance_or_missing(key)) for key in scope}
    latest = latest_finishes(scope, promises, takes)
    priorities: dict[int, int] = {}
    for promise in sorted(promises, key=lambda each: -each.baseline.priority):
        stack = list(promise.members) if promise.baseline.priority > 1 else []
        while stack:
            if (key := stack.pop()) not in priorities:
                priorities[key] = promise.baseline.priority
                stack += scene.parents.get(key, ())
    return {key: Urgency(priorities.get(key, 1), latest[key] - takes[key]) for key in scope}
