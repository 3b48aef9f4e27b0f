"""The error of the estimated finish on recorded workflows, as a share of the night, beside `usual_finish`."""

import json
import os
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from itertools import product
from pathlib import Path
from statistics import fmean, median

from dawnline.core.baselines.durations.model import DurationModel
from dawnline.core.baselines.forecast.durations import Durations
from dawnline.core.baselines.forecast.forecast_input import ForecastInput
from dawnline.core.baselines.forecast.promise_scope import urgencies_for
from dawnline.core.baselines.forecast.promises import promises_on
from dawnline.core.baselines.forecast.simulation import simulate
from dawnline.core.scheduling.planner import Planner
from dawnline.core.workspace.deploys import read_deploy
from dawnline.core.workspace.workspace import Workspace
from tests.commands import PAST, Shell
from tests.projects import at, write_project

SLOTS, RUNS, DELAY = 8, 5, 0.3
SHARES = (0.25, 0.5, 0.75)
DAYS = [datetime.fromisoformat(PAST).date() + timedelta(days=n) for n in range(RUNS)]


def midnight(day):
    return at(f"{day}T00:00")


def write_workflow(root, parents):
    """One baseline holds all its last tasks."""
    leaves = sorted(parents.keys() - {parent for its in parents.values() for parent in its})
    settings = f"pools: {{default: {SLOTS}}}\nbaselines: {{all: {{nodes: {leaves}, committed: '23:00'}}}}"
    nodes = {
        name: {"shell": "true", "schedule": "daily 00:00", "after": its} for name, its in parents.items()
    }
    return write_project(root, json.dumps(nodes), settings)


def dispatched(project, seconds, history):
    """Each task's start and end, ranked as the engine would by the medians of `history`."""
    numbers = {name: number for number, name in enumerate(project.nodes)}
    nodes, begin = dict(enumerate(project.nodes.values())), midnight(DAYS[0])
    forecast_input = ForecastInput(begin, nodes, project.settings.pools)
    forecast_input.add_plan(Planner(project).plan(DAYS[0]), numbers, set())
    promises = promises_on(DAYS[0], project.settings, numbers, forecast_input.instances.values())
    no_history = DurationModel(nodes, {}, begin)
    usual = Durations(
        no_history, {number: median(run[name] for run in history) for name, number in numbers.items()}
    )
    actual = Durations(no_history, {number: seconds[name] for name, number in numbers.items()})
    ran = simulate(
        forecast_input,
        actual,
        urgencies_for(forecast_input, promises, usual.for_ranking),
        forecast_input.instances,
    ).predicted.values()
    return {nodes[each.node_number].name: (each.started - begin, each.finished - begin) for each in ran}


def first_ready(project, seconds, _):
    """The same under a scheduler whose order the forecast does not know."""
    graph = TopologicalSorter({n: [edge.node for edge in node.after] for n, node in project.nodes.items()})
    graph.prepare()
    now, queue, ends, times = 0.0, [], [], {}
    while graph.is_active():
        queue += sorted(graph.get_ready())
        while queue and len(ends) < SLOTS:
            name = queue.pop(0)
            times[name] = now, now + seconds[name]
            heappush(ends, (times[name][1], name))
        now, name = heappop(ends)
        graph.done(name)
    return times


def length(night):
    return max(end for _, end in night.values())


def nights_of(project, runs, turn, replay, delayed):
    """The run of this turn comes last. It is its longest root task that a delay prolongs."""
    history, last = runs[:turn] + runs[turn + 1 :], runs[turn]
    if delayed:
        root = max((name for name, node in project.nodes.items() if not node.after), key=last.get)
        last = last | {root: last[root] + DELAY * length(replay(project, last, history))}
    return [replay(project, run, history) for run in (*history, last)]


def errors(root, nights):
    """At each share of the last night: ours, and that of `usual_finish`."""
    lines = ["node,scheduled,started,finished,state"]
    for day, night in zip(DAYS, nights, strict=True):
        for name, span in night.items():
            times = (datetime.fromtimestamp(midnight(day) + each, UTC).isoformat() for each in (0, *span))
            lines.append(",".join([name, *times, "succeeded"]))
    (root / "runs.csv").write_text("\n".join(lines))
    Shell(root).json("import", "history", root / "runs.csv")
    begin, took = midnight(DAYS[-1]), length(nights[-1])
    with Workspace.open(root) as workspace:
        rows = [workspace.baselines.board(DAYS[-1], begin + share * took).rows[0] for share in SHARES]
    return [
        [abs(x - begin - took) / took for x in (row.baseline_view.estimate, row.usual_finish)] for row in rows
    ]


def read_trace(path):
    trace = json.loads(path.read_text())
    return trace["parents"], [{name: its[n] for name, its in trace["seconds"].items()} for n in range(RUNS)]


def run(folder):
    if not os.environ.get("DAWNLINE_TRACES"):
        print("skipped: DAWNLINE_TRACES names no folder of traces (see docs/performance.md)")
        return
    paths = sorted(Path(os.environ["DAWNLINE_TRACES"]).glob("*.json"))
    if not paths:
        raise SystemExit(f"DAWNLINE_TRACES: no *.json in {os.environ['DAWNLINE_TRACES']}")
    print(f"{len(paths)} traces; median / mean\n{'':31}{'each run in turn':>32}{'the fifth run alone':>32}")
    print(f"{'order':13}{'night':9}{'at':>4}{'':5}" + f"{'estimate':>16}{'usual_finish':>16}" * 2)
    for replay, delayed in product((dispatched, first_ready), (False, True)):
        order, night, found = replay.__name__, "delayed" if delayed else "quiet", defaultdict(list)
        for path, turn in product(paths, range(RUNS)):
            parents, runs = read_trace(path)
            root = write_workflow(folder / f"{order}-{night}-{path.stem}-{turn}", parents)
            nights = nights_of(read_deploy(root, 0).project, runs, turn, replay, delayed)
            for share, pair in zip(SHARES, errors(root, nights), strict=True):
                found[share].append(pair)
        for share, pairs in found.items():
            columns = *zip(*pairs, strict=True), *zip(*pairs[RUNS - 1 :: RUNS], strict=True)
            cells = "".join(f"{median(each):8.1%} /{fmean(each):6.1%}" for each in columns)
            print(f"{order:13}{night:9}{share:4.0%}{'':5}{cells}", flush=True)
    print("targets at 50%: no worse than usual_finish when quiet, and at most a third of it when delayed")
