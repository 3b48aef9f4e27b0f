"""Serves metrics for Prometheus. They come from the database, so a standby engine has the same values."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.errors import DawnlineError, RefusedError
from dawnline.core.model.states import State
from dawnline.core.workspace.workers import WorkerState
from dawnline.core.workspace.workspace import Workspace


@contextmanager
def serving_metrics(workspace: Workspace, host: str, port: int) -> Iterator[int]:
    """Serve the metrics, and yield the port."""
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
    """Return a gauge. `values` is one number, or maps each tuple of label values to a number."""
    gauge = GaugeMetricFamily(f"dawnline_{name}", text, labels=labels)
    by_labels = values if isinstance(values, Mapping) else {(): values}
    for label_values, value in by_labels.items():
        gauge.add_metric(label_values, value)
    return gauge


class _Collector:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> list[GaugeMetricFamily]:
        try:
            gauges = [*self._engine(), *self._work(), *self._baselines()]
        except DawnlineError:
            gauges = []
        return [_gauge("up", "Whether the state could be read.", bool(gauges)), *gauges]

    def _engine(self) -> Iterator[GaugeMetricFamily]:
        overview = self._workspace.overview()
        yield _gauge("engine_live", "Whether an engine serves the schedule.", not overview.engine.problem)
        is_leading = self._workspace.hosting.is_leading
        yield _gauge("engine_leading", "Whether this process is the active engine.", is_leading)
        if overview.engine.lag is not None:
            text = "The time since an engine last served the schedule."
            yield _gauge("engine_lag_seconds", text, overview.engine.lag)
        paused = {
            (pause.target.scope, pause.target.name, "maintenance" if pause.window else "person"): 1
            for pause in overview.pauses
        }
        text = "1 for each pause and each maintenance window that is in force."
        yield _gauge("paused", text, paused, "scope", "name", "by")
        states = Counter(worker.state for worker in overview.workers_view.workers)
        yield _gauge(
            "workers", "Celery workers.", {(state,): states[state] for state in WorkerState}, "state"
        )

    def _work(self) -> Iterator[GaugeMetricFamily]:
        counts = self._workspace.instances.counts_today()
        pools = self._workspace.instances.pools()
        yield _gauge("instances", "Today's instances.", {(state,): counts[state] for state in State}, "state")
        slots = {(name,): total for name, (_, total) in pools.items()}
        slots_used = {(name,): used for name, (used, _) in pools.items()}
        yield _gauge("pool_slots", "The total number of slots.", slots, "pool")
        yield _gauge("pool_slots_used", "Slots in use.", slots_used, "pool")
        failing = self._workspace.events.attention().failing_alerts
        yield _gauge("alerts_failing", "The number of alerts that could not be delivered.", failing)

    def _baselines(self) -> Iterator[GaugeMetricFamily]:
        """Yield each baseline's metrics.

        The board can list a baseline several times, for different days or hours. The time to spare and the
        status are those of its worst row.
        """
        views = [row.baseline_view for row in self._workspace.baselines.board().rows]
        # The board lists the worst promise first, so the first view of each baseline must win.
        worst = {view.name: view for view in reversed(views)}
        margins = {
            (name,): each.committed - each.estimate
            for name, each in worst.items()
            if each.estimate is not None
        }
        text = "The time to spare: the committed time minus the estimated finish."
        yield _gauge("baseline_margin_seconds", text, margins, "baseline")
        statuses = {
            (name, status): each.status is status for name, each in worst.items() for status in BaselineStatus
        }
        text = "1 for the baseline's current status, and 0 for each other status."
        yield _gauge("baseline_status", text, statuses, "baseline", "status")
        # A baseline that has finished is "restating" during a rerun, and "restated" when the rerun ends.
        restating = {(name,): any(each.restating for each in views if each.name == name) for name in worst}
        text = "1 while instances of a finished baseline are being rerun."
        yield _gauge("baseline_restating", text, restating, "baseline")
        restated: dict[tuple[str], float] = {}
        for view in views:
            if view.restated is not None:
                labels = (view.name,)
                restated[labels] = max(view.restated, restated.get(labels, 0))
        text = "When the baseline last finished after a rerun, as a Unix time."
        yield _gauge("baseline_restated_timestamp_seconds", text, restated, "baseline")
