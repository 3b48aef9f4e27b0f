"""A project with 60 imported days, in which some nodes have become slower or less reliable."""

import random
from datetime import UTC, datetime, timedelta
from math import exp

from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from tests.projects import DAY, at

NODES = """
    export_orders: {shell: x, schedule: daily 01:00, owner: data-eng}
    clean_orders: {shell: ./clean.sh, schedule: daily 01:00, after: [export_orders], owner: data-eng}
    build_facts: {shell: x, schedule: daily 01:00, after: [clean_orders]}
    fetch_payments: {shell: x, schedule: daily 01:30, owner: finance}
    daily_report: {shell: x, schedule: daily 01:00, after: [build_facts]}
    poll_stock: {shell: x, schedule: hourly}
    archive: {shell: x, schedule: daily 23:00, catchup: none}
    """
CHANGED_NODES = NODES.replace("./clean.sh", "./clean.sh --dedupe")
SETTINGS = "baselines: {morning: {nodes: [daily_report], committed: '04:00'}}"
DAYS = 60
SLOW_DAYS = 8  # `clean_orders` has taken twice as long on this many days, up to yesterday.
PAYMENT_FAILURES = (1, 2, 4, 5, 7, 9)  # days ago; only the last of these was not retried


def past_runs():
    rng = random.Random(1)
    runs = {}

    def add(node, scheduled, started, minutes, ending="succeeded"):
        finished = started + round(minutes * 60 * exp(rng.gauss(0, 0.04)))
        runs.setdefault(node, []).append(PastRun(started, finished, ending, int(scheduled)))
        return finished

    for age in range(DAYS, 0, -1):
        midnight = at("00:00") - age * 86400
        is_monday = datetime.fromtimestamp(midnight, UTC).weekday() == 0
        chain = {
            "export_orders": 25 if is_monday else 10,
            "clean_orders": 40 if age <= SLOW_DAYS else 20,
            "build_facts": 90 - min(age, 40),
            "daily_report": 90 if age == 3 else 15,
        }
        started = midnight + 3600
        for node, minutes in chain.items():
            started = add(node, midnight + 3600, started, minutes)
        started = midnight + 5400
        if age in PAYMENT_FAILURES:
            started = add("fetch_payments", midnight + 5400, started, 1, "failed")
        if age != 1:
            add("fetch_payments", midnight + 5400, started, 5)
        for hour in range(24 if age <= 10 else 0):
            has_failed = age == 2 and hour in (13, 14)
            scheduled = midnight + hour * 3600
            add("poll_stock", scheduled, scheduled, 2, "failed" if has_failed else "succeeded")
    return runs


def with_past(night):
    """At 00:30 on DAY. Deploy 2 changed `clean_orders` on the afternoon before it slowed."""
    project = night(NODES, SETTINGS, deployed=f"{DAY - timedelta(SLOW_DAYS + 1)}T14:00", engine=False)
    project.clock.at += 3600
    project.deploy(CHANGED_NODES, SETTINGS)
    project.clock.at = at("00:30")
    project.ask(ImportHistory(past_runs()))
    project.start_engine().tick()
    return project
