"""Asks the engine to run a day, and waits until nothing more of that day can run."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import engine_as
from dawnline.core.engine.runs import SelectedNodes, left_out_nodes
from dawnline.core.model.instance import Instance
from dawnline.core.model.requests import Run
from dawnline.core.model.states import ACTIVE, FINISHED, PENDING, ShownState, State
from dawnline.core.scheduling.wait_reasons import NEEDS_PERSON, WaitReason, WaitReasonKind
from dawnline.core.store import instances
from dawnline.core.store.database import OutageError
from dawnline.core.store.lease import Health, LeaseLostError, Role
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.instances import situation
from dawnline.core.workspace.requests import answer_to, pending, require_engine
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of
from dawnline.core.workspace.workers import workers_view_of

_LOOK_SECONDS = 0.1
_OUTAGE_SECONDS = 120
WORKER_PATIENCE_SECONDS = 60
_LOOK_SHARE = 0.02  # the largest share of time spent on checking progress while this process is the engine


@dataclass(frozen=True, slots=True)
class RunProgress:
    """Shows how far a run has come."""

    counts: Counter[ShownState]
    running: list[InstanceView]
    stage: str = ""


@dataclass(frozen=True, slots=True)
class RunResult:
    """Says how a run ended."""

    instances: list[InstanceView]
    wait_reasons: list[WaitReason]  # the root causes of whatever did not succeed
    lacks_worker: bool = False  # more could run if a worker started
    left_out: dict[str, str] = field(default_factory=dict)  # selected nodes with no instance, and why
    earlier: list[InstanceView] = field(default_factory=list)  # those that had ended before the request
    started_any: bool = True


Report = Callable[[RunProgress], None] | None
Check = Callable[[Snapshot], RunResult | None]


def run(state: ProjectState, request: Run, report: Report) -> RunResult:
    with state.look() as look:
        numbers = SelectedNodes.of(request.selection, look.catalog).numbers
        before = {
            each.key: each for each in instances.matching(look.connection, days=[request.day], nodes=numbers)
        }
        left_out = left_out_nodes(look.catalog, request.selection, request.day, request.day)
    with pending(state, request, f"{request.day}{request.selection}", None) as number:

        def check(look: Snapshot) -> RunResult | None:
            answer = answer_to(look, number)
            return ending_of(look, set(answer.affected), report) if answer else None

        ending = follow(state, number, check)
    present = {view.node for view in ending.instances}
    return replace(
        ending,
        left_out={name: reason for name, reason in left_out.items() if name not in present},
        earlier=[view for view in ending.instances if _had_ended(view, before.get(view.key))],
        started_any=any(_has_started(view, before.get(view.key)) for view in ending.instances),
    )


def _had_ended(view: InstanceView, before: Instance | None) -> bool:
    return before is not None and before.state in FINISHED and before.finished == view.finished


def _has_started(view: InstanceView, before: Instance | None) -> bool:
    """Return whether this run started the instance. A virtual instance counts, and a skipped one does not."""
    started_before = before.started if before else None
    return view.started is not None and not view.dry_run and view.started != started_before


def follow(state: ProjectState, request: int, check: Check) -> RunResult:
    """Wait for a request's instances. Whenever no engine is alive, run them in this process."""
    last_served = time.monotonic()

    def check_patiently(look: Snapshot) -> RunResult | None:
        """Hold back a result that only lacks a worker, because a worker may still start."""
        nonlocal last_served
        ending = check(look)
        if not (ending and ending.lacks_worker):
            last_served = time.monotonic()
            return ending
        return ending if time.monotonic() - last_served > WORKER_PATIENCE_SECONDS else None

    return _through_outages(partial(_follow_once, state, request, check_patiently))


def _follow_once(state: ProjectState, request: int, check: Check) -> RunResult | None:
    with state.look() as look:
        if look.engine.health in (Health.LIVE, Health.LIMITED) and (ending := check(look)):
            return ending
        require_engine(state, look)
    if state.may_host:
        hosted = engine_as(Role.LIMITED, state.folder, state.database, state.clock, [request])
        with suppress(LeaseLostError), hosted as engine:
            if engine and (ending := _run_engine(state, engine, check)):
                return ending
    time.sleep(_LOOK_SECONDS)
    return None


def _through_outages(step: Callable[[], RunResult | None]) -> RunResult:
    """Repeat `step` until it has a result, even if the database server restarts meanwhile."""
    outage_began = last_failure = float("-inf")
    while True:
        try:
            if ending := step():
                return ending
        except OutageError:
            now = time.monotonic()
            if now - last_failure >= _OUTAGE_SECONDS / 2:  # the earlier outage is over, and this is a new one
                outage_began = now
            last_failure = now
            if now - outage_began > _OUTAGE_SECONDS:
                raise
            time.sleep(1)


def _run_engine(state: ProjectState, engine: Engine, check: Check) -> RunResult | None:
    """Run the engine until `check` has a result. Return None if another engine takes over first."""
    next_check = time.monotonic() + _LOOK_SECONDS
    while not engine.yielded:
        if not engine.is_busy or time.monotonic() >= next_check:
            began = time.thread_time()
            with state.look() as look:
                if (ending := check(look)) and not engine.is_killing:
                    return ending
            check_seconds = time.thread_time() - began
            next_check = time.monotonic() + max(_LOOK_SECONDS, check_seconds / _LOOK_SHARE)
        engine.step(max(0, next_check - time.monotonic()))
    return None


def ending_of(look: Snapshot, keys: set[int], report: Report, stage: str = "") -> RunResult | None:
    """Return the result, or None while any of these instances runs or will run without a person's help."""
    active = instances.matching(look.connection, states=ACTIVE)
    running = [view_of(each, look.catalog) for each in active if each.key in keys]
    if report:
        if not running:
            stage = workers_view_of(look).problem or stage
        report(RunProgress(instances.count_states(look.connection, keys), running, stage))
    if running:
        return None
    requested = instances.by_keys(look.connection, keys)
    unfinished = [instance for instance in requested.values() if instance.state is not State.SUCCEEDED]
    analysis = situation(look, unfinished)

    without_worker = {
        key
        for key, each in analysis.instances.items()
        if each.state is State.QUEUED and analysis.nodes[each.node_number].pool in analysis.unserved
    }

    def is_lasting(key: int, kind: WaitReasonKind) -> bool:
        """Return whether this reason to wait will last, so that the run should not wait for it."""
        if kind is WaitReasonKind.ENGINE and analysis.no_engine and key not in requested:
            # For an instance outside the request, this engine acts only if no task has to run.
            outsider = analysis.instances[key]
            return not outsider.dry_run and analysis.nodes[outsider.node_number].task is not None
        return (
            kind in NEEDS_PERSON
            or kind is WaitReasonKind.TIME
            or (kind is WaitReasonKind.POOL and key in without_worker)
        )

    stuck = analysis.stuck(is_lasting)
    if any(instance.state in PENDING and instance.key not in stuck for instance in unfinished):
        return None
    views = [view_of(instance, look.catalog) for instance in requested.values()]
    return RunResult(
        views, analysis.wait_reasons(*(instance.key for instance in unfinished)), bool(without_worker)
    )
