"""Predicts what a deploy would do to the baselines."""

from collections.abc import Callable
from datetime import date
from functools import cache, partial

from dawnline.core.baselines.forecast.assessment import SEVERITY, BaselineForecast, BaselineStatus
from dawnline.core.baselines.forecast.hazards import HazardKind
from dawnline.core.baselines.forecast.pause_days import pause_days
from dawnline.core.baselines.forecast.pause_hazards import name_cause
from dawnline.core.baselines.forecast.plan_forecast import forecast_from_plan
from dawnline.core.baselines.live.past_runs import read_past_runs
from dawnline.core.common.time_zones import day_of, local_time
from dawnline.core.model.definitions import Project
from dawnline.core.model.flow_history import NO_FLOW_HISTORY, FlowHistory
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.pauses import Pause
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import pauses
from dawnline.core.store.flow_history import read_flow_history
from dawnline.core.store.snapshot import Snapshot

WARNING_TEXTS = {
    BaselineStatus.OVERTIME: "would be missed",
    BaselineStatus.BLOCKED: "would be blocked",
    BaselineStatus.ALERT: "would pass its alert time",
}


def baseline_warnings(snapshot: Snapshot | None, new: Project, now: float) -> list[str]:
    """Return a warning for each baseline that would be in trouble.

    It forecasts tomorrow, or the baseline's next day, from the plan and with today's durations. It also
    forecasts each day of the coming week that has a window or a pause, and warns if that day is worse.
    """
    if not new.settings.baselines:
        return []
    tomorrow = day_of(now, new.settings.timezone) + DAY
    forecast_on = plan_forecaster(snapshot, new, now)
    paused_days = pause_days(new, _pauses_in_force(snapshot, now), tomorrow)

    @cache
    def live_forecaster() -> Callable[[date], dict[str, BaselineForecast]] | None:
        """Prepare to forecast the live version. This is slow, so it is done only if a warning needs it."""
        if not (snapshot and snapshot.catalog.version):
            return None
        return cache(plan_forecaster(snapshot, snapshot.catalog.project, now))

    warnings = []
    worst: dict[str, int] = {}  # the severity of each baseline's last warning
    for day in sorted({tomorrow, *paused_days}):
        forecasts = forecast_on(day) if day == tomorrow else forecast_on(day, days_ahead=1)
        for name, forecast in forecasts.items():
            if SEVERITY.get(forecast.status, 0) > worst.get(name, 0):
                worst[name] = SEVERITY[forecast.status]
                live = live_forecaster()
                before = live(day).get(name) if live else None
                of_day = paused_days.get(forecast.promise.day, [])
                warnings.append(_warning(name, forecast, before, new, of_day))
    return warnings


def plan_forecaster(
    snapshot: Snapshot | None, project: Project, now: float
) -> "partial[dict[str, BaselineForecast]]":
    """Return a function that forecasts each baseline on a day, or on its next day, as if `project` were live.

    It uses the stored history and pauses, if there are any. It reads them now, so it outlasts the snapshot.
    """
    runs = {}
    paused = set()
    history = NO_FLOW_HISTORY
    if snapshot and snapshot.catalog.version:
        catalog = snapshot.catalog
        stored = read_past_runs(snapshot.connection, catalog.entries, now)
        history = _flow_history(snapshot, project, now)
        entries = catalog.entries_in(project)
        runs = {name: stored[entry.number] for name, entry in entries.items() if entry.number in stored}
        paused = {
            name
            for name, entry in entries.items()
            # A pause by a person outlasts the deploy. A pause in the old files does not.
            if entry.live and entry.paused and not catalog.nodes[entry.number].paused
        }
    paused |= {name for name, node in project.nodes.items() if node.paused}
    schedule = PauseSchedule(project.settings, _pauses_in_force(snapshot, now))
    return partial(
        forecast_from_plan, project, runs=runs, now=now, paused=paused, history=history, pauses=schedule
    )


def _pauses_in_force(snapshot: Snapshot | None, now: float) -> list[Pause]:
    return pauses.in_force(snapshot.connection, now) if snapshot else []


def _flow_history(snapshot: Snapshot, project: Project, now: float) -> FlowHistory:
    """Return the history of a version's nodes, numbered by their position in it."""
    entries = snapshot.catalog.entries_in(project)
    nodes = {entry.number: project.nodes[name] for name, entry in entries.items()}
    positions = {entries[name].number: place for place, name in enumerate(project.nodes) if name in entries}
    return read_flow_history(snapshot.connection, nodes, now).renumbered(positions)


def _warning(
    name: str,
    forecast: BaselineForecast,
    before: BaselineForecast | None,
    project: Project,
    of_day: list[Pause],
) -> str:
    def time_text(instant: float | None) -> str:
        return f"{local_time(instant or 0, project.settings.timezone):%H:%M}"

    promise = forecast.promise
    facts = f"estimate {time_text(forecast.estimate)}, committed {time_text(promise.committed)}"
    if before:
        facts += f"; without this deploy {before.status}, {time_text(before.estimate)}"
    trouble = WARNING_TEXTS[forecast.status]
    if forecast.hazards and forecast.hazards[0].kind is not HazardKind.UNKNOWN:
        hazard = forecast.hazards[0]
        # `forecast_from_plan` numbers the nodes by their position in the project.
        node = list(project.nodes)[node_number_of(hazard.key)]
        facts += f"; {node} {hazard.text}"
    elif forecast.status is BaselineStatus.BLOCKED:
        trouble += " by a missing or paused node"
    if of_day and not (forecast.hazards and forecast.hazards[0].pause):
        facts += f"; that day has {name_cause(forecast.hazards, of_day)}"
    return f"baseline {name} {trouble} on {promise.day} ({forecast.status}): {facts}"
