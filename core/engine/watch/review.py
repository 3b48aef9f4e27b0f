"""One look at the baselines: what is wrong now, and how each promise stands. It only reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from math import inf

from dawnline.core.baselines.events import Event, EventKind, Sighting
from dawnline.core.baselines.standing import SEVERITY, Assessment, Standing, Status, worst_of
from dawnline.core.dispatch.holdups import how_it_ended
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import Cause, State
from dawnline.core.engine.watch.polling_checks import PollingChecks
from dawnline.core.forecasting.forecaster import Forecaster
from dawnline.core.forecasting.outlook import Outlook, outlook_of
from dawnline.core.planning.horizon import DAY, days_between
from dawnline.core.planning.ids import day_of
from dawnline.core.project.durations import format_duration
from dawnline.core.store import events, instances, records
from dawnline.core.store.records import WATCHED_DAYS, Record
from dawnline.core.store.snapshot import Snapshot

_ERRORS = (State.FAILED, State.LOST)
_FRESH_SECONDS = 86400  # an older failure that nobody has been told of is no news
_LEAST_BAND = 120  # an estimate must be this far inside the alert time to count as a recovery


@dataclass(slots=True)
class Review:
    stamp: int
    at: float
    is_running: bool  # whether anything is, so that things change with time alone
    steady_until: float = inf  # if nothing runs, time alone changes no status and calls for no alert before
    sightings: list[Sighting] = field(default_factory=list)
    outlooks: dict[tuple[str, date], Outlook] = field(default_factory=dict)  # each baseline's worst that day
    to_record: list[Record] = field(default_factory=list)
    to_forget: list[Record] = field(default_factory=list)


def review(forecaster: Forecaster, since: int, *, served: bool) -> Review:
    """`since` is the stamp of the last review. Unless an engine serves the schedule, no estimate alerts."""
    with forecaster.viewer.look() as look:
        connection, nodes = look.connection, look.catalog.nodes
        running = [i for i in instances.matching(connection, states=[State.RUNNING]) if i.backfill is None]
        fresh = [
            instance
            for instance in instances.matching(connection, states=_ERRORS, changed_after=since)
            if instance.cause is not Cause.IMPORT and look.now - (instance.finished or 0) < _FRESH_SECONDS
        ]
        checks = PollingChecks(look)
        troubled = [*fresh, *checks.failing]
        found = Review(look.lease.stamp, look.now, bool(running))
        assessed: set[date] = set()
        if look.catalog.settings.baselines:
            assessed = _assess(forecaster, look, {each.day for each in (*running, *troubled)}, found, served)
        seen = {(each.kind, each.instance) for each in found.sightings}
        own = [
            each
            for each in troubled
            if nodes[each.node_number].notify and (EventKind.ERROR, each.key) not in seen
        ]
        found.sightings += [_error(instance, ()) for instance in own]
        seen.update((EventKind.ERROR, instance.key) for instance in own)
        live = [e for e in events.live(connection) if e.kind is not EventKind.BASELINE]
        found.sightings += _lasting(look, [e for e in live if (e.kind, e.instance) not in seen], assessed)
        found.sightings = list(checks.applied_to(found.sightings, live))
    return found


def _assess(
    forecaster: Forecaster, look: Snapshot, busy: set[date], found: Review, served: bool
) -> set[date]:
    today = day_of(look.now, look.catalog.settings.timezone)
    kept = records.on_days(look.connection, list(days_between(today - WATCHED_DAYS * DAY, today)))
    still_open = (each.day for each in kept.values() if each.finished is None or each.committed > look.now)
    days = {today, *busy, *still_open}
    assessment = forecaster.assess(look, days, served=served)
    cycles: dict[tuple[str, date], list[Standing]] = {}
    watched = set()
    for standing in assessment.standings:
        promise = standing.promise
        found.steady_until = min(found.steady_until, look.now + _leeway(standing))
        cycles.setdefault((promise.baseline.name, promise.day), []).append(standing)
        record = kept.pop(promise.identity, None)
        if promise.day == today or (record and record.finished is None):
            watched.add((promise.baseline.name, promise.day))
        elif record is None:
            continue
        if standing.status is Status.EMPTY:
            found.to_forget += filter(None, [record])
        elif (latest := Record.of(promise, standing.status)) != record:
            found.to_record.append(latest)
    found.to_forget += [record for record in kept.values() if record.finished is None]
    for (name, day), standings in cycles.items():
        worst = worst_of(standings)
        outlook = found.outlooks[name, day] = outlook_of(worst, look.catalog, served=served)
        at_risk = not worst.finished and worst.status in SEVERITY
        if (name, day) in watched and (at_risk or any(map(_is_borderline, standings))):
            facts = worst.key_instance, (name,), outlook.headline, 0, worst.status
            found.sightings.append(
                Sighting(EventKind.BASELINE, day, *facts, mending=not (at_risk and served))
            )
    found.sightings += _in_scope(assessment)
    return days


def _leeway(standing: Standing) -> float:
    """For how long its status must last, as an estimate slips no faster than the clock runs."""
    if standing.finished or standing.estimate is None:
        return inf
    marks = standing.promise.alert_time, standing.promise.committed
    return min((mark - standing.estimate for mark in marks if mark >= standing.estimate), default=inf)


def _is_borderline(standing: Standing) -> bool:
    if standing.finished or standing.estimate is None:
        return False
    promise = standing.promise
    return standing.estimate > promise.alert_time - max(_LEAST_BAND, promise.baseline.margin / 5)


def _in_scope(assessment: Assessment) -> Iterator[Sighting]:
    scene = assessment.scene
    troubled: dict[int, dict[str, None]] = {}
    slow: dict[int, dict[str, None]] = {}
    tried = {
        key for key, each in scene.instances.items() if each.attempts and each.state is not State.SUCCEEDED
    }
    for standing in assessment.standings:
        baseline = standing.promise.baseline
        for key in tried & standing.scope.keys():
            troubled.setdefault(key, {})[baseline.name] = None
        for instance in (scene.instances[key] for key in standing.key_path if key in tried):
            usual, known = (
                assessment.durations.of(instance),
                assessment.durations.of_node(instance.node_number),
            )
            if instance.state is State.RUNNING and known is not None:
                overrun = scene.now - (instance.started or scene.now) - usual
                if overrun > max(usual * baseline.slow_by, baseline.slow_at_least):
                    slow.setdefault(instance.key, {})[baseline.name] = None
    yield from (_error(scene.instances[key], tuple(names)) for key, names in sorted(troubled.items()))
    for key, names in slow.items():
        instance = scene.instances[key]
        elapsed, usual = scene.now - (instance.started or 0), assessment.durations.of(instance)
        text = f"is slow: {format_duration(elapsed)} so far, usually {format_duration(usual)}"
        yield Sighting(EventKind.SLOW, instance.day, key, tuple(names), text, instance.attempts)


def _error(instance: Instance, baselines: tuple[str, ...]) -> Sighting:
    """An error lasts through its rerun, until that succeeds."""
    mending = instance.state not in _ERRORS
    text = "" if mending else how_it_ended(instance)
    return Sighting(
        EventKind.ERROR, instance.day, instance.key, baselines, text, instance.attempts, None, mending
    )


def _lasting(look: Snapshot, unseen: list[Event], assessed: set[date]) -> Iterator[Sighting]:
    """Events that no assessed scope accounts for, and that are not over."""
    stored = instances.by_keys(look.connection, [event.instance for event in unseen if event.instance])
    for event in unseen:
        instance = stored.get(event.instance or 0)
        if instance is None or instance.state is State.SUCCEEDED:
            continue
        if event.kind is EventKind.SLOW:
            if instance.state is State.RUNNING and instance.attempts == event.attempt:
                yield Sighting(event.kind, event.day, instance.key, (), "", mending=True)
        elif (
            not event.baselines
            or event.day not in assessed
            or look.catalog.nodes[instance.node_number].notify
        ):
            yield _error(instance, event.baselines)
