"""Finds which instances a promise depends on, and how late each of them may be."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.held_times import WEEK_SECONDS, HeldNodes
from dawnline.core.baselines.forecast.promises import Promise
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State
from dawnline.core.scheduling.dispatcher import Urgency
from dawnline.core.scheduling.pauses import PauseSchedule

PromiseScope = dict[int, list[int]]  # maps each instance's key to the keys of its parents
_BEGUN = (State.RUNNING, State.SUCCEEDED)


def scope_of(
    forecast_input: ForecastInput, members: Iterable[int], known: PromiseScope | None = None
) -> PromiseScope:
    """Return the members and their ancestors, each with its parents. Parents come before their children.

    The result extends a copy of `known`.
    """
    scope = dict(known or {})
    visited = dict(scope)
    # A key stays on the stack until its parents are in `scope`. This puts parents first.
    stack = list(members)
    while stack:
        key = stack[-1]
        if key in visited:
            scope.setdefault(stack.pop(), visited[key])
        else:
            parents = _parents_that_count(forecast_input, key)
            visited[key] = parents
            stack += [parent for parent in parents if parent not in visited]
    return scope


def _parents_that_count(forecast_input: ForecastInput, key: int) -> list[int]:
    """Return the parents that are in scope because of this instance.

    An instance that has begun does not wait any more. So a parent is left out if it is being rerun, or if it
    never succeeded and a person marked the child as succeeded. An earlier cycle counts only while it is
    unfinished.
    """
    instance = forecast_input.instances.get(key)
    parents = forecast_input.parents.get(key, [])
    if instance is not None and instance.state in _BEGUN:
        return [parent for parent in parents if forecast_input.is_satisfied(parent)]
    if earlier := forecast_input.earlier_parents.get(key):
        return parents + [parent for parent in earlier if not forecast_input.is_satisfied(parent)]
    return parents


def alert_times(promises: Iterable[Promise]) -> dict[int, float]:
    """Return the earliest alert time of each member of these promises."""
    earliest: dict[int, float] = {}
    for promise in promises:
        for key in promise.members:
            earliest[key] = min(earliest.get(key, inf), promise.alert_time)
    return earliest


def held_before(schedule: PauseSchedule, deadlines: Mapping[int, float]) -> HeldNodes:
    """Return the held times in the week before these deadlines."""
    times = deadlines.values()
    return HeldNodes(schedule, min(times, default=WEEK_SECONDS) - WEEK_SECONDS, max(times, default=0))


def latest_times(
    forecast_input: ForecastInput,
    scope: Mapping[int, Sequence[int]],
    deadlines: Mapping[int, float],
    durations: Mapping[int, float],
    held: HeldNodes,
) -> dict[int, tuple[float, float]]:
    """Return the latest start and finish of each instance that still let the members meet their deadlines.

    `scope` must include the scopes of all the members. A start that would be held moves to before the pause.
    """
    finishes = dict(deadlines)
    times = {}
    has_pauses = bool(held)
    for key in reversed(list(scope)):
        finish = finishes.get(key, inf)
        start = finish - durations[key]
        if has_pauses and finish < inf:
            instance = forecast_input.instance_or_missing(key)
            node = forecast_input.nodes[instance.node_number]
            if not instance.dry_run:
                start = held.of(node).latest_start(node, finish, durations[key])
        times[key] = start, finish
        for parent in scope[key]:
            if start < finishes.get(parent, inf):
                finishes[parent] = start
    return times


def urgencies_for(
    forecast_input: ForecastInput,
    promises: Sequence[Promise],
    seconds_of: Callable[[Instance], float],
    known: PromiseScope | None = None,
) -> dict[int, Urgency]:
    """Return the urgencies that the dispatcher ranks by. The engine and the forecast both call this."""
    scope = scope_of(forecast_input, (key for promise in promises for key in promise.members), known)
    usual_seconds = {key: seconds_of(forecast_input.instance_or_missing(key)) for key in scope}
    deadlines = alert_times(promises)
    # Only the windows count, because the engine does not rank again when a person pauses something.
    held = held_before(PauseSchedule(forecast_input.pauses.settings), deadlines)
    latest = latest_times(forecast_input, scope, deadlines, usual_seconds, held)
    priorities: dict[int, int] = {}
    # The highest priority goes first, so each ancestor keeps the first priority that reaches it.
    for promise in sorted(promises, key=lambda each: -each.baseline.priority):
        stack = list(promise.members) if promise.baseline.priority > 1 else []
        while stack:
            key = stack.pop()
            if key not in priorities:
                priorities[key] = promise.baseline.priority
                stack += forecast_input.parents.get(key, ())
    return {key: Urgency(priorities.get(key, 1), latest[key][0]) for key in scope}
