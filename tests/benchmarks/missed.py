"""The first start after a year of missed minutes, against a month: time and peak memory."""

import os
import shutil
import time
from statistics import median

import psutil

from dawnline.core.common.clock import SimulatedClock
from dawnline.core.store.folder import StateFolder
from tests.commands import Shell, wait_until
from tests.projects import Night, at

ROUNDS = 3
NOW = at("00:10:05")
MINUTELY = "tick: {{shell: touch ran, schedule: every 1m, {}}}"
CHILD = "\nday: {shell: 'true', schedule: daily 06:00, after: [tick]}"
DUE = "\ndue: {shell: touch ran, schedule: daily 00:05, catchup: latest}"
RUN = ["run", "--day", "today", "--node", "due"]
PROJECTS = {
    "all": MINUTELY.format("catchup: all"),
    "latest": MINUTELY.format("catchup: latest"),
    "none": MINUTELY.format("catchup: none") + DUE,
    "all, previous": MINUTELY.format("catchup: all, previous: [self]") + CHILD,
    "latest, previous": MINUTELY.format("catchup: latest, previous: [self]") + CHILD,
}


def stopped_project(root, nodes, days):
    """Make a project whose engine stopped that many days ago, with nothing left to run."""
    night = Night(root, nodes, deployed=time.strftime("%Y-%m-%dT00:00:30", time.gmtime(NOW - days * 86400)))
    night.start_engine().tick()
    night.close()
    return root


def first_start(template, command):
    """Return the seconds and the peak MB until `serve` has run a task, or until another command ends."""
    dawnline = Shell(shutil.copytree(template, template.with_name("copy"), ignore=lambda *_: ["doorbell"]))
    StateFolder(dawnline.root).stage_clock(SimulatedClock(NOW, time.time(), 1))
    began = time.perf_counter()
    process = dawnline.start(*command)
    if command == ["serve"]:
        wait_until((dawnline.root / "ran").exists)
        process.terminate()
    # The kernel's own peak would include this process, which the command was forked from.
    peak = 0
    while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        time.sleep(0.01)
    took = time.perf_counter() - began
    assert process.wait() == 0, process.output.read_text()
    dawnline.close()
    shutil.rmtree(dawnline.root)
    return took, peak / 1e6


def run(folder):
    cases = [(name, ["serve"]) for name in PROJECTS] + [("all", ["ls"]), ("none", RUN)]
    print(f"{'':26}{'a month':>16}{'a year':>16}   time (1.5)  memory")
    for number, (name, command) in enumerate(cases):
        roots = [stopped_project(folder / f"{number}-{days}", PROJECTS[name], days) for days in (30, 365)]
        rounds = [[first_start(root, command) for root in roots] for _ in range(ROUNDS)]
        month, year = ([median(each) for each in zip(*its, strict=True)] for its in zip(*rounds, strict=True))
        figures = "".join(f"{seconds:7.2f} s{memory:4.0f} MB" for seconds, memory in (month, year))
        ratios = f"{year[0] / month[0]:12.2f}x{year[1] / month[1]:7.2f}x"
        print(f"{command[0] + ': ' + name:26}{figures}{ratios}", flush=True)
