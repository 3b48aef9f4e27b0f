"""Describes the forecast for a promise in the words that people see."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from dawnline.core.baselines.forecast.assessment import BaselineForecast, BaselineStatus
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.hazards import Hazard
from dawnline.core.baselines.forecast.odds import FinishRange
from dawnline.core.baselines.forecast.promises import WHOLE_DAY
from dawnline.core.common.durations import format_whole_minutes
from dawnline.core.common.time_zones import clock_on_day, local_time
from dawnline.core.store.catalog import Catalog

_WORRYING_CHANCE = 0.15
_MAX_REASONS = 5


class NamedInstance(NamedTuple):
    """Holds an instance's key with its id."""

    key: int
    id: str

    @property
    def short_name(self) -> str:
        """Return the id without its time, such as `export`, or `export[eu]` for an item."""
        node, _, rest = self.id.partition("@")
        _, bracket, item = rest.partition("[")
        return node + bracket + item


class RestatingView(NamedTuple):
    """Describes the work that runs again after the first finish."""

    estimate: float
    key_instance: NamedInstance
    blocked_by: list[NamedInstance]
    unserved: bool  # no engine is alive


@dataclass(frozen=True, slots=True)
class BaselineView:
    """Holds the forecast for one promise, ready to be shown."""

    name: str
    day: date
    cycle: int  # when its hour begins; 0 for a whole day
    zone: str
    committed: float
    alert_time: float
    status: BaselineStatus
    estimate: float | None  # the first finish once there is one; None if the promise has no instances
    pessimistic: float | None  # the estimate if every node is as slow as its slow runs
    finished: bool
    key_instance: NamedInstance | None
    blocked_by: list[NamedInstance]  # if there are any, the estimate is "if fixed now"
    # nodes with an unknown duration; if there are any, the estimate is the earliest possible
    unknown: list[str]
    unserved: bool  # no engine is alive, so the estimate is "if one started now"
    done: int  # instances in scope that have succeeded
    total: int  # instances in scope
    restated: float | None = None  # the latest finish after the first
    restating: RestatingView | None = None
    reasons: tuple[str, ...] = ()  # one sentence for each hazard, such as a task that will time out
    finish_range: FinishRange | None = None  # None if the promise is empty, or a duration is unknown
    chance_late: float | None = None  # from 0 to 1; None if nobody can tell
    slowdowns: tuple[str, ...] = ()  # one sentence for each slowdown that the forecast assumes
    spare_before_window: float | None = None  # the least delay that lets a window make it late
    to_resume: tuple[str, ...] = ()  # what is paused with no end and holds its work, as in "pool heavy"
    held_by_pause: int = 0  # how many of `blocked_by` need nothing but the end of those pauses
    without_list: tuple[str, ...] = ()  # those of `unknown` that are loops whose list is not known yet

    @property
    def chance_text(self) -> str:
        """Return the chance of being late, such as "40%". It is empty once the promise has finished."""
        if self.chance_late is None or self.finished:
            return ""
        return _chance_text(self.chance_late)

    @property
    def is_uncertain(self) -> bool:
        """Return whether the status is `safe`, but the chance of being late is too high to look calm."""
        return self.status is BaselineStatus.SAFE and (self.chance_late or 0) >= _WORRYING_CHANCE

    @property
    def instance_to_watch(self) -> NamedInstance | None:
        """Return the key instance of the promise, or of its restatement."""
        return self.restating.key_instance if self.restating else self.key_instance

    @property
    def restatement(self) -> str:
        """Describe any rerun since the first finish, such as "restated at 07:10", or return no text."""
        if self.restating is None:
            return "" if self.restated is None else f"restated at {self.clock(self.restated)}"
        if self.restating.blocked_by:
            return f"being restated, but held by {self.restating.blocked_by[0].id}"
        if self.restating.unserved:
            return "being restated, but no engine is alive"
        return f"being restated, estimate {self.clock(self.restating.estimate)}"

    @property
    def title(self) -> str:
        """Return the baseline's name, with the hour if it is hourly, as in `orders 05h`."""
        if self.cycle == WHOLE_DAY:
            return self.name
        return f"{self.name} {local_time(self.cycle, self.zone):%H}h"

    @property
    def headline(self) -> str:
        words = {
            BaselineStatus.ALERT: "is in alert",
            BaselineStatus.OVERTIME: "is late" if self.finished else "will be late",
        }
        return f"{self.title} {words.get(self.status, f'is {self.status}')}"

    @property
    def spare(self) -> float | None:
        """Return the delay that the promise can take. It is negative if the promise is late.

        That is the time from the estimate to the committed time, unless a smaller delay runs into a window.
        """
        if self.estimate is None:
            return None
        spare = self.committed - self.estimate
        return spare if self.spare_before_window is None else min(spare, self.spare_before_window)

    @property
    def to_fix(self) -> list[NamedInstance]:
        """Return those of `blocked_by` that need more than the end of a pause."""
        return self.blocked_by[: len(self.blocked_by) - self.held_by_pause]

    @property
    def proviso(self) -> str:
        """Return the words that follow the estimate, such as "if load is fixed now"."""
        conditions = []
        if len(self.to_fix) > 1:
            conditions.append(f"{len(self.to_fix)} instances are fixed now")
        elif self.to_fix:
            conditions.append(f"{self.to_fix[0].short_name} is fixed now")
        if len(self.to_resume) > 1:
            conditions.append(f"{len(self.to_resume)} pauses end now")
        elif self.to_resume:
            conditions.append(f"{self.to_resume[0]} is resumed now")
        if self.unserved:
            conditions.append("an engine starts now")
        parts = ["at the earliest"] if self.unknown else []
        if conditions:
            parts.append(f"if {' and '.join(conditions)}")
        return " ".join(parts)

    def clock(self, instant: float) -> str:
        """Return the time of day, with an offset such as `+1d` if it is not on the promise's day."""
        return clock_on_day(instant, self.day, self.zone)

    @property
    def margin_text(self) -> str:
        """Return the distance from the committed time, such as "24m to spare" or "10m late"."""
        if self.spare is None:
            return ""
        length = format_whole_minutes(abs(self.spare))
        if self.spare < 0:
            return f"{length} late"
        return f"{length} early" if self.finished else f"{length} to spare"


def baseline_view_of(
    forecast: BaselineForecast, forecast_input: ForecastInput, catalog: Catalog, *, served: bool
) -> BaselineView:
    promise = forecast.promise
    key = forecast.key_instance

    def named(key: int) -> NamedInstance:
        return NamedInstance(key, catalog.id_of_instance(forecast_input.instance_or_missing(key)))

    restating = None
    if rerun := forecast.restating:
        blocked_by = list(map(named, rerun.blocked_by))
        restating = RestatingView(rerun.estimate, named(rerun.key_instance), blocked_by, unserved=not served)
    return BaselineView(
        name=promise.baseline.name,
        day=promise.day,
        cycle=promise.cycle,
        zone=catalog.settings.timezone,
        committed=promise.committed,
        alert_time=promise.alert_time,
        status=forecast.status,
        estimate=forecast.estimate,
        pessimistic=forecast.pessimistic,
        finished=forecast.finished,
        key_instance=None if key is None else named(key),
        blocked_by=list(map(named, forecast.blocked_by)),
        unknown=[catalog.entries[number].name for number in forecast.unknown],
        unserved=not served and key is not None,
        done=forecast.done,
        total=len(forecast.scope),
        restated=promise.restated,
        restating=restating,
        reasons=_reasons(forecast, catalog),
        finish_range=forecast.odds.finish_range if forecast.odds and not forecast.unknown else None,
        chance_late=forecast.chance_late,
        slowdowns=tuple(forecast.slowdowns),
        spare_before_window=forecast.spare_before_window,
        to_resume=() if forecast.finished else tuple(str(each.target) for each in forecast.pauses_to_resume),
        held_by_pause=forecast.held_by_pause,
        without_list=tuple(catalog.entries[number].name for number in forecast.without_list),
    )


def _reasons(forecast: BaselineForecast, catalog: Catalog) -> tuple[str, ...]:
    first_of_cause: dict[object, Hazard] = {}  # A pause is named once, however many instances it holds.
    for hazard in forecast.hazards:
        first_of_cause.setdefault((hazard.pause, hazard.kind) if hazard.pause else hazard, hazard)
    shown = list(first_of_cause.values())[:_MAX_REASONS]
    reasons = [f"{catalog.id_of(each.key)} {each.text}." for each in shown]
    baseline = forecast.promise.baseline
    chance = forecast.chance_late or 0
    if forecast.status is BaselineStatus.ALERT and baseline.alert_above and chance > baseline.alert_above:
        reasons.append(
            f"{baseline.name} has a {_chance_text(chance)} chance of being late;"
            f" `alert_above` is {baseline.alert_above * 100:g}%."
        )
    return tuple(reasons)


def _chance_text(chance: float) -> str:
    """Format a chance. A forecast cannot rule out a failure or a rescue, so it never shows 0% or 100%."""
    if chance < 0.01:
        return "<1%"
    return ">99%" if chance > 0.99 else f"{chance:.0%}"
