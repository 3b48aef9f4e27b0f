"""Makes up the nights before the demo's. None of these runs took place."""

import random
from graphlib import TopologicalSorter

# These nodes take this many times as long on Mondays, because they process the whole weekend.
MONDAYS = {"import_orders": 1.8, "clean_orders": 1.8, "score_customers": 1.6}
# The weekly order is always on the demo's own day of the week, so that tonight's forecast shows such a day.
WEEKLY_ORDER = {"reorder_list": 2.5}
DAILY_GROWTH = {"publish_report": 24}  # seconds, on each of the last GROWING_NIGHTS
GROWING_NIGHTS = 35
CHANCE_OF_RETRY = {"fetch_fx_rates": (0.04, 0.7)}  # earlier, and in the last two weeks

# These are listed by how many nights ago they happened. Each gives a node and a number of minutes.
# The forecasts for tonight's hung download and late file go by the slow runs.
SLOW_RUNS = {
    2: ("prices_arrived", 128),
    3: ("fetch_clicks", 140),
    5: ("prices_arrived", 52),
    7: ("fetch_clicks", 150),
    9: ("prices_arrived", 75),
    10: ("reconcile_payments", 38),
    13: ("fetch_clicks", 148),
    16: ("prices_arrived", 44),
    19: ("clean_orders", 235),
    33: ("prices_arrived", 141),
    52: ("fetch_clicks", 215),
}
FAILURES = {5: ("import_orders", 1), 10: ("fetch_payments", 130)}  # minutes until the next attempt
LATE_STARTS = {10: ("daily_report", 22), 41: ("daily_report", 135)}  # The old scheduler was down.
# On one Monday, the weekly query keeps the warehouse's file for two hours, and the report waits for it.
LOCKED_MONDAY = range(22, 29)
LOCKED_MINUTES = 122


def calendar_factors(day, nights_ago):
    """Return how many times its usual duration each node takes on this day."""
    factors = {}
    if day.weekday() == 0:
        factors |= MONDAYS
    if nights_ago % 7 == 0:
        factors |= WEEKLY_ORDER
    return factors


def unchosen_branch(day):
    """Return the node that `plan_menus` does not choose on this day."""
    return "short_menu" if day.day % 10 == 1 else "full_menu"


def simulate(plan, nodes, day, nights_ago):
    """Yield (node, scheduled, started, finished, state) for each run of one night's planned instances."""
    chance = random.Random(f"history {nights_ago}")
    slow_minutes = dict([SLOW_RUNS.get(nights_ago, (None, 0))])
    failure_minutes = dict([FAILURES.get(nights_ago, (None, 0))])
    late_minutes = dict([LATE_STARTS.get(nights_ago, (None, 0))])
    if day.weekday() == 0 and nights_ago in LOCKED_MONDAY:
        slow_minutes["weekly_best_sellers"] = late_minutes["daily_report"] = LOCKED_MINUTES
    for name, (earlier, lately) in CHANCE_OF_RETRY.items():
        if chance.random() < (lately if nights_ago <= 14 else earlier):
            failure_minutes[name] = nodes[name].retry_delay / 60
    parents = {(each.node, each.scheduled): [parent[:2] for parent in each.parents] for each in plan}
    ends = {}
    for instance in TopologicalSorter(parents).static_order():
        name, scheduled = instance
        start = ends[instance] = max([scheduled, *(ends[parent] for parent in parents[instance])])
        if nodes[name].task is None or name == unchosen_branch(day):
            continue
        usual = nodes[name].expected * calendar_factors(day, nights_ago).get(name, 1)
        usual -= DAILY_GROWTH.get(name, 0) * min(nights_ago, GROWING_NIGHTS)
        noise = random.Random(f"{name} {nights_ago} {scheduled % 86400}").uniform(0.93, 1.07)
        took = round(60 * slow_minutes[name] if name in slow_minutes else usual * noise)
        start += 60 * late_minutes.get(name, 0)
        if name in failure_minutes:
            yield name, scheduled, start, start + took // 3, "failed"
            start += took // 3 + 60 * failure_minutes[name]
        ends[instance] = start + took
        yield name, scheduled, start, start + took, "succeeded"
