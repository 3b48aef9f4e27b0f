"""Stores the missed days of a long downtime at once, where a decision or a request needs them."""

from collections.abc import Collection
from datetime import date

from dawnline.core.common.cron import parse_cron
from dawnline.core.common.time_zones import instants_of
from dawnline.core.common.wording import count
from dawnline.core.engine.day_planning import store_day
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.definitions import Catchup
from dawnline.core.model.requests import StoreMissed
from dawnline.core.scheduling.timetable import cron_of, is_left_out
from dawnline.core.store.missed_days import MissedDays
from dawnline.core.store.requests import Request

SHORT_DOWNTIME_INSTANCES = 10_000  # The days of a downtime with no more instances are all stored at once.


def is_short(missed: MissedDays) -> bool:
    catalog = missed.catalog
    per_day = sum(len(parse_cron(cron_of(catalog.nodes[each])).times) for each in catalog.numbers.values())
    return per_day * len(missed.days) <= SHORT_DOWNTIME_INSTANCES


def store_missed(
    transaction: EngineTransaction, numbers: Collection[int], days: Collection[date] | None = None
) -> int:
    """Store the nodes' instances on all missed days, or on those among `days`. Return how many are new."""
    missed = transaction.missed_days()
    if missed is None or not numbers:
        return 0
    added = 0
    for day in missed.days if days is None else sorted(days):
        if included := [number for number in numbers if missed.includes(number, day)]:
            added += len(store_day(transaction, day, included))
    return added


def store_latest_missed(transaction: EngineTransaction, missed: MissedDays) -> None:
    """Store the day of the newest missed instance of each node with `catchup: latest`, as that one runs."""
    catalog = transaction.catalog
    newest_first = missed.days[::-1]
    by_day: dict[date, list[int]] = {}
    for number in catalog.numbers.values():
        node = catalog.nodes[number]
        if node.catchup is not Catchup.LATEST:
            continue
        for day in newest_first:
            is_scheduled = missed.includes(number, day) and not is_left_out(node, day)
            if is_scheduled and instants_of(cron_of(node), node.timezone, day):
                by_day.setdefault(day, []).append(number)
                break
    for day, numbers in by_day.items():
        store_day(transaction, day, numbers)


def apply_store_missed(transaction: EngineTransaction, body: StoreMissed, _: Request) -> RequestResult:
    return RequestResult(count(store_missed(transaction, body.nodes, body.days)))
