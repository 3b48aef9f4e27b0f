"""Finds what a cleanup waits for, besides its parents.

Other instances wait only for their parents. A cleanup also waits for a more distant ancestor that runs
again, although the instances between them have succeeded. If that ancestor has failed, the cleanup runs, but
a promise below it is not kept. So the forecast must wait for that ancestor too.
"""

from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import scope_of
from dawnline.core.model.states import State
from dawnline.core.scheduling.conditions import ancestors_of

_BEGUN = (State.RUNNING, State.SUCCEEDED)


def link_cleanups(forecast_input: ForecastInput) -> None:
    """Add an edge from each cleanup to those ancestors. So they are in the scope of any promise below it."""
    instances = forecast_input.instances
    nodes = forecast_input.nodes
    not_begun = {each.node_number for each in instances.values() if each.state not in _BEGUN}
    numbers = {number for number in not_begun if nodes[number].run_if.is_cleanup}
    if not numbers or not _has_overtaken_parent(forecast_input):
        return
    for key, instance in instances.items():
        if instance.node_number in numbers and instance.state not in _BEGUN:
            awaited = {
                each for each in ancestors_of(key, forecast_input) if not forecast_input.has_succeeded(each)
            }
            for ancestor in sorted(awaited - scope_of(forecast_input, [key]).keys()):
                forecast_input.parents.setdefault(key, []).append(ancestor)
                forecast_input.order_parents.setdefault(key, set()).add(ancestor)


def _has_overtaken_parent(forecast_input: ForecastInput) -> bool:
    """Return whether any instance has begun although one of its parents has not succeeded."""
    return any(
        forecast_input.instances[key].state in _BEGUN and not all(map(forecast_input.is_satisfied, parents))
        for key, parents in forecast_input.parents.items()
    )
