"""Reports the nodes that have become slower or less reliable, with the deploy and the baselines involved."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from dawnline.core.baselines.durations.failing_nodes import FailureTrend, find_failing_nodes
from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.durations.slower_nodes import DAYS_NEEDED, DurationTrend, find_slower_nodes
from dawnline.core.baselines.forecast.coming_misses import ComingMiss, GrowingDurations, coming_misses
from dawnline.core.baselines.live.forecast_process import ForecastProcess
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.baselines.live.node_ancestors import nodes_in_scope
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.model.flow_history import NO_FLOW_HISTORY, FlowHistory
from dawnline.core.store import node_days, retention
from dawnline.core.store.catalog import Catalog, Version, read_project, read_versions
from dawnline.core.store.flow_history import read_flow_history
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState

__all__ = ["DAYS_NEEDED", "RecentTrends", "Trend", "TrendReport", "find_trends"]

_REFERENCE_DAYS = 62  # These earlier days show what was usual. They include two ends of a month.
_CONSOLE_DAYS = 30
_KEPT_SECONDS = 300  # Trends read months of history, so the console finds them again only this often.
_URGENT_DAYS = 30  # A node that makes a baseline late within this time is listed first.
_FAILURE_SECONDS = 900  # For the order of the list, a failure costs this much, besides the run itself.


class TrendDeploy(NamedTuple):
    """Names the deploy at which a change began."""

    version: Version
    changed_node: bool  # whether it changed the node's task, how that task runs, or its `expected`


@dataclass(frozen=True, slots=True)
class Trend:
    """Says how one node has changed. It has `slower`, or `failing`, or both."""

    node: str
    before: float | None  # seconds; None if no attempt ran to its end
    now: float | None
    since: date
    slower: DurationTrend | None
    failing: FailureTrend | None
    failures: int  # the attempts that failed in the reported days
    baselines: Sequence[str]  # those that depend on the node
    deploy: TrendDeploy | None
    misses: Sequence[ComingMiss] = ()  # the soonest first

    @property
    def growth_per_day(self) -> float | None:
        return self.slower.growth_per_day if self.slower else None

    @property
    def seconds_lost(self) -> float:
        """Return what the change costs an average run."""
        lost = self.slower.now - self.slower.before if self.slower else 0.0
        if self.failing:
            lost += (self.failing.now - self.failing.before) * ((self.now or 0) + _FAILURE_SECONDS)
        return lost


class TrendReport(NamedTuple):
    """Lists the trends of some days, the worst first."""

    trends: list[Trend]
    first_day: date
    today: date
    nodes_with_runs: int
    nodes_judged: int  # those of them that have run on enough days
    purged_days: list[date]  # the reported days from which retention has deleted instances


class RecentTrends:
    """Keeps the report that the console shows, until it is a few minutes old or there is a deploy."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._lock = threading.Lock()
        self._report: TrendReport | None = None
        self._version = 0
        self._found_at = 0.0

    def report(self) -> TrendReport:
        with self._lock:
            with self._state.snapshot() as snapshot:
                version = snapshot.catalog.version
            is_old = version != self._version or abs(snapshot.now - self._found_at) > _KEPT_SECONDS
            if self._report is None or is_old:
                self._report = find_trends(self._state, _CONSOLE_DAYS)
                self._version = version
                self._found_at = snapshot.now
            return self._report


def find_trends(state: ProjectState, days: int, *, in_process: bool = False) -> TrendReport:
    """Report on the last `days` days. A large project uses a child process, unless `in_process` is set."""
    with closing(ForecastProcess(state, in_process=in_process)) as process:
        return process.call(_report, days)


@collector_paused()
def _report(forecaster: Forecaster, days: int) -> TrendReport:
    with forecaster.store.snapshot() as snapshot:
        catalog = snapshot.catalog
        today = day_of(snapshot.now, catalog.settings.timezone)
        first_day = today - timedelta(days - 1)
        # A node in another time zone may be a day ahead.
        stored = node_days.runs_by_day(
            snapshot.connection, None, first_day - timedelta(_REFERENCE_DAYS), today + timedelta(1)
        )
        history = {
            number: node_runs
            for number, node_runs in stored.items()
            if catalog.entries[number].live and node_runs[-1].day >= first_day
        }
        trends = _trends(snapshot, history, first_day)
        purged_days = retention.purged_days(snapshot.connection, first_day, today)
        flow_history = NO_FLOW_HISTORY
        if trends:
            nodes = {number: catalog.nodes[number] for number in catalog.numbers.values()}
            flow_history = read_flow_history(snapshot.connection, nodes, snapshot.now)
    trends = _with_misses(trends, catalog, stored, today, flow_history)

    def worst_first(trend: Trend) -> tuple[int, float, str]:
        days_left = [(miss.day - today).days for miss in trend.misses]
        return min([*days_left, _URGENT_DAYS + 1]), -trend.seconds_lost, trend.node

    ordered = sorted(trends.values(), key=worst_first)
    judged = sum(len(node_runs) >= DAYS_NEEDED for node_runs in history.values())
    return TrendReport(ordered, first_day, today, len(history), judged, purged_days)


def _trends(snapshot: Snapshot, history: Mapping[int, list[DayOfRuns]], first_day: date) -> dict[int, Trend]:
    catalog = snapshot.catalog
    zones = {number: catalog.entries[number].timezone for number in history}
    slower = find_slower_nodes(history, zones, first_day)
    failing = find_failing_nodes(history, first_day)
    changes: dict[int, DurationTrend | FailureTrend] = {**failing, **slower}
    if not changes:
        return {}
    baselines = catalog.settings.baselines
    scopes = {name: nodes_in_scope(catalog, each) for name, each in baselines.items() if each.enabled}
    deploys = _DeployFinder(snapshot)
    trends = {}
    for number, change in changes.items():
        days = history[number]
        since, deploy = deploys.start_of(change, number, days)
        before = _run_seconds([each for each in days if each.day < since])
        now = _run_seconds([each for each in days if each.day >= since])
        node = catalog.entries[number].name
        trends[number] = Trend(
            node=node,
            before=change.before if number in slower else before,
            now=change.now if number in slower else now,
            since=since,
            slower=slower.get(number),
            failing=failing.get(number),
            failures=sum(each.failed_attempts for each in days if each.day >= first_day),
            baselines=[name for name, scope in scopes.items() if node in scope],
            deploy=deploy,
        )
    return trends


def _with_misses(
    trends: dict[int, Trend],
    catalog: Catalog,
    history: Mapping[int, list[DayOfRuns]],
    today: date,
    flow_history: FlowHistory,
) -> dict[int, Trend]:
    """Add each miss to the slower nodes on its key path. Only growing nodes cause a future miss."""
    slower = {number: trend.slower for number, trend in trends.items() if trend.slower}
    baselines = {name for number in slower for name in trends[number].baselines}
    if not baselines:
        return trends
    usual = {number: _median_seconds(days) for number, days in history.items()}
    seconds = {number: each for number, each in usual.items() if each is not None}
    seconds |= {number: each.now for number, each in slower.items()}
    growth = {number: each.growth_per_day for number, each in slower.items() if each.growth_per_day}
    slowed = [trends[number].node for number in slower]
    durations = GrowingDurations(seconds, growth)
    misses = coming_misses(
        catalog.project, catalog.numbers, baselines, slowed, durations, today, flow_history
    )

    def misses_of(number: int) -> list[ComingMiss]:
        soonest: dict[str, ComingMiss] = {}
        for miss in misses:
            if number in miss.key_path and (miss.is_already or number in growth):
                soonest.setdefault(miss.baseline, miss)
        return list(soonest.values())

    return trends | {number: replace(trends[number], misses=misses_of(number)) for number in slower}


def _median_seconds(days: Sequence[DayOfRuns]) -> float | None:
    """Return the median duration of the last days that had a successful run."""
    seconds = [each.seconds for each in days if each.seconds is not None]
    return median(seconds[-HISTORY_LENGTH:]) if seconds else None


def _run_seconds(days: Sequence[DayOfRuns]) -> float | None:
    """Return how long a successful run took. If there was none, return how long a failed attempt took."""
    if (seconds := _median_seconds(days)) is not None:
        return seconds
    failed = [each.failed_seconds for each in days if each.failed_seconds is not None]
    return median(failed[-HISTORY_LENGTH:]) if failed else None


class _DeployFinder:
    """Finds the deploy at which a change began."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._versions = read_versions(snapshot.connection)
        self._definitions: dict[int, dict[int, object]] = {}  # by version, and then by node

    def start_of(
        self, change: DurationTrend | FailureTrend, number: int, days: Sequence[DayOfRuns]
    ) -> tuple[date, TrendDeploy | None]:
        """Return the first day of the change, and the deploy before it if there was one.

        Noise leaves the exact day open. If a deploy changed this node on a possible day, that day is taken.
        """
        if isinstance(change, DurationTrend):
            days = [each for each in days if each.seconds is not None]
        candidates = [
            (day.day, version)
            for previous, day in pairwise(days)
            if day.day in change.possible_starts
            for version in reversed(self._versions)
            if previous.first_start < version.created <= day.last_start
        ]
        candidates.sort(key=lambda candidate: abs(candidate[0] - change.since))
        for day, version in candidates:
            if self._has_changed(version.number, number):
                return day, TrendDeploy(version, changed_node=True)
        if candidates and candidates[0][0] == change.since:
            return change.since, TrendDeploy(candidates[0][1], changed_node=False)
        return change.since, None

    def _has_changed(self, version: int, number: int) -> bool:
        before = self._definitions_in(version - 1).get(number)
        return before is not None and before != self._definitions_in(version).get(number)

    def _definitions_in(self, version: int) -> dict[int, object]:
        """Return the parts of each node's definition that concern its duration or its result."""
        if version not in self._definitions:
            self._definitions[version] = {}
            if project := read_project(self._snapshot.connection, version):
                for name, entry in self._snapshot.catalog.entries_in(project).items():
                    node = project.nodes[name]
                    self._definitions[version][entry.number] = (
                        node.task,
                        node.params,
                        node.env,
                        node.pool,
                        node.timeout,
                        node.expected,
                    )
        return self._definitions[version]
