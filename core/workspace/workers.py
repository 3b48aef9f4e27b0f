"""Describes the workers for the commands and the console."""

from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.common.durations import format_duration
from dawnline.core.interfaces.executor import EXECUTORS
from dawnline.core.model.instance import Instance
from dawnline.core.model.states import State
from dawnline.core.store import instances, worker_claims, workers
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.workers import WorkerRecord, label_of


class WorkerState(StrEnum):
    """Says whether a worker is alive."""

    LIVE = "live"
    SILENT = "silent"  # Its process may exist, but its heartbeat is stale.
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class WorkerView:
    """One worker, as people see it."""

    name: str
    host: str
    pid: int
    state: WorkerState
    pools: tuple[str, ...] | None  # None means all pools; empty while it cannot write its state folder
    heartbeat_age: float
    running: tuple[str, ...]  # the ids of the instances that it is running

    @property
    def is_live(self) -> bool:
        return self.state is WorkerState.LIVE


@dataclass(frozen=True, slots=True)
class WorkersView:
    """All workers, and the pools that lack one."""

    has_broker: bool = False
    # The worker inside an engine is listed only if it is silent and has an attempt.
    workers: tuple[WorkerView, ...] = ()
    unserved_pools: tuple[str, ...] = ()  # the pools in which instances are queued, and that no worker serves

    @property
    def live(self) -> int:
        return sum(worker.is_live for worker in self.workers)

    @property
    def problem(self) -> str | None:
        if self.unserved_pools:
            noun = "pools" if len(self.unserved_pools) > 1 else "pool"
            return f"no worker serves the {noun} {', '.join(self.unserved_pools)}"
        for worker in self.workers:
            if worker.running and not worker.is_live:
                return f"the worker {worker.name} is {worker.state}, and was running {worker.running[0]}"
        return "no worker is alive" if self.has_broker and not self.live else None


def workers_view_of(snapshot: Snapshot) -> WorkersView:
    if not snapshot.lease.is_shared:
        return WorkersView()
    catalog = snapshot.catalog
    all_workers = workers.read(snapshot.connection)
    running: dict[str | None, list[str]] = {}
    for attempt in sorted(worker_claims.unreported(snapshot.connection), key=lambda each: each.instance):
        if attempt.state is State.RUNNING:
            running.setdefault(attempt.worker, []).append(catalog.id_of(attempt.instance))
    views = tuple(
        _view(worker, running.get(name, []))
        for name, worker in all_workers.items()
        if not (worker.in_engine or worker.stopped) or (name in running and not worker.is_live)
    )
    if not EXECUTORS[catalog.settings.executor].needs_workers:
        return WorkersView(False, views)
    if unserved := workers.unserved_pools(catalog.settings.pools, all_workers.values()):
        queued = instances.nodes_in_state(snapshot.connection, State.QUEUED)
        queued_nodes = (catalog.nodes[number] for number in queued)
        waiting_pools = {node.pool for node in queued_nodes if node.takes_slot}
        unserved = [pool for pool in unserved if pool in waiting_pools]
    return WorkersView(True, views, tuple(unserved))


def worker_remarks(snapshot: Snapshot, active: list[Instance]) -> tuple[dict[int, str], list[str]]:
    """Return the text to add to "has been running for 5m" for each instance, and the unserved pools."""
    if not snapshot.lease.is_shared:
        return {}, []
    all_workers = workers.read(snapshot.connection)
    settings = snapshot.catalog.settings
    remarks = {each.key: ", but no worker has taken it yet" for each in active}
    ids = [worker_claims.AttemptId(each.key, each.attempts) for each in active]
    for key, claim in worker_claims.read(snapshot.connection, ids).items():
        if claim.worker is not None:
            remarks[key] = f" on {label_of(claim.worker)}" if claim.worker else ""
            worker = all_workers.get(claim.worker)
            if worker and not (worker.is_live or claim.outcome):
                remarks[key] += f", which has sent no heartbeat for {format_duration(round(worker.silence))}"
    if not EXECUTORS[settings.executor].needs_workers:
        return remarks, []
    return remarks, workers.unserved_pools(settings.pools, all_workers.values())


def _view(worker: WorkerRecord, running: list[str]) -> WorkerView:
    state = WorkerState.LIVE
    if not worker.is_live:
        state = WorkerState.GONE if worker.is_gone else WorkerState.SILENT
    age = max(0, worker.silence)
    return WorkerView(
        label_of(worker.name), worker.host, worker.pid, state, worker.pools, age, tuple(running)
    )
