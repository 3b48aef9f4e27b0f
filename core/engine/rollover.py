"""Keeps today and tomorrow stored as the days pass."""

from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.catchup import split_backlog
from dawnline.core.dispatch.instance import instance_key
from dawnline.core.dispatch.states import PENDING, DryRun
from dawnline.core.engine.chores import Chore, finish, slices
from dawnline.core.engine.days import Drafter, store_absent, store_day
from dawnline.core.engine.ledger import Ledger
from dawnline.core.engine.tangles import untangle
from dawnline.core.planning.horizon import DAY, days_between, horizon
from dawnline.core.store import downtime, instances, lease


@collector_paused()
def roll_over(ledger: Ledger) -> None:
    if store_through_today(ledger):
        finish(store_tomorrow(), ledger)


@collector_paused()
def store_through_today(ledger: Ledger) -> bool:
    """With the days before, if a full engine has missed them. Returns whether tomorrow is still to do."""
    if not ledger.catalog.version:
        return False
    first, last = horizon(ledger.catalog.zones, ledger.now)
    held = lease.read(ledger.connection)
    if held.planned_through is not None:
        if held.planned_through > last:
            # The clock has been ahead. The days that it jumped over may lack nodes, or be absent.
            for day in (*days_between(first, last), held.planned_through):
                store_day(ledger, day, ledger.catalog.numbers.values())
        if held.planned_through >= last:
            return False
        following = held.planned_through + DAY
        first = following if held.covered is not None else max(first, following)
    for day in days_between(first, last - DAY):
        store_day(ledger, day, ledger.catalog.numbers.values())
    lease.note(ledger.connection, planned_through=last - DAY)
    return True


def store_tomorrow() -> Chore:
    """Nothing of it is due for hours, so it can be stored bit by bit. Begin anew if its instances change."""
    ledger = yield 0
    catalog, today = ledger.catalog, lease.read(ledger.connection).planned_through
    assert today
    day = today + DAY
    for numbers in slices((number, 1) for number in catalog.numbers.values()):
        ledger = yield len([catalog.nodes[number] for number in numbers])  # which parses them
    drafter, added = Drafter(ledger), set[int]()
    # What is there already may be the slices of an earlier try, which never came to look for cycles.
    awaited = {instance_key(n, at) for n, instants in drafter.stored(day).items() for at in instants}
    for numbers in slices((number, drafter.size(number, day)) for number in catalog.numbers.values()):
        fresh, awaiting = store_absent(drafter, day, numbers)
        added |= fresh
        awaited.update(edge.parent for edge in awaiting if edge.child not in added)
        ledger = drafter.ledger = yield len(fresh)
    untangle(ledger, awaited)
    ledger.replanned.update(days_between(*horizon(catalog.zones, ledger.now)))  # history has grown
    lease.note(ledger.connection, planned_through=day)


def catch_up(ledger: Ledger, covered: float | None) -> None:
    """Apply each node's `catchup` to what was missed since a full engine last ran."""
    downtime.add(ledger.connection, covered, ledger.now)
    pending = instances.matching(
        ledger.connection, states=PENDING, scheduled_within=(covered or 0, ledger.now)
    )
    _, passed_over = split_backlog(pending, ledger.catalog.nodes, covered, ledger.now)
    for instance in passed_over:
        instance.dry_run = DryRun.CATCHUP
    ledger.save(passed_over)
