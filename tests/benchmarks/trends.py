"""How often `trends` finds a slowed node among 1,000 noisy ones, and how many others it names."""

import os
import random
from collections import Counter
from datetime import date, timedelta
from statistics import fmean

from dawnline.core.baselines.durations.failing_nodes import find_failing_nodes
from dawnline.core.baselines.durations.slower_nodes import find_slower_nodes
from tests.made_up_trends import (
    FIRST_DAY,
    flaky_node,
    flaky_project,
    growth,
    heavy_tailed,
    noisy_project,
    normal,
    step,
)

FIRST_SEED = int(os.environ.get("SEED") or 1000)  # The constants were chosen on seeds below 100.
NODES = 1000
SLOWED_NODES = 10  # for each kind of slowdown, in each project
# The report is made at the end of a month, just after it, and in the middle.
REPORT_DAYS = date(2026, 5, 31), date(2026, 6, 2), date(2026, 6, 10), date(2026, 6, 20)
SLOWDOWNS = {
    "1.5x 5d": step(1.5, 5),
    "1.5x 15d": step(1.5, 15),
    "2x 5d": step(2, 5),
    "2x 10d": step(2, 10),
    "3x 5d": step(3, 5),
    "to 1.5x": growth(1.5, 30),
    "to 2x": growth(2, 30),
}


def slowdowns(noise, days):
    """Return the false alarms in each project, and the share of each kind of slowdown that is found."""
    titles = list(SLOWDOWNS) * SLOWED_NODES
    changes = [SLOWDOWNS[title] for title in titles]
    false = []
    found = Counter()
    for seed, today in enumerate(REPORT_DAYS, FIRST_SEED):
        project = noisy_project(seed, noise, NODES + len(changes), days, today, changes)
        named = find_slower_nodes(project, dict.fromkeys(project, "UTC"), today - timedelta(29))
        false.append(sum(number >= len(changes) for number in named))
        found.update(titles[number] for number in named if number < len(changes))
    return false, [found[title] / SLOWED_NODES / len(REPORT_DAYS) for title in SLOWDOWNS]


def failures(days):
    """Return the mean of the false alarms, and how often a node that now fails in 60% of runs is found."""
    rng = random.Random(FIRST_SEED)
    false = []
    found = []
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        project = flaky_project(seed, NODES, days) | {-1: flaky_node(rng, 0.6, days, since=14)}
        named = find_failing_nodes(project, FIRST_DAY).keys()
        false.append(len(named - {-1}))
        found.append(-1 in named)
    return fmean(false), fmean(found)


def run(folder):
    print(f"false: the nodes named in each of {len(REPORT_DAYS)} projects of {NODES:,} unchanged nodes")
    print("2x 5d: the share that is found of the nodes that have taken twice as long for 5 days")
    print("to 2x: the same for nodes that have grown steadily to twice as long over 30 days")
    titles = "".join(f"{title:>10}" for title in SLOWDOWNS)
    for days in (92, 30):
        print(f"\n{f'{days} days of history':20}{'false':>12}{titles}")
        for shape, size in (
            (normal, 0.05),
            (normal, 0.1),
            (normal, 0.2),
            (normal, 0.3),
            (heavy_tailed, 0.15),
        ):
            counts, shares = slowdowns(shape(size), days)
            false = " ".join(map(str, counts))
            found = "".join(f"{share:10.0%}" for share in shares)
            print(f"{shape.__name__.replace('_', ' ') + f' {size:.0%}':20}{false:>12}{found}", flush=True)
        false_mean, share = failures(days)
        print(f"A node that has failed in 60% of runs for 14 days: {share:.0%} found, {false_mean:.1f} false")
