"""Evaluates conditions and lists before their instances are ready, as far as their values are known."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from dawnline.core.baselines.forecast.branchings import possible_branchings
from dawnline.core.baselines.forecast.flow_facts import FlowFacts
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.common.expressions import ResultReference
from dawnline.core.model.flow_history import FlowHistory
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import SkipReason, State
from dawnline.core.scheduling.flow_values import CannotStartError, FlowValues


class NotKnownYetError(Exception):
    """Reports that an expression needs a value which the forecast cannot know."""


class _EngineEnvironment(dict[str, str]):
    """Stands for the engine's environment variables. Another process may have other values for them."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        raise NotKnownYetError


def _no_result_yet(_reader: Instance, _reference: ResultReference) -> list[str] | None:
    raise NotKnownYetError


def flow_facts_of(
    forecast_input: ForecastInput,
    variables: Mapping[str, str],
    history: FlowHistory,
    read_result: Callable[[Instance, ResultReference], list[str] | None] = _no_result_yet,
) -> FlowFacts:
    """Return the facts, without the stored items. `read_result` may raise NotKnownYetError."""
    guessed = {}
    known_skips = set()
    cannot_start = {}
    lists: dict[int, list[str] | None] = {}
    for instance in unfinished_flow_instances(forecast_input):
        key = instance.key
        node = forecast_input.nodes[instance.node_number]
        if node.for_each is not None or instance.is_running_loop:
            lists[key] = None
        if instance.state is State.RUNNING:
            continue
        values = FlowValues(node, variables, instance, partial(read_result, instance))
        try:
            try:
                if values.when_skip(_EngineEnvironment()):
                    known_skips.add(key)
                    continue
            except NotKnownYetError:
                if instance.started is None:  # Otherwise it has begun, so its condition has held.
                    guessed[key] = instance
            if key in lists:
                with suppress(NotKnownYetError):
                    lists[key] = values.loop_values()
        except CannotStartError as error:
            cannot_start[key] = str(error)
    branchings = possible_branchings(guessed.values(), known_skips, forecast_input.nodes, history.outcomes)
    return FlowFacts(history, branchings, frozenset(guessed), below_skip(forecast_input), cannot_start, lists)


def unfinished_flow_instances(forecast_input: ForecastInput) -> list[Instance]:
    """Return the instances with `when` or `for_each` that may still have work to do."""
    succeeded = State.SUCCEEDED
    nodes = forecast_input.nodes
    return [
        instance
        for instance in forecast_input.instances.values()
        if instance.state is not succeeded
        and ((node := nodes[instance.node_number]).when or node.for_each is not None or instance.items)
        and not instance.dry_run
    ]


def below_skip(forecast_input: ForecastInput) -> frozenset[int]:
    """Return the keys of the instances with a parent that a condition has skipped."""
    condition = SkipReason.CONDITION
    skipped = {key for key, instance in forecast_input.instances.items() if instance.dry_run is condition}
    if not skipped:
        return frozenset()
    return frozenset(
        key for key, parents in forecast_input.parents.items() if not skipped.isdisjoint(parents)
    )
