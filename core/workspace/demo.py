"""A temporary copy of the sample project, on a clock that starts in the middle of its night."""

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

from dawnline.core.clock import ManualClock, StagedClock
from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.requests import Operation, Verb
from dawnline.core.dispatch.states import ACTIVE
from dawnline.core.engine.engine import Engine
from dawnline.core.engine.host import take_lease
from dawnline.core.errors import RefusedError
from dawnline.core.executors.local import LocalExecutor
from dawnline.core.planning.horizon import DAY, days_between
from dawnline.core.planning.planner import Planner
from dawnline.core.project.definitions import Project
from dawnline.core.project.history_file import COLUMNS
from dawnline.core.project.loading import load_project
from dawnline.core.store import instances
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.folder import StateFolder
from dawnline.core.store.lease import Role
from dawnline.core.tasks.job import Job
from dawnline.core.workspace.asking import ask
from dawnline.core.workspace.imports import import_history
from dawnline.core.workspace.samples import copy_shop
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.workspace import Workspace

_STRIDE_SECONDS = 60  # the engine takes a longer one for downtime


@contextmanager
def open_demo() -> Iterator[Workspace]:
    """At its end its tasks are killed, and the copy is deleted."""
    with tempfile.TemporaryDirectory(prefix="dawnline-demo-") as folder:
        root = Path(folder, "shop")
        copy_shop(root)
        script, project = yaml.safe_load((root / "demo.yaml").read_bytes()), load_project(root)
        zone = ZoneInfo(project.settings.timezone)
        today = datetime.now(zone).date()
        clock = ManualClock(datetime.combine(today, time_of_day(), zone).timestamp())
        opening = datetime.combine(today, time_of_day.fromisoformat(script["opens_at"]), zone).timestamp()
        with Workspace.open(root, clock=clock) as backstage:
            past = days_between(today - script["history"]["days"] * DAY, today - DAY)
            history = _simulate(root / script["history"]["script"], project, list(past))
            import_history(backstage.state, history, "simulated")
            try:
                os.environ.update(script["env"])
                fast_forward(backstage.state, clock, opening - 1, script["still_running"])
                os.environ.update(script["env_once_open"])
                StateFolder(root).stage_clock(StagedClock(opening, time.time(), script["speed"]))
                with Workspace.open(root) as workspace:
                    yield workspace
            finally:
                clock.at = StateFolder(root).clock().now()
                _stop_everything(backstage.state)


def fast_forward(state: ProjectState, clock: ManualClock, until: float, hanging: Collection[str]) -> None:
    """Serve the schedule without waiting: tasks really run, and the clock gives each its `expected` time.

    The `hanging` nodes are started and not waited for, and so are checks.
    """
    held = take_lease(Role.CONSOLE, state.folder, state.database)
    assert held, "no other engine follows this clock"
    executor = _PacedExecutor(state.folder, clock, hanging)
    with Engine(state.folder, state.database, held, executor, clock) as engine:
        while clock.at < until:
            stride = clock.at + _STRIDE_SECONDS - clock.at % _STRIDE_SECONDS
            clock.at = min(until, stride, *executor.ends.values())
            engine.step(0)


class _PacedExecutor(LocalExecutor):
    def __init__(self, folder: StateFolder, clock: ManualClock, hanging: Collection[str]) -> None:
        super().__init__(folder, clock)
        self.ends: dict[int, float] = {}
        self._hanging = hanging
        self._outcomes: dict[int, Outcome] = {}

    def start(self, attempt: Attempt, job: Job) -> None:
        if attempt.has_process:
            self._pace(attempt, job)
            super().start(attempt, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        if attempt.has_process:
            self._pace(attempt, job)
            super().adopt(attempt, job, stopping=stopping)

    def hurry(self, key: int) -> None:
        """No check is probed before the opening."""

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        due = [key for key, end in self.ends.items() if end <= self._clock.now()]
        while not self._outcomes.keys() >= set(due):
            self._outcomes.update(super().wait(1, doorbell))
        return [(key, replace(self._outcomes.pop(key), at=self.ends.pop(key))) for key in due]

    def _pace(self, attempt: Attempt, job: Job) -> None:
        if job.node.name not in self._hanging:
            self.ends[attempt.instance] = attempt.started + (job.node.expected or 0)


def _simulate(script: Path, project: Project, days: list[date]) -> Path:
    """Have the script's `simulate` make up runs for the days' plans. Returns the file that holds them."""
    plans = [[each for each in Planner(project).plan(day) if not each.left_out] for day in days]
    expected = {name: node.expected for name, node in project.nodes.items() if node.task}
    path = script.with_suffix(".csv")
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *runpy.run_path(str(script))["simulate"](plans, expected)])
    return path


def _stop_everything(state: ProjectState) -> None:
    with state.look() as look:
        keys = tuple(instance.key for instance in instances.matching(look.connection, states=ACTIVE))
    if keys:
        with suppress(RefusedError):  # they have all ended meanwhile
            ask(state, Operation(Verb.KILL, keys, lenient=True), "the demo's tasks")
