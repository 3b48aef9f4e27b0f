"""Asks for a day to be run, and follows it until nothing more of it can."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from dawnline.core.dispatch.holdups import NEEDS_PERSON, Holdup, HoldupKind
from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.requests import Run
from dawnline.core.dispatch.states import ACTIVE, FINISHED, PENDING, ShownState, State
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import engine_as
from dawnline.core.engine.runs import Chosen, left_out_nodes
from dawnline.core.store import instances
from dawnline.core.store.database import OutageError
from dawnline.core.store.lease import Health, LeaseLostError, Role
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.asking import answer_to, pending, require_engine
from dawnline.core.workspace.crew import crew_of
from dawnline.core.workspace.instances import situation
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.views import InstanceView, view_of

_LOOK_SECONDS = 0.1
_OUTAGE_SECONDS = 120
WORKER_PATIENCE_SECONDS = 60
_LOOK_SHARE = 0.02  # of the time, at most, goes on looking while this process also dispatches


@dataclass(frozen=True, slots=True)
class Progress:
    counts: Counter[ShownState]
    running: list[InstanceView]
    stage: str = ""


@dataclass(frozen=True, slots=True)
class Ending:
    instances: list[InstanceView]
    holdups: list[Holdup]  # the root causes of whatever did not succeed
    lacks_worker: bool = False  # more of it could run if one came
    left_out: dict[str, str] = field(default_factory=dict)  # selected nodes with no instance, and why
    earlier: list[InstanceView] = field(default_factory=list)  # those that had ended before it was asked
    started_any: bool = True


Report = Callable[[Progress], None] | None
Check = Callable[[Snapshot], Ending | None]


def run(state: ProjectState, what: Run, report: Report) -> Ending:
    with state.look() as look:
        numbers = Chosen.of(what.selection, look.catalog).numbers
        before = {
            each.key: each for each in instances.matching(look.connection, days=[what.day], nodes=numbers)
        }
        left_out = left_out_nodes(look.catalog, what.selection, what.day, what.day)
    with pending(state, what, f"{what.day}{what.selection}", None) as number:

        def check(look: Snapshot) -> Ending | None:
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
    """A virtual instance starts with no attempt. A skipped one does not count."""
    return view.started is not None and not view.dry_run and view.started != (before and before.started)


def follow(state: ProjectState, request: int, check: Check) -> Ending:
    """Watch the live engine, or be the engine for this request alone whenever there is none."""
    last_served = time.monotonic()

    def check_patiently(look: Snapshot) -> Ending | None:
        nonlocal last_served
        ending = check(look)
        if not (ending and ending.lacks_worker):
            last_served = time.monotonic()
            return ending
        return ending if time.monotonic() - last_served > WORKER_PATIENCE_SECONDS else None

    return _through_outages(partial(_follow_a_little, state, request, check_patiently))


def _follow_a_little(state: ProjectState, request: int, check: Check) -> Ending | None:
    with state.look() as look:
        if look.engine.health in (Health.LIVE, Health.LIMITED) and (ending := check(look)):
            return ending
        require_engine(state, look)
    if state.may_host:
        hosted = engine_as(Role.LIMITED, state.folder, state.database, state.clock, [request])
        with suppress(LeaseLostError), hosted as engine:
            if engine and (ending := _host(state, engine, check)):
                return ending
    time.sleep(_LOOK_SECONDS)
    return None


def _through_outages(step: Callable[[], Ending | None]) -> Ending:
    """A restart of the database's server does not end a wait that may have lasted hours."""
    first = last = float("-inf")
    while True:
        try:
            if ending := step():
                return ending
        except OutageError:
            now = time.monotonic()
            first, last = first if now - last < _OUTAGE_SECONDS / 2 else now, now
            if now - first > _OUTAGE_SECONDS:
                raise
            time.sleep(1)


def _host(state: ProjectState, engine: Engine, check: Check) -> Ending | None:
    next_look = time.monotonic() + _LOOK_SECONDS
    while not engine.yielded:
        if not engine.is_busy or time.monotonic() >= next_look:
            began = time.thread_time()
            with state.look() as look:
                if (ending := check(look)) and not engine.is_killing:
                    return ending
            next_look = time.monotonic() + max(_LOOK_SECONDS, (time.thread_time() - began) / _LOOK_SHARE)
        engine.step(max(0, next_look - time.monotonic()))
    return None


def ending_of(look: Snapshot, keys: set[int], report: Report, stage: str = "") -> Ending | None:
    """None while any of these runs, or will without anyone's help."""
    active = instances.matching(look.connection, states=ACTIVE)
    running = [view_of(each, look.catalog) for each in active if each.key in keys]
    if report:
        stage = stage if running else crew_of(look).problem or stage
        report(Progress(instances.count_states(look.connection, keys), running, stage))
    if running:
        return None
    found = instances.by_keys(look.connection, keys)
    unfinished = [instance for instance in found.values() if instance.state is not State.SUCCEEDED]
    around = situation(look, unfinished)

    starved = {
        key
        for key, each in around.instances.items()
        if each.state is State.QUEUED and around.nodes[each.node_number].pool in around.unserved
    }

    def lasts(key: int, kind: HoldupKind) -> bool:
        if kind is HoldupKind.ENGINE and around.no_engine and key not in found:
            outsider = around.instances[key]  # a limited engine lets it pass only if that starts no work
            return not outsider.dry_run and around.nodes[outsider.node_number].task is not None
        return kind in NEEDS_PERSON or kind is HoldupKind.TIME or (kind is HoldupKind.POOL and key in starved)

    stuck = around.stuck(lasts)
    if any(instance.state in PENDING and instance.key not in stuck for instance in unfinished):
        return None
    views = [view_of(instance, look.catalog) for instance in found.values()]
    return Ending(views, around.holdups(*(instance.key for instance in unfinished)), bool(starved))
