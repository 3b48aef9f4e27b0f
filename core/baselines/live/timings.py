"""Reads when each instance in a scope ran and why it waited, for the key path chart."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from dawnline.core.baselines.forecast.assessment import Assessment, BaselineForecast
from dawnline.core.baselines.forecast.flow_facts import FlowFacts
from dawnline.core.baselines.forecast.held_times import HeldTimes
from dawnline.core.baselines.forecast.pause_hazards import name_of
from dawnline.core.baselines.forecast.possible_nights import PossibleNights
from dawnline.core.baselines.forecast.spans import EngineHistory, InstanceHistory, Span, SpanKind
from dawnline.core.baselines.live.past_pauses import held_between
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.store import attempts, downtime, edges, instances, past_operations
from dawnline.core.store.snapshot import Snapshot


class Timing(NamedTuple):
    """Holds the times of an instance in scope. Past times are real, and future times are forecast."""

    start: float  # of its last attempt
    finish: float
    latest_start: float  # with a later start, a promise would pass its alert time
    latest_finish: float
    usual: float | None  # its usual duration, if that is known
    spans: list[Span]
    adjustments: str = ""  # how the forecast has adjusted the duration, such as "usually 20m; 48m on Mondays"
    paused_by: tuple[str, ...] = ()  # the causes of its `paused` spans, as in "ana's pause of pool big"

    def seconds(self, kind: SpanKind) -> float:
        return sum(span.end - span.start for span in self.spans if span.kind is kind)


def read_timings(
    snapshot: Snapshot, assessment: Assessment, forecast: BaselineForecast, keys: Collection[int]
) -> dict[int, Timing]:
    """Return the timings of these instances, which are in the scope of `forecast`."""
    forecast_input = assessment.forecast_input
    shown = [forecast_input.instance_or_missing(key) for key in keys]
    parents = {key: set(forecast_input.all_parents(key)) for key in keys}
    # A succeeded instance did wait for its earlier cycles, but the input leaves them out. Add them back.
    succeeded = filter(forecast_input.has_succeeded, keys)
    for child, parent, kind, _ in edges.linked_parents(snapshot.connection, succeeded):
        if kind == EdgeKind.PREVIOUS:
            parents[child].add(parent)
    all_parents = set[int]().union(*parents.values())
    attempts_by_key = attempts.of_instances(snapshot.connection, all_parents.union(keys))
    nights = assessment.nights.typical_for(forecast.promise.members)
    finishes = _finishes(snapshot, assessment, nights, all_parents, attempts_by_key)
    requests = past_operations.requests_affecting(snapshot.connection, shown)
    downtimes = downtime.since(
        snapshot.connection, min((each.scheduled for each in shown), default=snapshot.now)
    )
    if snapshot.engine.problem:
        downtimes.append((snapshot.lease.last_scheduled_at or 0, snapshot.now))
    downtimes = [(began, min(ended, forecast_input.now)) for began, ended in downtimes]
    engine = EngineHistory(
        now=forecast_input.now,
        downtime=downtimes,
        runs=requests.runs,
        deploys=[requests.applied[number] for number in requests.deploys],
        applied=requests.applied,
        is_present=forecast_input.now >= snapshot.now,
    )
    latest_times = assessment.latest_times()
    now = forecast_input.now
    first_due = min((min(each.scheduled, each.due) for each in shown), default=now)
    held = held_between(snapshot, min(first_due, now), max(now, forecast.estimate or now), now)
    timings = {}
    for instance in shown:
        key = instance.key
        instance_history = InstanceHistory(
            node=forecast_input.nodes[instance.node_number],
            instance=instance,
            ending=_ending(nights, forecast, instance),
            attempts=attempts_by_key.get(key, [])[: instance.attempts],
            operations=requests.operations_on(instance),
            parent_finishes=[finish for parent in parents[key] for finish in finishes[parent]],
            engine=engine,
            deployed=snapshot.catalog.entries[instance.node_number].since,
            pauses=held.of(forecast_input.nodes[instance.node_number]).pauses,
        )
        timings[key] = _timing(assessment, instance_history, *latest_times[key])
    return timings


def _ending(nights: PossibleNights, forecast: BaselineForecast, instance: Instance) -> Instance:
    """Return the instance as it has finished, or as it typically will."""
    ending = nights.typical(instance.key)
    if ending is None:
        return instance
    if instance.key == forecast.key_path[-1] and not forecast.finished:
        # Any of a baseline's nodes may be the last, so the estimate can be later than each one's own median.
        return replace(ending, finished=forecast.estimate)
    return ending


def _finishes(
    snapshot: Snapshot,
    assessment: Assessment,
    nights: PossibleNights,
    keys: set[int],
    history: dict[int, list[Attempt]],
) -> dict[int, list[float]]:
    """Return every time at which each instance succeeded, or is forecast to."""
    known = assessment.forecast_input.instances
    others = instances.by_keys(snapshot.connection, keys - known.keys())
    finishes = {}
    for key in keys:
        successes = [attempt.finished for attempt in history.get(key, ()) if attempt.state is State.SUCCEEDED]
        successes = [finish for finish in successes if finish and finish <= assessment.forecast_input.now]
        ending = nights.typical(key) or known.get(key) or others.get(key)
        if ending and ending.state is State.SUCCEEDED:
            successes.append(ending.finished)
        finishes[key] = [finish for finish in successes if finish is not None]
    return finishes


def _timing(
    assessment: Assessment, history: InstanceHistory, latest_start: float, latest_finish: float
) -> Timing:
    instance = history.instance
    ending = history.ending
    finish = ending.finished or assessment.forecast_input.now
    start = finish if ending.started is None else ending.started
    usual = None
    if instance.dry_run or assessment.durations.is_known(instance):
        usual = assessment.durations.of(instance)
    condition = _describe_condition(assessment.forecast_input.flow, instance, ending)
    remarks = (condition, "" if ending.dry_run else assessment.durations.describe(instance))
    spans = history.spans()
    paused_by = (
        name_of(pause)
        for span in spans
        if span.kind is SpanKind.PAUSED
        for pause in HeldTimes(history.pauses).between(span.start, span.end)
    )
    return Timing(
        start,
        finish,
        latest_start,
        latest_finish,
        usual,
        spans,
        "; ".join(filter(None, remarks)),
        tuple(dict.fromkeys(paused_by)),
    )


def _describe_condition(flow: FlowFacts, instance: Instance, ending: Instance) -> str:
    """Say how the forecast expects a condition to turn out, or return no text."""
    days = sum(each.days for each in flow.branchings if instance.key not in each.skipped)
    share = days / sum(each.days for each in flow.branchings)
    if instance.key in flow.guessed and share < 1:
        return f"its condition held on {share:.0%} of recent days"
    return "forecast to be skipped" if ending.dry_run and not instance.dry_run else ""
