"""Finds the running instances that are slow: on a key path, or with recipients of their own."""

from collections.abc import Iterable, Iterator, Sequence

from dawnline.core.baselines.forecast.assessment import Assessment
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.events import EventKind, Observation, slow_text
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.monitor.recipients import has_own_recipients
from dawnline.core.model.definitions import Baseline
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State
from dawnline.core.store.snapshot import Snapshot

_DEFAULT_LIMITS = Baseline("", ())  # An instance outside every scope has the defaults of a baseline's `slow`.


def slow_instances(
    forecaster: Forecaster, snapshot: Snapshot, running: Sequence[Instance], assessment: Assessment | None
) -> Iterator[Observation]:
    """Yield an observation for each slow instance. `assessment` is None if there are no baselines."""
    watched = [each for each in running if has_own_recipients(snapshot.catalog, each.node_number)]
    if assessment:
        yield from _with_baselines(assessment, {each.key for each in watched})
        return
    # Reading the history takes time, so it waits until an instance could be slow.
    began_before = snapshot.now - _DEFAULT_LIMITS.slow_at_least
    if candidates := [each for each in watched if (each.started or snapshot.now) < began_before]:
        forecast_input, durations = forecaster.durations_of(snapshot, candidates)
        for instance in candidates:
            if text := _describe(forecast_input, durations, instance, [_DEFAULT_LIMITS]):
                yield _observation(instance, (), text)


def _with_baselines(assessment: Assessment, watched: set[int]) -> Iterator[Observation]:
    """Yield the slow instances. A baseline is named, and so is told, only for those on its key path."""
    forecast_input = assessment.forecast_input
    running = {key: each for key, each in forecast_input.instances.items() if each.state is State.RUNNING}
    # These two map an instance's key to baselines by their names.
    on_key_path: dict[int, dict[str, Baseline]] = {}
    in_scope: dict[int, dict[str, Baseline]] = {}
    for forecast in assessment.promise_forecasts:
        baseline = forecast.promise.baseline
        for key in running.keys() & forecast.key_path:
            on_key_path.setdefault(key, {})[baseline.name] = baseline
        for key in watched & forecast.scope.keys():
            in_scope.setdefault(key, {})[baseline.name] = baseline
    for key in sorted(on_key_path.keys() | (watched & running.keys())):
        instance = running[key]
        texts = {
            name: text
            for name, baseline in on_key_path.get(key, {}).items()
            if (text := _describe(forecast_input, assessment.durations, instance, [baseline]))
        }
        if texts:
            yield _observation(instance, tuple(texts), next(iter(texts.values())))
        elif key in watched:
            limits = in_scope[key].values() if key in in_scope else [_DEFAULT_LIMITS]
            if text := _describe(forecast_input, assessment.durations, instance, limits):
                yield _observation(instance, (), text)


def _observation(instance: Instance, baselines: tuple[str, ...], text: str) -> Observation:
    return Observation(EventKind.SLOW, instance.day, instance.key, baselines, text, instance.attempts)


def _describe(
    forecast_input: ForecastInput, durations: Durations, instance: Instance, limits: Iterable[Baseline]
) -> str | None:
    """Return the event's text if the instance is slow by any of the limits. A loop is slow if an item is."""
    if not durations.is_known(instance):
        return None
    now = forecast_input.now
    candidates = [
        (item, durations.loops[instance.key].usual(item.item))
        for item in forecast_input.flow.items.get(instance.key, ())
        if item.state is State.RUNNING
    ]
    for running, usual in [*candidates, (instance, durations.of(instance))]:
        elapsed = now - (running.started or now)
        if any(elapsed - usual > max(usual * each.slow_by, each.slow_at_least) for each in limits):
            return slow_text(elapsed, usual, running.item)
    return None
