"""Runs the demo: a temporary copy of the sample project, with a clock that starts at night."""

import os
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from datetime import time as time_of_day
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml

from dawnline.core.common.clock import ManualClock, SimulatedClock
from dawnline.core.common.command_hints import ENVIRONMENT_VARIABLE
from dawnline.core.common.errors import RefusedError
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import take_lease
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Settings
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import ACTIVE
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Role
from dawnline.core.workspace.demo_history import DemoHistory
from dawnline.core.workspace.deploys import read_deploy
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.samples import copy_shop
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.workspace import Workspace

_STEP_SECONDS = 60  # the engine would treat a longer step as downtime


@contextmanager
def open_demo(day: date | None = None) -> Iterator[Workspace]:
    """Open the demo, by default on today. When it closes, its tasks are killed and the copy is deleted."""
    os.environ.pop(ENVIRONMENT_VARIABLE, None)  # It is meant for the user's own project.
    with tempfile.TemporaryDirectory(prefix="dawnline-demo-") as folder:
        root = Path(folder, "shop")
        copy_shop(root)
        script = yaml.safe_load((root / "demo.yaml").read_bytes())
        deploy = read_deploy(root, 0)
        zone = ZoneInfo(deploy.project.settings.timezone)
        today = day or datetime.now(zone).date()
        clock = ManualClock(datetime.combine(today, time_of_day(), zone).timestamp())
        opening = datetime.combine(today, time_of_day.fromisoformat(script["opens_at"]), zone).timestamp()
        with Workspace.open(root, clock=clock, deploy_if_new=False) as preparation:
            history = DemoHistory(preparation.state, script["history"], today)
            history.store(deploy)
            try:
                os.environ.update(script["env"])
                factors = history.factors_tonight()
                fast_forward(preparation.state, clock, opening - 1, script["still_running"], factors)
                os.environ.update(script["env_once_open"])
                StateFolder(root).stage_clock(SimulatedClock(opening, time.time(), script["speed"]))
                with Workspace.open(root) as workspace:
                    yield workspace
            finally:
                clock.at = StateFolder(root).clock().now()
                _stop_everything(preparation.state)


def fast_forward(
    state: ProjectState,
    clock: ManualClock,
    until: float,
    left_running: Collection[str],
    factors: Mapping[str, float] | None = None,
) -> None:
    """Run the schedule without waiting. Tasks really run, and each takes its `expected` time on the clock.

    The nodes named in `left_running`, and all checks, are started but never reported as ended.
    A node in `factors` takes that many times its `expected` time.
    """
    held = take_lease(Role.CONSOLE, state.folder, state.database)
    assert held, "no other engine follows this clock"
    executor = _PacedExecutor(state.folder, clock, left_running, factors or {})
    with Engine(state.folder, state.database, held, executor, clock) as engine:
        while clock.at < until:
            next_step = clock.at + _STEP_SECONDS - clock.at % _STEP_SECONDS
            clock.at = min(until, next_step, *executor.end_times.values())
            engine.step(0)


class _PacedExecutor(LocalExecutor):
    """Runs each task for real, but reports its end only when its `expected` time has passed on the clock."""

    def __init__(
        self,
        folder: StateFolder,
        clock: ManualClock,
        left_running: Collection[str],
        factors: Mapping[str, float],
    ) -> None:
        super().__init__(folder, clock)
        self.end_times: dict[int, float] = {}  # when to report each task's end, by instance key
        self._left_running = left_running
        self._factors = factors
        self._outcomes: dict[int, Outcome] = {}

    def configure(self, settings: Settings) -> None:
        """Do nothing, because the demo always runs its tasks on this machine."""

    def start(self, attempt: Attempt, job: Job) -> None:
        if attempt.has_process:
            self._plan_end(attempt, job)
            super().start(attempt, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool, may_start: bool) -> None:
        if attempt.has_process:
            self._plan_end(attempt, job)
            super().adopt(attempt, job, stopping=stopping, may_start=may_start)

    def hurry(self, key: int) -> None:
        """Do nothing, because no check is probed before the demo opens."""

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        due = [key for key, end in self.end_times.items() if end <= self._clock.now()]
        while not self._outcomes.keys() >= set(due):
            self._outcomes.update(super().wait(1, doorbell))
        return [(key, replace(self._outcomes.pop(key), at=self.end_times.pop(key))) for key in due]

    def _plan_end(self, attempt: Attempt, job: Job) -> None:
        if job.node.name not in self._left_running:
            seconds = (job.node.expected or 0) * self._factors.get(job.node.name, 1)
            self.end_times[attempt.instance] = attempt.started + seconds


def _stop_everything(state: ProjectState) -> None:
    with state.snapshot() as snapshot:
        keys = tuple(
            instance.key
            for instance in instances.matching(snapshot.connection, states=ACTIVE, triggered=True)
        )
    if keys:
        with suppress(RefusedError):  # The tasks may all have ended meanwhile.
            submit_request(state, Operation(OperationType.KILL, keys, lenient=True), "the demo's tasks")
