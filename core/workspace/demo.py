"""Runs the demo: a temporary copy of the sample project, with a clock that starts at night."""

import csv
import os
import runpy
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from datetime import time as time_of_day
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml

from dawnline.core.common.clock import ManualClock, SimulatedClock
from dawnline.core.common.errors import RefusedError
from dawnline.core.config.loading import load_project
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import take_lease
from dawnline.core.executors.local.executor import LocalExecutor
from dawnline.core.importers.history.csv_file import COLUMNS
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Project, Settings
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.requests import Operation, OperationType
from dawnline.core.model.states import ACTIVE
from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Role
from dawnline.core.workspace.history_import import import_history
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.samples import copy_shop
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.workspace import Workspace

_STEP_SECONDS = 60  # the engine would treat a longer step as downtime


@contextmanager
def open_demo() -> Iterator[Workspace]:
    """Open the demo. When it closes, its tasks are killed and the copy is deleted."""
    with tempfile.TemporaryDirectory(prefix="dawnline-demo-") as folder:
        root = Path(folder, "shop")
        copy_shop(root)
        script = yaml.safe_load((root / "demo.yaml").read_bytes())
        project = load_project(root)
        zone = ZoneInfo(project.settings.timezone)
        today = datetime.now(zone).date()
        clock = ManualClock(datetime.combine(today, time_of_day(), zone).timestamp())
        opening = datetime.combine(today, time_of_day.fromisoformat(script["opens_at"]), zone).timestamp()
        with Workspace.open(root, clock=clock) as preparation:
            past_days = days_between(today - script["history"]["days"] * DAY, today - DAY)
            history = _invent_history(root / script["history"]["script"], project, list(past_days))
            import_history(preparation.state, history, "simulated")
            try:
                os.environ.update(script["env"])
                fast_forward(preparation.state, clock, opening - 1, script["still_running"])
                os.environ.update(script["env_once_open"])
                StateFolder(root).stage_clock(SimulatedClock(opening, time.time(), script["speed"]))
                with Workspace.open(root) as workspace:
                    yield workspace
            finally:
                clock.at = StateFolder(root).clock().now()
                _stop_everything(preparation.state)


def fast_forward(
    state: ProjectState, clock: ManualClock, until: float, left_running: Collection[str]
) -> None:
    """Run the schedule without waiting. Tasks really run, and each takes its `expected` time on the clock.

    The nodes named in `left_running`, and all checks, are started but never reported as ended.
    """
    held = take_lease(Role.CONSOLE, state.folder, state.database)
    assert held, "no other engine follows this clock"
    executor = _PacedExecutor(state.folder, clock, left_running)
    with Engine(state.folder, state.database, held, executor, clock) as engine:
        while clock.at < until:
            next_step = clock.at + _STEP_SECONDS - clock.at % _STEP_SECONDS
            clock.at = min(until, next_step, *executor.end_times.values())
            engine.step(0)


class _PacedExecutor(LocalExecutor):
    """Runs each task for real, but reports its end only when its `expected` time has passed on the clock."""

    def __init__(self, folder: StateFolder, clock: ManualClock, left_running: Collection[str]) -> None:
        super().__init__(folder, clock)
        self.end_times: dict[int, float] = {}  # when to report each task's end, by instance key
        self._left_running = left_running
        self._outcomes: dict[int, Outcome] = {}

    def configure(self, settings: Settings) -> None:
        """Do nothing, because the demo always runs its tasks on this machine."""

    def start(self, attempt: Attempt, job: Job) -> None:
        if attempt.has_process:
            self._plan_end(attempt, job)
            super().start(attempt, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        if attempt.has_process:
            self._plan_end(attempt, job)
            super().adopt(attempt, job, stopping=stopping)

    def hurry(self, key: int) -> None:
        """Do nothing, because no check is probed before the demo opens."""

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        due = [key for key, end in self.end_times.items() if end <= self._clock.now()]
        while not self._outcomes.keys() >= set(due):
            self._outcomes.update(super().wait(1, doorbell))
        return [(key, replace(self._outcomes.pop(key), at=self.end_times.pop(key))) for key in due]

    def _plan_end(self, attempt: Attempt, job: Job) -> None:
        if job.node.name not in self._left_running:
            self.end_times[attempt.instance] = attempt.started + (job.node.expected or 0)


def _invent_history(script: Path, project: Project, days: list[date]) -> Path:
    """Let the script invent past runs for these days. Return the file that holds them."""
    plans = [[planned for planned in Planner(project).plan(day) if not planned.left_out] for day in days]
    expected = {name: node.expected for name, node in project.nodes.items() if node.task}
    simulate = runpy.run_path(str(script))["simulate"]
    path = script.with_suffix(".csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *simulate(plans, expected)])
    return path


def _stop_everything(state: ProjectState) -> None:
    with state.snapshot() as snapshot:
        keys = tuple(instance.key for instance in instances.matching(snapshot.connection, states=ACTIVE))
    if keys:
        with suppress(RefusedError):  # The tasks may all have ended meanwhile.
            submit_request(state, Operation(OperationType.KILL, keys, lenient=True), "the demo's tasks")
