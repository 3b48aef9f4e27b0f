"""Makes up seeded nights of a warehouse, each with a history, to judge the forecast against what happened."""

import json
import random
from dataclasses import dataclass
from datetime import date, timedelta
from math import exp

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.assessment import assess
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import urgencies_for
from dawnline.core.baselines.forecast.promises import promises_on
from dawnline.core.baselines.forecast.simulation import simulate
from dawnline.core.config.loading import load_project
from dawnline.core.model.states import State
from dawnline.core.model.timed_run import TimedRun
from dawnline.core.scheduling.planner import Planner
from tests.projects import at, write_project

TASKS = 48
LAYERS = 6
RETRY_DELAY = 120
# The last night is a Monday and the first of a month, unless the pattern needs the end of a month.
MONDAY_THE_FIRST = date(2026, 6, 1)
MONTH_END = date(2026, 6, 30)
PATTERNS = ("mondays", "first", "step", "tonight", "month end", "growth", "connection", "retries")


@dataclass
class MadeUpNight:
    """Holds a project, its past runs, and how long each of its tasks takes on the last night."""

    project: object
    day: date
    history: dict[int, list[TimedRun]]
    last: dict[int, TimedRun]

    def __post_init__(self):
        self.begin = at(f"{self.day}T00:00")
        self.nodes = dict(enumerate(self.project.nodes.values()))
        self.numbers = {name: number for number, name in enumerate(self.project.nodes)}
        self.durations = Durations(DurationModel(self.nodes, self.history, self.begin))
        start = self._planned(self.begin)
        self.promises = promises_on(self.day, self.project.settings, self.numbers, start.instances.values())
        urgencies = urgencies_for(start, self.promises, self.durations.for_ranking)
        # A task that is retried keeps its slot meanwhile, which the engine's does not.
        real = {number: run.seconds + self._lost(run) for number, run in self.last.items()}
        self.ran = simulate(
            start, Durations(self.durations.model, real), urgencies, start.instances
        ).predicted
        self.finish = max(each.finished for each in self.ran.values())
        self.length = self.finish - self.begin

    def forecast(self, share):
        """Return the forecast that is made when this share of the night has passed."""
        now = self.begin + share * self.length
        state = self._planned(now)
        for key, real in self.ran.items():
            instance = state.instances[key]
            run = self.last[instance.node_number]
            last_start = real.started + self._lost(run)
            if real.started <= now:
                instance.begin(real.started)
            if run.failures and real.started + run.failed_seconds <= now:
                instance.retries_used = 1
                instance.state = State.WAITING
                instance.due = last_start
                if last_start <= now:
                    instance.begin(last_start)
            if real.finished <= now:
                instance.close(State.SUCCEEDED, real.finished)
        return assess(state, self.promises, self.durations).promise_forecasts[0]

    def _planned(self, now):
        state = ForecastInput(now, self.nodes, self.project.settings.pools)
        state.add_plan(Planner(self.project).plan(self.day), self.numbers, set())
        return state

    @staticmethod
    def _lost(run):
        return run.failed_seconds + run.failures * RETRY_DELAY


def make_night(root, seed, patterns=(), days=130):
    """Return a night with these patterns. Its graph, pool, durations and noise all come from the seed."""
    rng = random.Random(f"{seed} {patterns}")
    project = _project(root, rng)
    last_day = MONTH_END if "month end" in patterns else MONDAY_THE_FIRST
    affected = {pattern: set(rng.sample(range(TASKS), TASKS // 3)) for pattern in PATTERNS}
    night_noise = rng.choice([0, 0.03, 0.08])
    shared = [rng.gauss(0, night_noise) for _ in range(days + 1)]
    project_noise = rng.uniform(0.08, 0.2)
    runs = {}
    for number, node in enumerate(project.nodes.values()):
        usual = rng.lognormvariate(6.2, 0.6)
        noise = project_noise * rng.uniform(0.6, 1.4)
        its_patterns = {
            each for each in patterns if number in affected[each] or each in ("tonight", "connection")
        }
        runs[number] = []
        for age in range(days, -1, -1):
            day = last_day - timedelta(days=age)
            seconds = usual * _factor(its_patterns, node, day, age) * exp(rng.gauss(shared[age], noise))
            scheduled = int(at(f"{day}T00:00"))
            run = TimedRun(scheduled, scheduled + seconds, seconds)
            if "retries" in its_patterns and rng.random() < 0.4:
                run = run._replace(failures=1, failed_seconds=seconds * rng.uniform(0.2, 0.9))
            runs[number].append(run)
    history = {number: its[:-1] for number, its in runs.items()}
    return MadeUpNight(project, last_day, history, {number: its[-1] for number, its in runs.items()})


def _factor(patterns, node, day, age):
    factors = {
        "mondays": 2.5 if day.weekday() == 0 else 1,
        "first": 2.5 if day.day == 1 else 1,
        "month end": 2.5 if (day + timedelta(days=1)).day == 1 else 1,
        "step": 2.5 if age <= 3 else 1,
        "tonight": 1.6 if age == 0 else 1,
        "growth": 1.02**-age,
        "connection": 2 if age == 0 and node.connections else 1,
    }
    product = 1
    for pattern in sorted(patterns):
        product *= factors.get(pattern, 1)
    return product


def _project(root, rng):
    width = TASKS // LAYERS
    nodes = {}
    for number in range(TASKS):
        layer = number // width
        above = range(max(0, layer - 2) * width, layer * width)
        parents = rng.sample(above, rng.randint(1, 3)) if layer else []
        task = {"sql": {"text": "select 1", "connection": "dwh"}} if rng.random() < 0.5 else {"shell": "true"}
        nodes[f"t{number}"] = task | {
            "schedule": "daily 00:00",
            "after": [f"t{parent}" for parent in parents],
            "retries": 1,
            "retry_delay": f"{RETRY_DELAY}s",
        }
    settings = {
        "pools": {"default": rng.choice([4, 8, 16])},
        "connections": {"dwh": {"type": "postgres", "url": "postgresql://localhost/dwh"}},
        "baselines": {"all": {"nodes": list(nodes), "committed": "23:00"}},
    }
    lines = "\n".join(f"{key}: {json.dumps(value)}" for key, value in settings.items())
    return load_project(write_project(root, json.dumps(nodes), lines))
