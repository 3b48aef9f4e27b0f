"""Makes up seeded days of nodes, with noise, calendars and real changes, to judge `trends` by."""

import random
from datetime import date, timedelta
from math import exp, sqrt

from dawnline.core.model.day_of_runs import DayOfRuns
from tests.projects import at

TODAY = date(2026, 6, 17)
FIRST_DAY = TODAY - timedelta(29)
_CALENDARS = [
    *[lambda day: False] * 2,
    *[lambda day: day.weekday() == 0] * 2,
    lambda day: day.day == 1,
    lambda day: (day + timedelta(3)).month != day.month,
]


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


def step(factor, since):
    """The node takes `factor` times as long on its last `since` days."""
    return lambda age: factor if age < since else 1


def growth(factor, since):
    """The node gains the same time on each of its last `since` days, and ends at `factor` times as long."""
    return lambda age: 1 + (factor - 1) * max(0, since - age) / since


def noisy_node(rng, noise, days=92, factor_at=lambda age: 1, today=TODAY):
    """A third of the nodes have heavy Mondays. Another third have a heavy start or end of the month."""
    usual = rng.lognormvariate(6.2, 0.6)
    is_heavy = rng.choice(_CALENDARS)

    def seconds_on(day, age):
        return usual * exp(noise(rng)) * factor_at(age) * (2.5 if is_heavy(day) else 1)

    return days_of(seconds_on, days, today)


def flaky_project(seed, nodes=1000, days=92):
    """No node has changed. Half of them never fail, and the others fail in 3% or 10% of their runs."""
    rng = random.Random(seed)
    return {number: flaky_node(rng, rng.choice([0, 0, 0.03, 0.1]), days) for number in range(nodes)}


def flaky_node(rng, share, days=92, since=None):
    """It fails in this share of its runs, but only on its last `since` days if that is given."""
    return days_of(
        lambda day, age: 60, days, failed=lambda age: age < (since or days) and rng.random() < share
    )


def noisy_project(seed, noise, nodes=1000, days=92, today=TODAY, changes=()):
    """Only the first nodes have `changes`. Whole nights vary by 3%, and one of the last ten is slow."""
    rng = random.Random(seed)
    nights = [rng.lognormvariate(0, 0.03) for _ in range(days)]
    nights[rng.randrange(10)] *= 1.6

    def node(change):
        return noisy_node(rng, noise, days, lambda age: nights[age] * change(age), today)

    unchanged = [step(1, 0)] * (nodes - len(changes))
    return dict(enumerate(map(node, [*changes, *unchanged])))
