"""An engine with nothing due, on the sample project, for 30 seconds."""

import time

import psutil

from dawnline.core.workspace.samples import copy_shop
from tests.commands import Shell

SECONDS = 30


def run(folder):
    copy_shop(folder / "shop")
    dawnline = Shell(folder / "shop")
    for node in dawnline.json("nodes"):
        dawnline.json("pause", node["name"], "--yes")
    try:
        engine = psutil.Process(dawnline.serve().pid)
        before = sum(engine.cpu_times()[:2])
        time.sleep(SECONDS)
        share = (sum(engine.cpu_times()[:2]) - before) / SECONDS
        print(f"{share:.2%} of a core (target: under 0.5%), {engine.memory_info().rss / 1e6:.0f} MB (80)")
    finally:
        dawnline.close()
