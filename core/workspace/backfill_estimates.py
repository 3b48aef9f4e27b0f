"""Estimates how long a backfill takes, and which baselines it puts at risk.

The first days are simulated beside the live work of today and tomorrow. If there are too many instances to
simulate quickly, the other days are assumed to go on at the same pace.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from math import inf

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.assessment import (
    SEVERITY,
    Assessment,
    BaselineForecast,
    BaselineStatus,
    assess,
)
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import scope_of
from dawnline.core.baselines.forecast.simulation import SimulatedDay, simulate
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.baselines.live.past_runs import read_past_runs
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.runs import make_real
from dawnline.core.model.backfill_limits import BackfillLimit
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import FINISHED, AttemptCause, SkipReason
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.loops import UNSUCCESSFUL_ITEMS
from dawnline.core.scheduling.planned_instances import PlannedInstance
from dawnline.core.store import instances
from dawnline.core.store.backfills import StoredBackfill
from dawnline.core.store.snapshot import Snapshot, Store

MOST_SIMULATED = 10_000  # instances of the backfill; its first day is always simulated
_LEAST_DELAY = 60  # A baseline that is already in trouble is listed if it is delayed by this many seconds.


@dataclass(slots=True)
class DayWork:
    """Lists the instances that a backfill would run or wait for on one day."""

    day: date
    is_resumed: bool
    reset: list[Instance] = field(default_factory=list)
    awaited: list[Instance] = field(default_factory=list)  # They run anyway.
    planned: list[PlannedInstance] = field(default_factory=list)  # only while the sample has room
    new_count: int = 0  # how many instances it creates

    @property
    def size(self) -> int:
        return len(self.reset) + len(self.awaited) + self.new_count


@dataclass(slots=True)
class WorkSample:
    """Keeps the work of a backfill's first days, and only counts the instances of the others."""

    days: list[DayWork] = field(default_factory=list)
    size: int = 0
    size_of_rest: int = 0

    @property
    def has_room(self) -> bool:
        return not self.size_of_rest

    def add(self, work: DayWork) -> None:
        if not self.has_room or (self.size and self.size + work.size > MOST_SIMULATED):
            self.size_of_rest += work.size
        elif work.size:
            self.days.append(work)
            self.size += work.size


@dataclass(frozen=True, slots=True)
class BaselineAtRisk:
    """Compares a promise's forecast with and without the backfill."""

    baseline: str
    day: date
    committed: float
    status: BaselineStatus
    estimate: float | None
    status_without: BaselineStatus
    estimate_without: float | None


@dataclass(frozen=True, slots=True)
class BackfillEstimate:
    """Says how long a backfill takes if nothing fails, and what it does to the baselines."""

    seconds: float | None = 0  # None if nobody can tell. With `unknown`, it is the least that it takes.
    unknown: Sequence[str] = ()  # the nodes with neither history nor `expected`
    at_risk: Sequence[BaselineAtRisk] = ()
    # The baselines were checked against the backfill's work up to this time. None if the project has none.
    checked_until: float | None = None
    finish: float | None = None

    @property
    def is_fully_checked(self) -> bool:
        return self.checked_until is None or self.finish is None or self.finish <= self.checked_until


@dataclass(frozen=True, slots=True)
class _SimulatedBackfill:
    """Holds the input of a forecast with a backfill's days in it.

    Each day has a *gate*: an extra instance without work. It waits for the day `parallel` places earlier,
    and the day's instances wait for it.
    """

    forecast_input: ForecastInput
    keys: list[list[int]]  # of each day's instances
    gates: dict[int, int]  # for each instance that the backfill runs: the key of its day's gate


@collector_paused()
def estimate_backfill(
    store: Store, snapshot: Snapshot, backfill: StoredBackfill, sample: WorkSample
) -> BackfillEstimate:
    if not sample.days:
        return BackfillEstimate()
    catalog = snapshot.catalog
    now = snapshot.now
    today = day_of(now, catalog.settings.timezone)
    live_days = [today, today + DAY]
    without = None
    if any(baseline.enabled for baseline in catalog.settings.baselines.values()):
        without = Forecaster(store).assess(snapshot, live_days)
        model = without.durations.model
    else:
        model = DurationModel(catalog.nodes, read_past_runs(snapshot.connection, catalog.entries, now), now)
    added = _add_backfill(snapshot, backfill, sample, live_days)
    forecast_input = added.forecast_input
    durations = Durations(model).with_loops(forecast_input)
    all_keys = [key for keys in added.keys for key in keys]
    simulated = simulate(forecast_input, durations, {}, scope_of(forecast_input, all_keys))
    with_work = [
        instance
        for instance in (simulated.predicted[key] for key in all_keys)
        if not forecast_input.has_no_work(instance)
    ]
    unknown = {each.node_number for each in with_work if not durations.is_known(each)}
    ends = [max(_finish_of(simulated, key) for key in keys) for keys in added.keys]
    finish = max(ends)
    if sample.size_of_rest and finish < inf:
        days_left = sample.size_of_rest / (sample.size / len(ends))
        finish += days_left * _seconds_per_day(backfill, forecast_input, ends, with_work, durations)
    is_nothing_known = bool(unknown) and unknown == {each.node_number for each in with_work}
    is_known = finish < inf and not is_nothing_known
    estimate = BackfillEstimate(
        seconds=finish - now if is_known else None,
        unknown=sorted(catalog.nodes[number].name for number in unknown),
        finish=finish if is_known else None,
    )
    if without is None:
        return estimate
    last_promise = max((each.promise.committed for each in without.promise_forecasts), default=now)
    return replace(
        estimate,
        at_risk=_baselines_at_risk(without, added, simulated),
        checked_until=min(last_promise, max(ends)) if sample.size_of_rest else last_promise,
    )


def _finish_of(simulated: SimulatedDay, key: int) -> float:
    """Return when the instance finishes. That is never, if a pause with no end holds it."""
    return simulated.predicted[key].finished or inf


def _add_backfill(
    snapshot: Snapshot, backfill: StoredBackfill, sample: WorkSample, live_days: list[date]
) -> _SimulatedBackfill:
    """Read the live work, and add the sample's days to it as the backfill would open them."""
    catalog = snapshot.catalog
    reader = ForecastInputReader(snapshot.connection, catalog, snapshot.now)
    forecast_input = reader.forecast_input
    forecast_input.backfill_limits = {
        **forecast_input.backfill_limits,
        backfill.request: BackfillLimit(backfill.slots),
    }
    # These come first, because the reader would otherwise take them from the store, as they are now.
    reader.add(_after_reset(each, work) for work in sample.days for each in work.reset)
    keys_by_day = []
    for work in sample.days:
        parents = {
            instance_key(catalog.numbers[parent.node], parent.scheduled)
            for planned in work.planned
            for parent in planned.parents
        }
        unread = parents - forecast_input.instances.keys()
        reader.add([*work.awaited, *instances.by_keys(snapshot.connection, unread).values()])
        created = forecast_input.add_plan(work.planned, catalog.numbers, set())
        keys_by_day.append([*created, *(each.key for each in work.reset)])
    reader.add_days(live_days, max(live_days))
    for key in (key for keys in keys_by_day for key in keys):
        forecast_input.instances[key].backfill = backfill.request
        for links in (forecast_input.parents, forecast_input.earlier_parents):
            if key in links:  # A backfill does not wait for a parent that has no instance.
                links[key] = [parent for parent in links[key] if parent in forecast_input.instances]
    reader.add_flow()
    added = _SimulatedBackfill(forecast_input, [], {})
    for place, (work, keys) in enumerate(zip(sample.days, keys_by_day, strict=True)):
        number = backfill.nodes[0]
        # No real instance has a time in the first days of 1970.
        gate = Instance(instance_key(number, place + 1), number, place + 1, work.day, snapshot.now)
        gate.dry_run = SkipReason.CALENDAR
        gate.backfill = backfill.request
        forecast_input.instances[gate.key] = gate
        if place >= backfill.parallel:
            forecast_input.earlier_parents[gate.key] = added.keys[place - backfill.parallel]
        for key in keys:
            forecast_input.link(key, gate.key, earlier=True, optional=False)
            added.gates[key] = gate.key
        added.keys.append([gate.key, *keys, *(each.key for each in work.awaited)])
    return added


def _after_reset(instance: Instance, work: DayWork) -> Instance:
    """Return a copy of the instance, as it is when its day's turn has come."""
    instance = instance.copy()
    if instance.state in FINISHED:
        instance.reopen(AttemptCause.BACKFILL)
        instance.due = instance.scheduled
    make_real(instance, AttemptCause.BACKFILL)
    if instance.items_to_repeat is not None:
        instance.items_to_repeat = UNSUCCESSFUL_ITEMS if work.is_resumed else None
    return instance


def _seconds_per_day(
    backfill: StoredBackfill,
    forecast_input: ForecastInput,
    ends: list[float],
    with_work: list[Instance],
    durations: Durations,
) -> float:
    """Return how much longer each further day makes the backfill. `ends` has each simulated day's finish."""
    rounds = len(ends) // backfill.parallel
    if rounds >= 2:  # Take the pace from the second half of the simulated days.
        last = rounds * backfill.parallel
        middle = rounds // 2 * backfill.parallel
        return (max(ends[:last]) - max(ends[:middle])) / (last - middle)
    # Too few days were simulated to see the pace. It is set by the days' own length, or by what they share.
    busy_seconds: dict[tuple[str, str], float] = {}  # by shared resource
    for instance in with_work:
        for resource, capacity in _capacities(backfill, forecast_input, instance).items():
            busy_seconds[resource] = busy_seconds.get(resource, 0) + durations.usual(instance) / capacity
    first_day = min(ends) - forecast_input.now
    return max([first_day / backfill.parallel, *(seconds / len(ends) for seconds in busy_seconds.values())])


def _capacities(
    backfill: StoredBackfill, forecast_input: ForecastInput, instance: Instance
) -> Mapping[tuple[str, str], int]:
    """Return what the instance shares with other days, each with how many tasks can use it at once."""
    node = forecast_input.nodes[instance.node_number]
    capacities = {("file", lock.file): 1 for lock in node.locks if lock.exclusive}
    if node.takes_slot:
        capacities["pool", node.pool] = max(1, forecast_input.pools.get(node.pool, 1))
        if backfill.slots:
            capacities["backfill", ""] = backfill.slots
    if node.previous or node.max_parallel:
        capacities["node", node.name] = 1 if node.previous else node.max_parallel or 1
    return capacities


def _baselines_at_risk(
    without: Assessment, added: _SimulatedBackfill, simulated: SimulatedDay
) -> list[BaselineAtRisk]:
    """Forecast the unfinished promises with the backfill. Return each baseline's first one that is worse."""
    forecast_input = added.forecast_input

    def is_reset_after(key: int, instant: float | None) -> bool:
        """Return whether the backfill resets the instance only after this time. Until then it stays done."""
        if key not in added.gates or instant is None:
            return False
        return _finish_of(simulated, added.gates[key]) > instant

    live_keys = without.simulated.predicted.keys() - added.gates.keys()
    for links in (forecast_input.parents, forecast_input.earlier_parents):
        for child in links.keys() & live_keys:
            start = without.simulated.predicted[child].started
            links[child] = [parent for parent in links[child] if not is_reset_after(parent, start)]
    before = []
    promises = []
    for forecast in without.promise_forecasts:
        members = [key for key in forecast.promise.members if not is_reset_after(key, forecast.estimate)]
        if members and not forecast.finished:
            before.append(forecast)
            promises.append(replace(forecast.promise, members=tuple(members)))
    if not promises:
        return []
    after = assess(forecast_input, promises, Durations(without.durations.model), rivals=without.rivals)
    at_risk: dict[str, BaselineAtRisk] = {}
    for old, new in zip(before, after.promise_forecasts, strict=True):
        promise = old.promise
        if _is_worse(old, new) and promise.baseline.name not in at_risk:
            at_risk[promise.baseline.name] = BaselineAtRisk(
                promise.baseline.name,
                promise.day,
                promise.committed,
                new.status,
                new.estimate,
                old.status,
                old.estimate,
            )
    return list(at_risk.values())


def _is_worse(old: BaselineForecast, new: BaselineForecast) -> bool:
    if new.status.sort_order < old.status.sort_order:
        return new.status is not BaselineStatus.SAFE
    delay = (new.estimate or 0) - (old.estimate or 0)
    return new.status in SEVERITY and delay >= _LEAST_DELAY and (new.estimate or 0) > new.promise.alert_time
