"""A loop beside as many independent nodes, as the median of three alternating runs."""

import json
import os
import subprocess
from contextlib import closing
from statistics import median

from tests.benchmarks.dispatch import elapsed
from tests.commands import DAWNLINE, PAST, Shell
from tests.projects import write_project

ITEMS = int(os.environ.get("ITEMS") or 10_000)
ROUNDS = 3
_FIRST = {"shell": f'touch first.at; seq -f "part=%g" {ITEMS} >> "$DAWNLINE_RESULT"'}


def as_loop():
    return {
        "first": _FIRST,
        "work": {"shell": "true", "for_each": "${result:first:part}"},
        "last": {"shell": "touch last.at", "after": ["work"]},
    }


def as_nodes():
    work = {f"work{number}": {"shell": "true", "after": ["first"]} for number in range(ITEMS)}
    return {"first": _FIRST, **work, "last": {"shell": "touch last.at", "after": list(work)}}


def time_run(root, nodes):
    write_project(root, json.dumps(nodes))
    subprocess.run([*DAWNLINE, "run", "--day", PAST], cwd=root, stdout=subprocess.DEVNULL, check=True)
    return elapsed(root)


def time_serve(root, nodes):
    """Today's instances run, so the baseline monitor follows them."""
    nodes = {name: {**node, "schedule": "daily 00:00"} for name, node in nodes.items()}
    baseline = "baselines: {done: {nodes: [last], committed: '47:00'}}"
    with closing(Shell(write_project(root, json.dumps(nodes), baseline))) as dawnline:
        assert dawnline.run("deploy", "--yes").code == 0
        dawnline.serve()
        command = dawnline.start("run", "--day", "today")

        assert command.wait() == 0, command.output.read_text()
    return elapsed(root)


def run(folder):
    print(f"{f'{ITEMS:,} tasks':30}{'as nodes':>10}{'as a loop':>11}{'ratio':>8}{'target':>8}")
    for title, measure in (("run", time_run), ("serve, in a baseline", time_serve)):
        pairs = [
            [
                measure(folder / f"{measure.__name__}-{form.__name__}-{n}", form())
                for form in (as_nodes, as_loop)
            ]
            for n in range(ROUNDS)
        ]
        nodes, loop = map(median, zip(*pairs, strict=True))
        print(f"{title:30}{nodes:9.2f}s{loop:10.2f}s{loop / nodes:7.2f}x{1:7}x", flush=True)
