"""What a forecast costs, and whether dispatch feels it; the median of five runs."""

import json
import time
from datetime import timedelta
from statistics import median

from dawnline.core.baselines.durations.node_profile import HISTORY_LENGTH
from dawnline.core.baselines.forecast.assessment import assess
from dawnline.core.baselines.live.forecaster import Forecaster
from dawnline.core.common.clock import ManualClock
from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from dawnline.core.store.snapshot import Store
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.workspace import Workspace
from tests.benchmarks.dispatch import ROUNDS, elapsed, layered, with_marks
from tests.commands import Shell, wait_until
from tests.projects import DAY, at, write_project

SERVED = {
    "no baseline": (False, False),
    "all in a baseline": (True, False),
    "and forecast without a pause": (True, True),
}


def write_graph(root, tasks, *, promised):
    nodes = {
        n: {"shell": c, "schedule": "daily 00:00", "after": parents} for n, (c, parents) in tasks.items()
    }
    settings = "baselines: {all: {nodes: [last], committed: '47:00', priority: 5}}" if promised else ""
    return write_project(root, json.dumps(nodes), settings)


def with_history(root, layers, width):
    """At the start of a day, when all of it has yet to be forecast."""
    tasks = with_marks(layered(layers, width), "true")
    workspace = Workspace.open(write_graph(root, tasks, promised=True), clock=ManualClock(at("00:00")))
    days = [at(f"{DAY - timedelta(days=n + 1)}T00:00") for n in range(HISTORY_LENGTH)]
    runs = {
        name: [PastRun(day, day + 5 + n % 47 + day % 7, "succeeded", int(day)) for day in days]
        for n, name in enumerate(tasks)
    }
    submit_request(workspace.state, ImportHistory(runs), "history")
    return workspace


def seconds(work):
    """Of this process's own time, which other programs on the machine do not add to."""
    times = []
    for _ in range(ROUNDS):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return median(times)


def costs(state):
    def whole(forecaster):
        with forecaster.store.snapshot() as look:
            return forecaster.assess(look, [DAY])

    cold = seconds(lambda: whole(Forecaster(Store(state.folder, state.database, state.clock))))
    forecaster = Forecaster(state)
    found = whole(forecaster)
    promises = [standing.promise for standing in found.promise_forecasts]
    warm = seconds(lambda: whole(forecaster))
    with collector_paused():
        pure = seconds(lambda: assess(found.forecast_input, promises, found.durations))
    return len(found.simulated.started), pure, warm, cold


def time_served(root, tasks, *, promised, asked):
    """`asked`: the board is forecast without a pause meanwhile, which is more than any console does."""
    dawnline, is_done = Shell(write_graph(root, tasks, promised=promised)), (root / "last.at").exists
    try:
        dawnline.serve()
        with Workspace.open(root) as workspace:
            if asked:
                workspace.baselines.board()
            dawnline.start("run", "--day", "today")
            wait_until(lambda: (not asked or workspace.baselines.board()) and is_done())
        return elapsed(root)
    finally:
        dawnline.close()


def run(folder):
    print(f"{'instances':>9}{'forecast':>10}{'read too':>10}{'first time':>12}")
    for layers, width in ((20, 50), (50, 200)):
        with with_history(folder / f"history-{width}", layers, width) as workspace:
            print("{:9}{:9.3f}s{:9.3f}s{:11.3f}s".format(*costs(workspace.state)), flush=True)
    tasks = with_marks(layered(), "true")
    rounds = [
        [time_served(folder / f"{title}-{n}", tasks, promised=p, asked=a) for title, (p, a) in SERVED.items()]
        for n in range(ROUNDS)
    ]
    times = list(map(median, zip(*rounds, strict=True)))
    print("20 x 50 under serve, from the first task to the last")
    for title, took in zip(SERVED, times, strict=True):
        print(f"{title:32}{took:7.3f}s{took / times[0]:7.2f}x")
