"""The workers, as the front ends are shown them."""

from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.states import State
from dawnline.core.project.durations import format_duration
from dawnline.core.store import claims, instances, workers
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.store.workers import Worker, label_of


class WorkerState(StrEnum):
    LIVE = "live"
    SILENT = "silent"  # its process may exist, but its heartbeat is stale
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class WorkerView:
    name: str
    host: str
    pid: int
    state: WorkerState
    pools: tuple[str, ...] | None  # None for all; empty while it cannot write its state folder
    heartbeat_age: float
    running: tuple[str, ...]  # the ids of the instances that it has in hand

    @property
    def is_live(self) -> bool:
        return self.state is WorkerState.LIVE


@dataclass(frozen=True, slots=True)
class Crew:
    has_broker: bool = False
    workers: tuple[WorkerView, ...] = ()  # those in engines only while they are silent over an attempt
    starved: tuple[str, ...] = ()  # the pools in which instances are queued, and that no worker serves

    @property
    def live(self) -> int:
        return sum(worker.is_live for worker in self.workers)

    @property
    def problem(self) -> str | None:
        if self.starved:
            return f"no worker serves the pool{'s' * (len(self.starved) > 1)} {', '.join(self.starved)}"
        if missing := next((w for w in self.workers if w.running and not w.is_live), None):
            return f"the worker {missing.name} is {missing.state}, and has {missing.running[0]} in hand"
        return "no worker is alive" if self.has_broker and not self.live else None


def crew_of(look: Snapshot) -> Crew:
    if not look.lease.is_shared:
        return Crew()
    catalog, everyone = look.catalog, workers.read(look.connection)
    running: dict[str | None, list[str]] = {}
    for attempt in sorted(claims.in_hand(look.connection), key=lambda each: each.instance):
        if attempt.state is State.RUNNING:
            running.setdefault(attempt.worker, []).append(catalog.id_of(attempt.instance))
    views = tuple(
        _view(worker, running.get(name, []))
        for name, worker in everyone.items()
        if not (worker.in_engine or worker.stopped) or (name in running and not worker.is_live)
    )
    if not catalog.settings.broker:
        return Crew(False, views)
    if unserved := workers.unserved(catalog.settings.pools, everyone.values()):
        queued = instances.nodes_in(look.connection, State.QUEUED)
        wanted = {node.pool for number in queued if (node := catalog.nodes[number]).takes_slot}
        unserved = [pool for pool in unserved if pool in wanted]
    return Crew(True, views, tuple(unserved))


def whereabouts(look: Snapshot, active: list[Instance]) -> tuple[dict[int, str], list[str]]:
    """What to add to "has been running for 5m" for each; and the pools that no worker serves."""
    if not look.lease.is_shared:
        return {}, []
    everyone, settings = workers.read(look.connection), look.catalog.settings
    remarks = {each.key: ", but no worker has taken it yet" for each in active}
    for each, standing in claims.standings(
        look.connection, [claims.AttemptId(each.key, each.attempts) for each in active]
    ).items():
        if standing.worker is not None:
            remarks[each] = f" on {label_of(standing.worker)}" if standing.worker else ""
            worker = everyone.get(standing.worker)
            if worker and not (worker.is_live or standing.outcome):
                remarks[each] += f", which has not been heard for {format_duration(round(worker.silence))}"
    return remarks, workers.unserved(settings.pools, everyone.values()) if settings.broker else []


def _view(worker: Worker, running: list[str]) -> WorkerView:
    state = WorkerState.LIVE if worker.is_live else WorkerState.GONE if worker.is_gone else WorkerState.SILENT
    age = max(0, worker.silence)
    return WorkerView(
        label_of(worker.name), worker.host, worker.pid, state, worker.pools, age, tuple(running)
    )
