"""The project's health, for Prometheus. It is read from the database, so a standby tells the same."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily

from dawnline.core.baselines.standing import Status
from dawnline.core.dispatch.states import State
from dawnline.core.errors import DawnlineError, RefusedError
from dawnline.core.workspace.crew import WorkerState
from dawnline.core.workspace.workspace import Workspace


@contextmanager
def serving_metrics(workspace: Workspace, host: str, port: int) -> Iterator[int]:
    """Gives the port."""
    registry = CollectorRegistry()
    registry.register(_Collector(workspace))
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        raise RefusedError(f"cannot serve metrics on {host}:{port}: {error}") from error
    with server:
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _gauge(name: str, text: str, values: float | Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"dawnline_{name}", text, labels=labels)
    for key, value in (values if isinstance(values, Mapping) else {(): values}).items():
        gauge.add_metric(key, value)
    return gauge


class _Collector:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            found = [*self._engine(), *self._work(), *self._baselines()]
        except DawnlineError:
            found = []
        return [_gauge("up", "Whether the state could be read.", bool(found)), *found]

    def _engine(self) -> Iterator[GaugeMetricFamily]:
        overview = self._workspace.overview()
        yield _gauge("engine_live", "Whether an engine serves the schedule.", not overview.engine.problem)
        yield _gauge("engine_leading", "Whether it is this one.", self._workspace.hosting.is_leading)
        if overview.engine.lag is not None:
            yield _gauge(
                "engine_lag_seconds", "Since an engine last served the schedule.", overview.engine.lag
            )
        states = Counter(worker.state for worker in overview.crew.workers)
        yield _gauge(
            "workers", "Celery workers.", {(state,): states[state] for state in WorkerState}, "state"
        )

    def _work(self) -> Iterator[GaugeMetricFamily]:
        counts, pools = self._workspace.instances.counts_today(), self._workspace.instances.pools()
        yield _gauge("instances", "Today's instances.", {(state,): counts[state] for state in State}, "state")
        yield _gauge("pool_slots", "Slots in all.", {(name,): pools[name][1] for name in pools}, "pool")
        yield _gauge("pool_slots_used", "Slots in use.", {(name,): pools[name][0] for name in pools}, "pool")
        failing = self._workspace.events.attention().failing_alerts
        yield _gauge("alerts_failing", "Alerts that their channel has not taken.", failing)

    def _baselines(self) -> Iterator[GaugeMetricFamily]:
        """Of each baseline, the worst of its days and cycles that the board shows."""
        outlooks = [row.outlook for row in self._workspace.baselines.board().rows]
        worst = {outlook.name: outlook for outlook in reversed(outlooks)}
        margins = {
            (name,): each.committed - each.estimate
            for name, each in worst.items()
            if each.estimate is not None
        }
        yield _gauge("baseline_margin_seconds", "The committed time less the estimate.", margins, "baseline")
        statuses = {
            (name, status): each.status is status for name, each in worst.items() for status in Status
        }
        yield _gauge("baseline_status", "1 for the status that it has.", statuses, "baseline", "status")
        restating = {(name,): any(each.restating for each in outlooks if each.name == name) for name in worst}
        yield _gauge("baseline_restating", "1 while it runs again after a finish.", restating, "baseline")
        restated: dict[tuple[str], float] = {}
        for outlook in outlooks:
            if outlook.restated is not None:
                restated[outlook.name,] = max(outlook.restated, restated.get((outlook.name,), 0))
        yield _gauge("baseline_restated_timestamp_seconds", "When it finished again.", restated, "baseline")
