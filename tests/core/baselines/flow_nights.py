"""Helps to test forecasts of projects with conditions and loops, through nights of a real engine."""

from datetime import timedelta

from dawnline.core.common.time_zones import local_time
from tests.projects import DAY, at

SETTINGS = """
    pools: {default: 4}
    channels: {c: 'json://127.0.0.1:9'}
    baselines: {m: {nodes: [publish], committed: '06:00', margin: 30m, notify: [c]}}
"""


def on(day, time):
    return at(f"{DAY + timedelta(day)}T{time}")


def clock(instant):
    return f"{local_time(instant + 30, 'UTC'):%H:%M}"


def row(n, **options):
    (found,) = n.workspace.baselines.board(**options).rows
    return found


def view(n, **options):
    return row(n, **options).baseline_view


def outlook(n, **options):
    found = view(n, **options)
    return found.status, found.estimate and clock(found.estimate)


def wait(n, minutes):
    n.go_to(n.clock.now() + minutes * 60)


def short_name(started_as):
    """Return the node's name, or the value of an item."""
    return started_as.partition("[")[2][:-1] or started_as.partition("@")[0]


def finish(n, *names, **options):
    n.finish(*(each for each in n.running if short_name(each) in names), **options)


def play(n, minutes, **results):
    """Run all that can run. `minutes` is by `short_name`, and the default is 10. `survey` returns results."""
    while n.running:
        ends = {
            name: attempt.started + 60 * minutes.get(short_name(name), 10)
            for name, (attempt, _) in n.executor.running.items()
        }
        first = min(ends, key=ends.get)
        n.go_to(max(ends[first], n.clock.now()))
        n.finish(first, **(results if short_name(first) == "survey" else {}))


def play_nights(n, minutes, nights):
    """Play one night from 01:00 for each dict of results, and go on to 00:30 of the next day."""
    for day, results in enumerate(nights):
        n.go_to(on(day, "01:00"))
        play(n, minutes, **results)
    n.go_to(on(len(nights), "00:30"))
