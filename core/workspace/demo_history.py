"""Gives the demo a past: two deploys, and the runs that the sample project's script invents."""

import runpy
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any

from sqlalchemy import update

from dawnline.core.baselines.forecast.promises import wall_time
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.model.definitions import Project
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import Deploy, ImportHistory
from dawnline.core.scheduling.horizon import DAY
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store.tables import VERSION
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.state import ProjectState

_DEPLOY_SECONDS = 15 * 3600  # A version is deployed at 15:00 on the day before its first night.


class DemoHistory:
    """Stores the past that `history` in demo.yaml describes, in a project that has no version yet."""

    def __init__(self, state: ProjectState, settings: Mapping[str, Any], today: date) -> None:
        self._state = state
        self._settings = settings
        self._today = today
        self._script = runpy.run_path(str(state.folder.root / settings["script"]))

    def factors_tonight(self) -> Mapping[str, float]:
        """Return how many times its `expected` time each node takes on today's day of the week."""
        factors: Mapping[str, float] = self._script["calendar_factors"](self._today, 0)
        return factors

    @collector_paused()
    def store(self, live: Deploy) -> None:
        """Store an earlier version with its nights, and then the live version with its nights."""
        change = self._settings["deploy"]
        nodes = dict(live.project.nodes)
        for name, minutes in change["minutes_before"].items():
            env = nodes[name].env | {"SHOP_MINUTES": str(minutes)}
            nodes[name] = replace(nodes[name], env=env, expected=60 * minutes)
        earlier = replace(live, project=replace(live.project, nodes=nodes))
        self._store_version(earlier, "first use", range(self._settings["days"], change["nights_ago"], -1))
        self._store_version(replace(live, replaces=1), change["message"], range(change["nights_ago"], 0, -1))

    def _store_version(self, deploy: Deploy, message: str, nights_ago: range) -> None:
        submit_request(self._state, deploy, "the project's files", message)
        # The deploy is made today and dated back. On an earlier clock, the engine would plan those days too.
        day = self._today - (nights_ago[0] + 1) * DAY
        created = wall_time(day, _DEPLOY_SECONDS, deploy.project.settings.timezone)
        with self._state.database.write() as connection:
            connection.execute(
                update(VERSION).where(VERSION.c.number > deploy.replaces), {"created": created}
            )
        runs = self._invent_runs(deploy.project, nights_ago)
        submit_request(self._state, ImportHistory(runs), "the demo's history", "simulated")

    def _invent_runs(self, project: Project, nights_ago: range) -> dict[str, list[PastRun]]:
        planner = Planner(project)
        runs: dict[str, list[PastRun]] = {}
        for ago in nights_ago:
            day = self._today - ago * DAY
            plan = [planned for planned in planner.plan(day) if not planned.left_out]
            rows = self._script["simulate"](plan, project.nodes, day, ago)
            for name, scheduled, started, finished, ending in rows:
                runs.setdefault(name, []).append(PastRun(started, finished, ending, scheduled))
        return runs
