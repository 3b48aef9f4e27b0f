"""Counts the promises that were kept and missed over a range of days, and names the cause of each miss."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dawnline.core.baselines.forecast.causes import Cause
from dawnline.core.baselines.forecast.night_comparison import CauseKind
from dawnline.core.baselines.live.cause_finder import CauseFinder, FoundCauses
from dawnline.core.baselines.live.past_days import PastDays, PromiseOutcome
from dawnline.core.common.errors import UsageError
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.states import AttemptCause
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.store import attempts, stored_days
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.promise_lookup import enabled_baseline
from dawnline.core.workspace.state import ProjectState

_SMALLEST_SHARE = 0.1  # If usual nights are late too, a cause must explain this share of `late_by`.


class PromiseResult(NamedTuple):
    """Holds how one promise ended."""

    day: date
    cycle: int  # when its hour begins; 0 for a whole day
    committed: float
    finished: float | None  # None if it is overdue and unfinished
    late_by: float  # It is negative if there was time to spare. If it is unfinished, it counts until now.
    cause: Cause | None = None  # the largest cause of a miss
    cause_id: str = ""  # the id of that cause's instance
    is_usual: bool = False  # The usual finish is after the committed time too.

    @property
    def is_missed(self) -> bool:
        return self.late_by > 0


@dataclass(frozen=True, slots=True)
class BaselineRecord:
    """Holds the results of one baseline's promises, oldest first."""

    name: str
    zone: str
    results: list[PromiseResult]

    @property
    def misses(self) -> list[PromiseResult]:
        return [result for result in self.results if result.is_missed]

    @property
    def kept(self) -> int:
        return len(self.results) - len(self.misses)


def read_records(
    state: ProjectState,
    first: date | None = None,
    last: date | None = None,
    *,
    name: str | None = None,
    with_causes: bool = True,
) -> list[BaselineRecord]:
    """Return the record of each enabled baseline, or only of `name`. The default is all stored days."""
    if first and last and first > last:
        raise UsageError(f"the first day, {first}, is after the last day, {last}")
    with state.snapshot() as snapshot:
        settings = snapshot.catalog.settings
        names = [each.name for each in settings.baselines.values() if each.enabled]
        if name is not None:
            name = enabled_baseline(snapshot.catalog, name).name
            names = [name]
        today = day_of(snapshot.now, settings.timezone)
        first = max(first or date.min, stored_days.first_day(snapshot.connection) or today)
        last = min(last or today, today)
        if first > last or not names:
            return [BaselineRecord(each, settings.timezone, []) for each in names]
        past = PastDays(snapshot, last + DAY, snapshot.now, since=first, name=name)
        decided = [
            outcome
            for outcome in past.outcomes(first)
            if outcome.finished is not None or outcome.promise.committed < snapshot.now
        ]
        outcomes = _without_unpromised(snapshot, past, decided)
        results = [_result(outcome, snapshot.now) for outcome in outcomes]
        if with_causes:
            _add_causes(results, outcomes, snapshot, past)
    records = {each: BaselineRecord(each, settings.timezone, []) for each in names}
    for outcome, result in zip(outcomes, results, strict=True):
        records[outcome.promise.baseline.name].results.append(result)
    return list(records.values())


def _without_unpromised(
    snapshot: Snapshot, past: PastDays, outcomes: list[PromiseOutcome]
) -> list[PromiseOutcome]:
    """Leave out the days that were due before their nodes were deployed, and were then run by hand."""

    def is_backfilled(key: int, committed: float) -> bool:
        member = past.members[key]
        if member.cause not in (AttemptCause.RUN, AttemptCause.BACKFILL, AttemptCause.RERUN):
            return False
        if committed >= snapshot.catalog.entries[member.node_number].since:
            return False
        return all(
            each.cause is not AttemptCause.IMPORT for each in attempts.of_instance(snapshot.connection, key)
        )

    def is_unpromised(outcome: PromiseOutcome) -> bool:
        promise, finished = outcome
        since = (snapshot.catalog.entries[past.members[key].node_number].since for key in promise.members)
        if not promise.members or (finished is not None and finished < min(since)):
            return False
        return all(is_backfilled(key, promise.committed) for key in promise.members)

    return [outcome for outcome in outcomes if not is_unpromised(outcome)]


def _result(outcome: PromiseOutcome, now: float) -> PromiseResult:
    promise, finished = outcome
    late_by = round((finished or now) - promise.committed, 6)
    return PromiseResult(promise.day, promise.cycle, promise.committed, finished, late_by)


def _add_causes(
    results: list[PromiseResult], outcomes: list[PromiseOutcome], snapshot: Snapshot, past: PastDays
) -> None:
    finder = CauseFinder(snapshot, past, {})
    missed = [index for index, result in enumerate(results) if result.is_missed]
    for index, found in zip(missed, finder.find([outcomes[index] for index in missed]), strict=True):
        result = results[index]
        is_usual = found.usual_finish is not None and found.usual_finish > result.committed
        if result.finished is None:
            cause = finder.holder_of(outcomes[index].promise)
        else:
            cause = _largest_cause(found, result.late_by * _SMALLEST_SHARE if is_usual else 0)
        cause_id = snapshot.catalog.id_of(cause.key) if cause else ""
        results[index] = result._replace(cause=cause, cause_id=cause_id, is_usual=is_usual)


def _largest_cause(found: FoundCauses, least_seconds: float) -> Cause | None:
    """Return the largest cause. An unusual schedule on an earlier night did not make this night late."""
    causes = (each for each in found.causes if not (each.kind is CauseKind.SCHEDULE and each.only_on))
    return next((each for each in causes if each.seconds > least_seconds), None)
