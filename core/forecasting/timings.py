"""Reads the history that explains where the time of each instance in a scope went."""

from collections.abc import Collection
from typing import NamedTuple

from dawnline.core.baselines.spans import EngineHistory, InstanceHistory, Span, SpanKind
from dawnline.core.baselines.standing import Assessment
from dawnline.core.dispatch.states import State
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.store import attempts, downtime, edges, instances, past_operations
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.snapshot import Snapshot


class Timing(NamedTuple):
    """The times of an instance in scope. They are actual as far as it has come, and forecast from there."""

    start: float  # of its last attempt
    finish: float
    latest_start: float
    latest_finish: float
    usual: float | None
    spans: list[Span]

    def seconds(self, kind: SpanKind) -> float:
        return sum(span.end - span.start for span in self.spans if span.kind is kind)


def read_timings(look: Snapshot, assessment: Assessment, keys: Collection[int]) -> dict[int, Timing]:
    scene = assessment.scene
    shown = [scene.instance_or_missing(key) for key in keys]
    parents = {key: set(scene.all_parents(key)) for key in keys}
    # A scene leaves out the earlier cycles of what has succeeded, but the instance did wait for them.
    for child, parent, kind, _ in edges.linked_parents(look.connection, filter(scene.has_succeeded, keys)):
        if kind == EdgeKind.PREVIOUS:
            parents[child].add(parent)
    all_parents = set[int]().union(*parents.values())
    history = attempts.of_instances(look.connection, all_parents.union(keys))
    finishes = _finishes(look, assessment, all_parents, history)
    requests = past_operations.around(look.connection, shown)
    periods = downtime.since(look.connection, min((each.scheduled for each in shown), default=look.now))
    if look.engine.problem:
        periods.append((look.lease.covered or 0, look.now))
    periods = [(began, min(ended, scene.now)) for began, ended in periods]
    engine = EngineHistory(
        now=scene.now,
        downtime=periods,
        runs=requests.runs,
        deploys=[requests.applied[number] for number in requests.deploys],
        applied=requests.applied,
        is_present=scene.now >= look.now,
    )
    timings = {}
    for instance in shown:
        key = instance.key
        its_history = InstanceHistory(
            node=scene.nodes[instance.node_number],
            instance=instance,
            ending=assessment.forecast.ahead.get(key) or instance,
            attempts=history.get(key, [])[: instance.attempts],
            operations=requests.operations_on(instance),
            parent_finishes=[finish for parent in parents[key] for finish in finishes[parent]],
            engine=engine,
            deployed=look.catalog.entries[instance.node_number].since,
        )
        timings[key] = _timing(assessment, its_history)
    return timings


def _finishes(
    look: Snapshot, assessment: Assessment, keys: set[int], history: dict[int, list[Attempt]]
) -> dict[int, list[float]]:
    """Return every time at which each instance succeeded, or is forecast to."""
    known = assessment.scene.instances
    others = instances.by_keys(look.connection, keys - known.keys())
    found = {}
    for key in keys:
        successes = [attempt.finished for attempt in history.get(key, ()) if attempt.state is State.SUCCEEDED]
        successes = [finish for finish in successes if finish and finish <= assessment.scene.now]
        ending = assessment.forecast.ahead.get(key) or known.get(key) or others.get(key)
        if ending and ending.state is State.SUCCEEDED:
            successes.append(ending.finished)
        found[key] = [finish for finish in successes if finish is not None]
    return found


def _timing(assessment: Assessment, history: InstanceHistory) -> Timing:
    instance, ending = history.instance, history.ending
    finish = ending.finished or assessment.scene.now
    start = finish if ending.started is None else ending.started
    latest_start = assessment.urgencies[instance.key].latest_start
    usual = None
    if instance.dry_run or assessment.durations.of_node(instance.node_number) is not None:
        usual = assessment.durations.of(instance)
    return Timing(start, finish, latest_start, latest_start + (usual or 0), usual, history.spans())
