"""How soon the screens about the past show their first rows, with 1,000 nodes and 400 days of history."""

import time
from contextlib import closing
from statistics import median

from tests.benchmarks import large
from tests.benchmarks.console import press, running
from tests.benchmarks.dispatch import ROUNDS
from tests.benchmarks.scale import seconds
from tests.commands import DAWNLINE, Shell

NODES = 1000
DAYS = 400
CELLS = r"✓(\x1b\[[\d;]*m| )+✓"  # two cells side by side
# Each screen has the keys that open it from the board, and a pattern that only its rows match.
SCREENS = {
    "Instances": ("2", f"(?s)STATE.*{large.FAILED}"),
    "History": ("8", CELLS),
    "History of a node": ("h", CELLS),
    "Graph": ("z", "╭|┏"),
    "Why late": ("e", "usual finish|with no delay"),
}


def first_rows(root, keys, pattern):
    """Start a new console, so that nothing is cached or imported yet, and open the screen once it is idle."""
    with running([*DAWNLINE, "-C", root], root) as terminal:
        terminal.expect("ESTIMATE")
        terminal.type("G")  # The first row is a failure outside the baselines, and the last is a baseline.
        time.sleep(6)  # for the board's own forecast
        return press(terminal, keys, pattern)


def measure(root):
    with closing(Shell(root)) as dawnline:
        dawnline.serve()
        time.sleep(15)  # for its first forecast
        rounds = [[first_rows(root, *screen) for screen in SCREENS.values()] for _ in range(ROUNDS)]
    medians = dict(zip(SCREENS, map(median, zip(*rounds, strict=True)), strict=True))
    for name, took in medians.items():
        title = f"{name}, times the instance list (1)"
        print(f"{title:48}{took / medians['Instances']:9.2f}{took * 1000:9.0f} ms", flush=True)
    listing = seconds(*DAWNLINE, "-C", root, "ls")
    for arguments in (("history", large.FAILED), ("trends",)):
        took = seconds(*DAWNLINE, "-C", root, *arguments)
        print(f"{f'dawnline {arguments[0]}, times dawnline ls':48}{took / listing:9.2f}{took * 1000:9.0f} ms")


def run(folder):
    measure(large.build(folder / "project", NODES, days=DAYS))
