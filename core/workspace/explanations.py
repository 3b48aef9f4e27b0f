"""Explains why a promise finished later, or earlier, than on a usual night."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

from dawnline.core.baselines.durations.node_profile import profile_of
from dawnline.core.baselines.forecast.causes import Cause
from dawnline.core.baselines.forecast.night_comparison import CauseKind
from dawnline.core.baselines.forecast.promises import WHOLE_DAY, wall_seconds, wall_time
from dawnline.core.baselines.live.cause_finder import CauseFinder
from dawnline.core.baselines.live.past_days import PastDays, PromiseOutcome
from dawnline.core.baselines.live.past_runs import read_past_runs
from dawnline.core.baselines.live.slot_waits import SlotWaitFinder
from dawnline.core.baselines.live.timings import Timing
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.common.wording import count
from dawnline.core.model.instance_keys import split_key
from dawnline.core.model.states import UNSUCCESSFUL, AttemptCause, State
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import instances, retention
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.baselines import Baselines, BaselineView
from dawnline.core.workspace.promise_lookup import enabled_baseline
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

__all__ = ["CauseKind", "CauseView", "Explanation", "explain_promise"]

_DETAILED_CAUSES = 5  # Only the largest causes get a remark, because that needs more reading.


class CauseView(NamedTuple):
    """Shows one cause, with its instance."""

    cause: Cause
    instance: InstanceView
    is_stored: bool = True
    is_imported: bool = False
    is_unfinished: bool = False  # Its times include a forecast.
    failures: int = 0  # how many of its attempts did not succeed
    needed: str = "a slot"  # what it waited for, if the kind is SLOT
    remark: str = ""  # such as "48m on Mondays"
    clock_change: float = 0  # the seconds by which the clocks went forward, if that is the cause


@dataclass(frozen=True, slots=True)
class Explanation:
    """Holds the causes for one promise. If it has a usual finish, they add up to `finish` minus that."""

    name: str
    day: date
    zone: str
    cycle: int = WHOLE_DAY
    committed: float | None = None  # None if the day has no promise
    finish: float | None = None  # the first finish, or else the estimate
    is_finished: bool = False
    usual_finish: float | None = None
    nights: int = 0  # how many earlier nights it was compared with
    causes: tuple[CauseView, ...] = ()  # largest first
    note: str = ""  # a sentence on what the answer assumes, or on why there is none
    forecast: BaselineView | None = None  # only while it is unfinished
    is_partial: bool = False  # The causes are left out, because they need a forecast.

    @property
    def hour(self) -> int | None:
        return local_time(self.cycle, self.zone).hour if self.cycle else None

    @property
    def title(self) -> str:
        return self.name if self.hour is None else f"{self.name} {self.hour:02}h"


def explain_promise(
    state: ProjectState,
    baselines: Baselines,
    name: str,
    day: date | None = None,
    hour: int | None = None,
    *,
    known_estimate: float | None = None,
) -> Explanation:
    """Explain a promise. For an hourly baseline with no `hour`, take the hour that had least to spare.

    With `known_estimate`, an unfinished promise gets a quick, partial answer that needs no forecast.
    """
    with state.snapshot() as snapshot:
        baseline = enabled_baseline(snapshot.catalog, name)
        zone = snapshot.catalog.settings.timezone
        if day is None:
            # A committed time of 24:00 or later means that yesterday's promise is due today.
            day = day_of(snapshot.now, zone) - (baseline.committed or 0) // 86400 * DAY
        if hour is not None and not baseline.hourly:
            raise UsageError(f"{baseline.name} is not an hourly baseline, so it takes no hour")
        past = PastDays(snapshot, day + DAY, snapshot.now, since=day, name=baseline.name)
        outcome = _choose_outcome(past.outcomes(day), hour, zone, snapshot.now)
        explanation = Explanation(baseline.name, day, zone)
        if outcome is None:
            return replace(explanation, note=_why_nothing(snapshot, baseline.name, day))
        explanation = replace(explanation, cycle=outcome.promise.cycle, committed=outcome.promise.committed)
        if outcome.finished is not None:
            return _with_causes(replace(explanation, is_finished=True), snapshot, past, outcome, {})
    if known_estimate and (usual := past.usual_nights(outcome.promise)):
        last = max(usual.values(), key=lambda each: each.average)
        return replace(
            explanation,
            finish=known_estimate,
            usual_finish=last.average,
            nights=len(last.finishes),
            note="It has not finished. Forecasting the causes…",
            is_partial=True,
        )
    key_path = baselines.key_path(baseline.name, day, hour=explanation.hour, whole=True)
    view = key_path.baseline_view
    unfinished = [bar for bar in key_path.scope if bar.instance.state is not State.SUCCEEDED]
    forecast = {} if view.finished else {bar.instance.key: bar.timing for bar in unfinished}
    if view.finished:
        explanation = replace(explanation, is_finished=True)
    else:
        note = f"It has not finished. This is the estimate {view.proviso}".rstrip() + "."
        explanation = replace(explanation, forecast=view, note=note)
    with state.snapshot() as snapshot:
        return _with_causes(explanation, snapshot, past, outcome._replace(finished=view.estimate), forecast)


def _choose_outcome(
    outcomes: list[PromiseOutcome], hour: int | None, zone: str, now: float
) -> PromiseOutcome | None:
    if hour is not None and outcomes:
        name = outcomes[0].promise.baseline.name
        outcomes = [each for each in outcomes if local_time(each.promise.cycle, zone).hour == hour]
        if not outcomes:
            raise UsageError(f"{name} makes no promise for hour {hour} of that day")
    decided = [each for each in outcomes if each.finished is not None or each.promise.committed < now]
    if not decided:
        return outcomes[0] if outcomes else None
    return max(decided, key=lambda each: (each.finished or now) - each.promise.committed)


def _why_nothing(snapshot: Snapshot, name: str, day: date) -> str:
    if retention.is_purged(snapshot.connection, day):
        return f"Retention has deleted {day}, so its causes are not known."
    if not instances.more_on_day_than(snapshot.connection, day, 0):
        return f"No runs are stored for {day}."
    return f"None of the nodes of {name} has a run on {day}."


def _with_causes(
    explanation: Explanation,
    snapshot: Snapshot,
    past: PastDays,
    outcome: PromiseOutcome,
    forecast: dict[int, Timing],
) -> Explanation:
    explanation = replace(explanation, finish=outcome.finished)
    if not outcome.promise.members or retention.is_purged(snapshot.connection, explanation.day):
        return replace(explanation, note=_why_nothing(snapshot, explanation.name, explanation.day))
    finder = CauseFinder(snapshot, past, forecast)
    (found,) = finder.find([outcome])
    note = explanation.note
    if found.usual_finish is None:
        result = (
            "so this is the time that was lost" if found.causes else "and no wait or failure cost any time"
        )
        note = f"There is no earlier night to compare with, {result}. {note}".rstrip()
    views = [_view_of(cause, snapshot, finder) for cause in found.causes]
    if found.usual_finish is not None:
        views = [_with_clock_change(view, explanation, found.usual_finish) for view in views]
    views[:_DETAILED_CAUSES] = [_with_remark(view, snapshot, finder) for view in views[:_DETAILED_CAUSES]]
    stored = instances.by_keys(snapshot.connection, {view.cause.key for view in views})
    causes = tuple(view._replace(is_stored=view.cause.key in stored) for view in views)
    return replace(
        explanation, usual_finish=found.usual_finish, nights=found.nights, causes=causes, note=note
    )


def _view_of(cause: Cause, snapshot: Snapshot, finder: CauseFinder) -> CauseView:
    attempts = finder.successes.attempts.get(cause.key, [])
    return CauseView(
        cause,
        view_of(finder.successes.instances[cause.key], snapshot.catalog),
        is_imported=bool(attempts) and attempts[0].cause is AttemptCause.IMPORT,
        is_unfinished=cause.key in finder.successes.forecast,
        failures=sum(attempt.state in UNSUCCESSFUL for attempt in attempts),
    )


def _with_clock_change(view: CauseView, explanation: Explanation, usual_finish: float) -> CauseView:
    """Add the change of the clocks, if one between the instance's time and the finish explains the cause."""
    cause = view.cause
    if cause.activity is not CauseKind.SCHEDULE or cause.other_nights:
        return view
    zone = explanation.zone

    def offset_at(instant: float) -> timedelta:
        if cause.only_on:
            instant = wall_time(cause.only_on, wall_seconds(explanation.day, instant, zone), zone)
        return local_time(instant, zone).utcoffset() or timedelta()

    change = (offset_at(usual_finish) - offset_at(split_key(cause.key)[1])).total_seconds()
    effect = -change if cause.only_on else change
    is_explained = effect * cause.seconds > 0 and abs(cause.seconds) <= abs(change) + 1
    return view._replace(clock_change=change) if is_explained else view


def _with_remark(view: CauseView, snapshot: Snapshot, finder: CauseFinder) -> CauseView:
    """Add who held the slot, or what is known of a slow node's calendar and growth."""
    key = view.cause.key
    if view.cause.kind is CauseKind.SLOT and (span := finder.reader.slot_waits.get(key)):
        if wait := SlotWaitFinder(snapshot).find(key, span.start, span.end):
            holder_key = wait.holders[0].instance
            stored = instances.by_keys(snapshot.connection, [holder_key])[holder_key]
            holder = snapshot.catalog.id_of(stored.loop or holder_key)
            return view._replace(needed=wait.needed, remark=f"{holder} held it longest")
    elif view.cause.kind is CauseKind.SLOW and view.instance.items is not None:
        return view._replace(remark=f"it had {count(view.instance.items, 'item')}")
    elif view.cause.kind is CauseKind.SLOW:
        number, scheduled = split_key(key)
        if runs := read_past_runs(snapshot.connection, [number], scheduled).get(number):
            return view._replace(
                remark="; ".join(profile_of(runs, view.instance.zone).adjustments(scheduled))
            )
    return view
