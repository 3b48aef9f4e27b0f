"""Makes up seeded days of nodes, with noise, calendars and real changes, to judge `trends` by."""

import random
from datetime import date, timedelta
from math import exp, sqrt

from dawnline.core.model.day_of_runs import DayOfRuns
from tests.projects import at

TODAY = date(2026, 6, 17)
FIRST_DAY = TODAY - timedelta(29)


def normal(noise):
    return lambda rng: rng.gauss(0, noise)


def heavy_tailed(noise):
    """Student's t with four degrees of freedom. Besides, one run in fifty hangs for 3 to 10 times as long."""

    def draw(rng):
        deviation = noise * rng.gauss(0, 1) / sqrt(rng.gammavariate(2, 0.5))
        return deviation + (rng.uniform(1.1, 2.3) if rng.random() < 0.02 else 0)

    return draw


def days_of(seconds_on, days=92, today=TODAY, failed=lambda age: 0, runs=1):
    """`seconds_on` gets a day and its age. Today's age is zero."""
    made = []
    midnight = int(at(f"{today}T00:00"))
    for age in range(days - 1, -1, -1):
        day = today - timedelta(age)
        start = midnight - age * 86400
        failures = int(failed(age))
        made.append(DayOfRuns(day, start, start, start, seconds_on(day, age), runs, failures, failures))
    return made


def noisy_node(rng, noise, days=92, factor=1, since=0, nights=None):
    """It takes `factor` times as long on its last `since` days. A third of the nodes have heavy Mondays."""
    usual = rng.lognormvariate(6.2, 0.6)
    monday = rng.choice([1, 1, 2.5])

    def seconds_on(day, age):
        seconds = usual * exp(noise(rng)) * (factor if age < since else 1)
        return seconds * (monday if day.weekday() == 0 else 1) * (nights or {}).get(age, 1)

    return days_of(seconds_on, days)


def noisy_project(seed, noise, nodes=1000, days=92):
    """No node has changed, but everything was 1.6 times slower on one of the last ten nights."""
    rng = random.Random(seed)
    nights = {rng.randrange(10): 1.6}
    return {number: noisy_node(rng, noise, days, nights=nights) for number in range(nodes)}
