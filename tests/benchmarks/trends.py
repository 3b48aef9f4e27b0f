"""How often `trends` finds one slowed node among 1,000 noisy ones, and how many others it names."""

import os
import random
from statistics import fmean

from dawnline.core.baselines.durations.slower_nodes import find_slowdown, find_slower_nodes
from tests.made_up_trends import FIRST_DAY, heavy_tailed, noisy_node, noisy_project, normal

FIRST_SEED = int(os.environ.get("SEED") or 1000)  # The constants were chosen on seeds below 100.
PROJECTS = int(os.environ.get("PROJECTS") or 5)
NODES = 1000
SLOWED_NODES = 100  # for each figure; nodes are tested one by one, so they need no project around them
SLOWDOWNS = [(factor, since) for factor in (1.5, 2) for since in (5, 10, 15)]


def false_alarms(noise, days):
    zones = dict.fromkeys(range(NODES), "UTC")
    projects = (noisy_project(FIRST_SEED + number, noise, NODES, days) for number in range(PROJECTS))
    return fmean(len(find_slower_nodes(project, zones, FIRST_DAY)) for project in projects)


def found_share(noise, days, factor, since):
    rng = random.Random(f"{FIRST_SEED} {factor} {since}")
    slowed = (noisy_node(rng, noise, days, factor, since) for _ in range(SLOWED_NODES))
    return fmean(find_slowdown(node, "UTC", FIRST_DAY, NODES) is not None for node in slowed)


def run(folder):
    print(f"false: the other nodes named, on average over {PROJECTS} projects of {NODES:,} nodes")
    print(f"2x 5d: how many of {SLOWED_NODES} nodes are found that have taken twice as long for 5 days")
    titles = "".join(f"{f'{factor}x {since}d':>10}" for factor, since in SLOWDOWNS)
    for days in (92, 30):
        print(f"\n{f'{days} days of history':24}{'false':>6}{titles}")
        for shape in (normal, heavy_tailed):
            for size in (0.1, 0.2, 0.35):
                noise = shape(size)
                found = "".join(f"{found_share(noise, days, *each):10.0%}" for each in SLOWDOWNS)
                title = f"{shape.__name__.replace('_', ' ')} {size:.0%}"
                print(f"{title:24}{false_alarms(noise, days):6.1f}{found}", flush=True)
