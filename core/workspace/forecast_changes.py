"""Forecasts each baseline before and after a change, and says whether the change makes it late."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from dawnline.core.baselines.forecast.assessment import BaselineForecast, BaselineStatus
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.definitions import Node, Project
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.promise_changes import plan_forecaster

_DAYS_AHEAD = 31
_LATE = (BaselineStatus.OVERTIME, BaselineStatus.BLOCKED)


class LateVerdict(StrEnum):
    """Says what a change does to a baseline. The worst comes first."""

    MADE_LATE = "made_late"
    ALREADY_LATE = "already_late"
    UNKNOWN = "unknown"
    IN_TIME = "in_time"


@dataclass(frozen=True, slots=True)
class ForecastChange:
    """Holds a baseline's two forecasts for one day. One is None if the baseline promises nothing then."""

    baseline: str
    before: BaselineForecast | None
    after: BaselineForecast | None
    unknown: list[str]  # the nodes whose durations matter after the change, and are not known
    hazard: str = ""  # the most urgent risk after the change

    @property
    def verdict(self) -> LateVerdict:
        if self.after is None:
            return LateVerdict.UNKNOWN
        if self.after.status in _LATE:
            was_late = self.before and self.before.status in (BaselineStatus.OVERTIME, self.after.status)
            return LateVerdict.ALREADY_LATE if was_late else LateVerdict.MADE_LATE
        if self.unknown or self.after.status is BaselineStatus.UNKNOWN:
            return LateVerdict.UNKNOWN
        return LateVerdict.IN_TIME


def forecast_changes(
    snapshot: Snapshot | None, old: Project | None, new: Project, now: float
) -> list[ForecastChange]:
    """Return the worst day of the next month for each enabled baseline of the new version."""
    baselines = [name for name, baseline in new.settings.baselines.items() if baseline.enabled]
    if not baselines:
        return []
    forecast_new = plan_forecaster(snapshot, new, now)
    forecast_old = plan_forecaster(snapshot, old, now) if old else None
    names = list(new.nodes)
    found: dict[str, list[ForecastChange]] = {name: [] for name in baselines}
    tomorrow = day_of(now, new.settings.timezone) + timedelta(days=1)
    for day in _different_days([old, new] if old else [new], tomorrow):
        after = forecast_new(day)
        before = forecast_old(day) if forecast_old else {}
        for name, forecast in after.items():
            unknown = [names[number] for number in forecast.unknown]
            hazards = (f"{names[node_number_of(each.key)]} {each.text}" for each in forecast.hazards)
            found[name].append(ForecastChange(name, before.get(name), forecast, unknown, next(hazards, "")))
    return [
        min(days, key=_worst_first, default=ForecastChange(name, None, None, []))
        for name, days in found.items()
    ]


def _worst_first(change: ForecastChange) -> tuple[int, int]:
    """Order by the verdict, and then by the whole minutes to spare."""
    assert change.after
    to_spare = change.after.promise.committed - (change.after.estimate or 0)
    return list(LateVerdict).index(change.verdict), round(to_spare / 60)


def _different_days(projects: Sequence[Project], first: date) -> Iterator[date]:
    """Yield the first day of each kind. Two days are of one kind if the same work is due on them."""
    samples = [(Planner(project), _sample_nodes(project)) for project in projects]
    has_windows = any(project.settings.maintenance for project in projects)
    seen = set()
    for day in (first + timedelta(days=offset) for offset in range(_DAYS_AHEAD)):
        due = tuple(
            frozenset(planned.node for planned in planner.plan(day, names) if not planned.left_out)
            for planner, names in samples
        )
        kind = (due, day.weekday() if has_windows else None)
        if kind not in seen:
            seen.add(kind)
            yield day


def _sample_nodes(project: Project) -> list[str]:
    """Return one node for each rule that says on which days nodes run."""
    return list({_day_rule(node): name for name, node in project.nodes.items()}.values())


def _day_rule(node: Node) -> object:
    cron = (node.schedule.cron or "").split()
    day_fields = cron[2:] if len(cron) == 5 else cron[3:]  # A longer form begins with the seconds.
    return tuple(day_fields), node.calendar, node.valid_from, node.valid_until
