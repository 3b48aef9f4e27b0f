"""Times whole graphs beside `make -j8`, both through bash, as the median of five alternating runs."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import median

from tests.commands import DAWNLINE, PAST
from tests.projects import write_project

ROUNDS = 5
WITH_PEERS = os.environ.get("PEERS") != "no"  # The other tools take most of a benchmark's time.
COMMANDS = ("true", "date +%s >> log")


def chain(length=100):
    return {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(length)}


def layered(layers=20, width=50):
    pick = random.Random(1).sample
    return {
        f"t{layer}_{n}": [f"t{layer - 1}_{parent}" for parent in pick(range(width), 3)] if layer else []
        for layer in range(layers)
        for n in range(width)
    }


def with_marks(graph, command):
    """Two more tasks read the clock, so that both tools are timed in the same way."""
    tasks = {name: (command, parents or ["first"]) for name, parents in graph.items()}
    leaves = sorted(graph.keys() - {parent for parents in graph.values() for parent in parents})
    return {"first": ("touch first.at", []), **tasks, "last": ("touch last.at", leaves)}


def elapsed(root):
    return (root / "last.at").stat().st_mtime - (root / "first.at").stat().st_mtime


def time_make(root, tasks):
    root.mkdir()
    rules = [f"{name}: {' '.join(parents)}\n\t@{command}" for name, (command, parents) in tasks.items()]
    (root / "Makefile").write_text("\n".join(["SHELL = /bin/bash", f".PHONY: {' '.join(tasks)}", *rules]))
    alone = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    subprocess.run(["make", "-s", "-j8", "last"], cwd=root, env=alone, check=True)
    return elapsed(root)


def time_dawnline(root, tasks):
    write_project(root, json.dumps({n: {"shell": c, "after": parents} for n, (c, parents) in tasks.items()}))
    subprocess.run([*DAWNLINE, "run", "--day", PAST], cwd=root, stdout=subprocess.DEVNULL, check=True)
    return elapsed(root)


def time_luigi(root, tasks):
    root.mkdir()
    (root / "tasks.json").write_text(json.dumps(tasks))
    script = Path(__file__).parent / "peers/luigi_graph.py"
    subprocess.run([Path(sys.prefix, "peers/bin/python"), script], cwd=root, check=True)
    return elapsed(root)


def run(folder):
    print(f"{'graph':14}{'each task':18}{'make':>9}{'dawnline':>10}{'ratio':>8}{'target':>8}")
    for title, graph, target in (("chain of 100", chain(), 4), ("20 x 50", layered(), 2.5)):
        for number, command in enumerate(COMMANDS):
            tasks, name = with_marks(graph, command), f"{len(graph)}-{number}"
            pairs = [
                (
                    time_make(folder / f"make-{name}-{n}", tasks),
                    time_dawnline(folder / f"{name}-{n}", tasks),
                )
                for n in range(ROUNDS)
            ]
            make, ours = map(median, zip(*pairs, strict=True))
            print(f"{title:14}{command:18}{make:8.3f}s{ours:9.3f}s{ours / make:7.2f}x{target:7}x", flush=True)
    if not WITH_PEERS:
        return
    tasks = with_marks(layered(), "true")
    make, luigi = time_make(folder / "make", tasks), time_luigi(folder / "luigi", tasks)
    print(f"{'20 x 50':14}{'true, in Luigi':18}{make:8.3f}s{luigi:9.3f}s{luigi / make:7.2f}x")
