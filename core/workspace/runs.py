"""Asks the engine to run a day, and waits until nothing more of that day can run."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from dawnline.core.engine.engine import Engine
from dawnline.core.engine.engine_scope import ancestors_without_work
from dawnline.core.engine.host import engine_with_role
from dawnline.core.engine.runs import SelectedNodes, left_out_nodes
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.requests import Run
from dawnline.core.model.states import FINISHED, PENDING, UNSUCCESSFUL, ShownState, State
from dawnline.core.scheduling.wait_reasons import NEEDS_PERSON, WaitReason, WaitReasonKind
from dawnline.core.store import instances, items, pauses
from dawnline.core.store.database import OutageError
from dawnline.core.store.lease import Health, LeaseLostError, Role
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import answer_to, pending_request, require_engine
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of
from dawnline.core.workspace.waits import analyse_waits
from dawnline.core.workspace.workers import workers_view_of

_POLL_SECONDS = 0.1
_OUTAGE_SECONDS = 120  # how long to wait for a database server that is down
WORKER_PATIENCE_SECONDS = 60  # how long to wait for a worker to start
_PAUSE_PATIENCE_SECONDS = 600  # A run waits for a pause or a window that ends within this time.
_POLL_SHARE = 0.02  # the largest share of time spent on checking progress while this process is the engine


@dataclass(frozen=True, slots=True)
class RunProgress:
    """Shows how far a run has come."""

    counts: Counter[ShownState]
    running: list[InstanceView]
    stage: str = ""  # extra text, such as "day 2 of 5" or "no worker is alive"
    # For each node with a running loop: how many items have ended, and how many there are.
    loops: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class RunResult:
    """Says how a run ended."""

    instances: list[InstanceView]
    wait_reasons: list[WaitReason]  # the root causes for the instances that did not succeed
    lacks_worker: bool = False  # more could run if a worker started
    left_out: dict[str, str] = field(default_factory=dict)  # selected nodes with no instance, and why
    earlier: list[InstanceView] = field(default_factory=list)  # instances that ended before the request
    started_any: bool = True


ProgressCallback = Callable[[RunProgress], None] | None  # shows the progress to the user
ResultCheck = Callable[[Snapshot], RunResult | None]  # returns None while the run goes on


def run(state: ProjectState, request: Run, report: ProgressCallback) -> RunResult:
    with state.snapshot() as snapshot:
        numbers = SelectedNodes.of(request.selection, snapshot.catalog).numbers
        before = {
            each.key: each
            for each in instances.matching(snapshot.connection, days=[request.day], nodes=numbers)
        }
        left_out = left_out_nodes(snapshot.catalog, request.selection, request.day, request.day)
    with pending_request(state, request, f"{request.day}{request.selection}", None) as number:

        def check(snapshot: Snapshot) -> RunResult | None:
            answer = answer_to(snapshot, number)
            return result_if_ended(snapshot, set(answer.affected), report) if answer else None

        result = follow(state, number, check)
    present = {view.node for view in result.instances}
    return replace(
        result,
        left_out={name: reason for name, reason in left_out.items() if name not in present},
        earlier=[view for view in result.instances if _had_ended(view, before.get(view.key))],
        started_any=any(_has_started(view, before.get(view.key)) for view in result.instances),
    )


def _had_ended(view: InstanceView, before: Instance | None) -> bool:
    return before is not None and before.state in FINISHED and before.finished == view.finished


def _has_started(view: InstanceView, before: Instance | None) -> bool:
    """Return whether this run started the instance. A virtual instance counts, and a skipped one does not."""
    started_before = before.started if before else None
    return view.started is not None and not view.dry_run and view.started != started_before


def follow(state: ProjectState, request: int, check: ResultCheck) -> RunResult:
    """Wait until `check` returns a result. Whenever no engine is alive, run the request in this process."""
    last_served = time.monotonic()

    def check_patiently(snapshot: Snapshot) -> RunResult | None:
        """Call `check`, but if the run ended for lack of a worker, first wait a while for one to start."""
        nonlocal last_served
        result = check(snapshot)
        if not (result and result.lacks_worker):
            last_served = time.monotonic()
            return result
        return result if time.monotonic() - last_served > WORKER_PATIENCE_SECONDS else None

    return _retry_during_outages(partial(_follow_once, state, request, check_patiently))


def _follow_once(state: ProjectState, request: int, check: ResultCheck) -> RunResult | None:
    with state.snapshot() as snapshot:
        if snapshot.engine.health in (Health.LIVE, Health.LIMITED) and (result := check(snapshot)):
            return result
        require_engine(state, snapshot)
    if state.may_host:
        hosted = engine_with_role(Role.LIMITED, state.folder, state.database, state.clock, [request])
        with suppress(LeaseLostError), hosted as engine:
            if engine and (result := _run_engine(state, engine, check)):
                return result
    time.sleep(_POLL_SECONDS)
    return None


def _retry_during_outages(step: Callable[[], RunResult | None]) -> RunResult:
    """Repeat `step` until it has a result, even if the database server restarts meanwhile."""
    outage_began = last_failure = float("-inf")
    while True:
        try:
            if result := step():
                return result
        except OutageError:
            now = time.monotonic()
            if now - last_failure >= _OUTAGE_SECONDS / 2:  # the earlier outage is over, and this is a new one
                outage_began = now
            last_failure = now
            if now - outage_began > _OUTAGE_SECONDS:
                raise
            time.sleep(1)


def _run_engine(state: ProjectState, engine: Engine, check: ResultCheck) -> RunResult | None:
    """Run the engine until `check` has a result. Return None if another engine takes over first."""
    next_check = time.monotonic() + _POLL_SECONDS
    while not engine.yielded:
        if not engine.is_busy or time.monotonic() >= next_check:
            began = time.thread_time()
            with state.snapshot() as snapshot:
                if (result := check(snapshot)) and not engine.is_killing:
                    return result
            check_seconds = time.thread_time() - began
            next_check = time.monotonic() + max(_POLL_SECONDS, check_seconds / _POLL_SHARE)
        engine.step(max(0, next_check - time.monotonic()))
    return None


def _loop_progress(snapshot: Snapshot, active: list[Instance]) -> dict[str, tuple[int, int]]:
    loops = [each.key for each in active if each.is_running_loop]
    by_node: dict[str, Counter[State]] = {}
    for key, counts in items.count_states(snapshot.connection, loops).items():
        by_node.setdefault(snapshot.catalog.entries[node_number_of(key)].name, Counter()).update(counts)
    return {
        name: (sum(counts[state] for state in FINISHED), counts.total()) for name, counts in by_node.items()
    }


def _pause_note(snapshot: Snapshot, keys: set[int]) -> str | None:
    """Describe a pause or a window that holds a node of these instances, if there is one."""
    settings = snapshot.catalog.settings
    schedule = pauses.schedule(snapshot.connection, settings, snapshot.now)
    for pause in schedule.active(snapshot.now):
        nodes = (snapshot.catalog.nodes[number] for number in set(map(node_number_of, keys)))
        if any(schedule.covers(pause.target, node) for node in nodes):
            return pause.describe_briefly(settings.timezone, snapshot.now)
    return None


def result_if_ended(
    snapshot: Snapshot, keys: set[int], report: ProgressCallback, stage: str = ""
) -> RunResult | None:
    """Return the result, or None while any of these instances runs or will run without a person's help."""
    active = [each for each in instances.active(snapshot.connection) if (each.loop or each.key) in keys]
    running = [view_of(each, snapshot.catalog) for each in active if not each.is_running_loop]
    if report:
        if not running:
            stage = workers_view_of(snapshot).problem or _pause_note(snapshot, keys) or stage
        counts = instances.count_states(snapshot.connection, keys)
        report(RunProgress(counts, running, stage, _loop_progress(snapshot, active)))
    if running:
        return None
    requested = instances.by_keys(snapshot.connection, keys)
    unfinished = [instance for instance in requested.values() if instance.state is not State.SUCCEEDED]
    analysis = analyse_waits(snapshot, unfinished)

    open_items = {
        key for key, each in analysis.instances.items() if each.loop in requested and each.state in PENDING
    }
    without_worker = {
        key
        for key, each in analysis.instances.items()
        if each.state is State.QUEUED and analysis.nodes[each.node_number].pool in analysis.unserved
    }

    # The engine of `run` starts no task outside its request. It does let these skipped and virtual ones pass.
    served = {*requested, *open_items}
    if analysis.no_engine:
        waiting = [instance.key for instance in unfinished]
        served |= ancestors_without_work(snapshot.connection, snapshot.catalog, waiting, keys)

    def is_lasting(key: int, kind: WaitReasonKind) -> bool:
        """Return whether this reason to wait will last, so that the run should not wait for it."""
        if kind is WaitReasonKind.ENGINE:
            return analysis.no_engine is not None and key not in served
        if kind is WaitReasonKind.PAUSED:
            return analysis.paused_until(key) > snapshot.now + _PAUSE_PATIENCE_SECONDS
        instance = analysis.instances.get(key)
        if instance and instance.loop and instance.state in UNSUCCESSFUL:
            # Its loop goes on with the other items, and a cleanup can start when the loop has failed.
            loop = analysis.instances.get(instance.loop)
            return not (loop and loop.is_running_loop)
        return (
            kind in NEEDS_PERSON
            or kind is WaitReasonKind.TIME
            or (kind is WaitReasonKind.POOL and key in without_worker)
        )

    stuck = analysis.stuck(is_lasting)
    pending = open_items | {instance.key for instance in unfinished if instance.state in PENDING}
    if not pending <= stuck:
        return None
    views = [view_of(instance, snapshot.catalog) for instance in requested.values()]
    return RunResult(
        views, analysis.wait_reasons(*(instance.key for instance in unfinished)), bool(without_worker)
    )
