"""Makes the nodes that take over unfinished work really run, and makes the children wait for them."""

from collections import defaultdict
from datetime import date

from dawnline.core.dispatch.instance import Instance, instance_key, split_key
from dawnline.core.dispatch.states import PENDING, Cause, DryRun, Hold, State
from dawnline.core.engine.days import store_day
from dawnline.core.engine.ledger import Ledger
from dawnline.core.engine.takeovers import DroppedWait, MovedWork, Takeover
from dawnline.core.engine.tangles import untangle
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.planning.planner import Planner
from dawnline.core.project.definitions import RerunRule
from dawnline.core.store import backfills, edges, instances, purging
from dawnline.core.store.edges import Edge


def move_work(ledger: Ledger, work: MovedWork) -> None:
    """Call this once the new version is live and its days are planned."""
    _extend_backfills(ledger, work)
    _store_past_days(ledger, work.takeovers)
    made_real = []
    for takeover in work.takeovers:
        made_real += _take_over(ledger, takeover, is_new=takeover.successor in work.new_nodes)
    for wait in work.dropped_waits:
        if wait.successors:
            made_real += _keep_waiting(ledger, wait)
    _follow_real_parents(ledger, made_real)


def _extend_backfills(ledger: Ledger, work: MovedWork) -> None:
    """The days that a backfill has yet to open need the successors of its nodes too."""
    catalog = ledger.catalog
    for backfill in backfills.running(ledger.connection):
        names = {name for number in backfill.nodes for name in work.successors.get(number, ())}
        names &= work.new_nodes
        new = {catalog.numbers[name] for name in names if not catalog.project.nodes[name].schedule.manual}
        if new:
            backfill.nodes = sorted({*backfill.nodes, *new})
            backfills.save(ledger.connection, backfill)


def _store_past_days(ledger: Ledger, takeovers: list[Takeover]) -> None:
    """Give a new node its instances on the earlier days that it takes over."""
    catalog = ledger.catalog
    wanted: dict[date, set[int]] = defaultdict(set)
    for takeover in takeovers:
        entry = catalog.entries[catalog.numbers[takeover.successor]]
        if takeover.unfinished.day < day_of(entry.since, entry.timezone):
            wanted[takeover.unfinished.day].add(entry.number)
    created: set[int] = set()
    for day, numbers in sorted(wanted.items()):
        created |= store_day(ledger, day, numbers)
    # As in a backfill, a parent that has no instance on that day is not waited for.
    ledger.save_edges([edge._replace(optional=True) for edge in edges.to_parents(ledger.connection, created)])


def _take_over(ledger: Ledger, takeover: Takeover, *, is_new: bool) -> list[Instance]:
    old = takeover.unfinished
    if old.dry_run:
        return []
    number = ledger.catalog.numbers[takeover.successor]
    on_day = {
        each.scheduled: each for each in instances.matching(ledger.connection, days=[old.day], nodes=[number])
    }
    changed = []
    for instant in takeover.instants_among(list(on_day)):
        instance = on_day[instant]
        if instance.dry_run is DryRun.BEFORE_DEPLOY or (is_new and _is_unstarted(instance)):
            _make_real(ledger, instance, old)
            changed.append(instance)
    ledger.save(changed)
    return changed


def _is_unstarted(instance: Instance) -> bool:
    return instance.state in PENDING and not (instance.has_run or instance.dry_run)


def must_freeze(old: Instance, rule: RerunRule) -> bool:
    """Return whether the instance that takes over from `old` waits for a person to unfreeze it."""
    return old.hold is not None or (old.attempts > 0 and rule is RerunRule.NEVER)


def _make_real(ledger: Ledger, instance: Instance, old: Instance | None) -> None:
    instance.dry_run = None
    instance.revision += 1
    if instance.state is State.SUCCEEDED:
        instance.reopen(instance.cause)
    if ledger.catalog.entries[instance.node_number].paused:
        instance.hold = instance.hold or Hold.PAUSE
    if old is None:
        return
    if must_freeze(old, ledger.catalog.nodes[instance.node_number].rerun):
        instance.hold = instance.hold or Hold.FREEZE
    if old.due < old.scheduled:
        instance.due = min(instance.due, old.due)
    # Work that had begun, or that a person asked for, is never skipped after downtime.
    if old.backfill is not None:
        instance.cause, instance.backfill, instance.request = Cause.BACKFILL, old.backfill, old.backfill
    elif old.attempts or old.cause is not Cause.SCHEDULE:
        instance.cause = Cause.RUN


def _keep_waiting(ledger: Ledger, wait: DroppedWait) -> list[Instance]:
    """Make sure that the child waits for a successor, even where the two schedules differ."""
    connection, catalog = ledger.connection, ledger.catalog
    successors = {catalog.numbers[name] for name in wait.successors}
    children = _children_after_deploy(ledger, wait)
    for child in children:
        if child.has_run:
            _relink(ledger, child, wait, successors)
    links = [
        edge
        for edge in edges.to_parents(connection, [child.key for child in children])
        if split_key(edge.parent)[0] in successors and not edge.unlinked
    ]
    parents = instances.by_keys(connection, [edge.parent for edge in links])
    if not purging.is_purged(connection, wait.child.day):
        missing = [edge for edge in links if edge.parent not in parents and edge.kind is EdgeKind.SAME_CYCLE]
        ledger.save_edges([edge._replace(optional=False) for edge in missing])
    skipped = [parent for parent in parents.values() if parent.dry_run is DryRun.BEFORE_DEPLOY]
    if len(skipped) < len(parents) or wait.parent_is_skipped:
        return []
    for parent in skipped:
        _make_real(ledger, parent, None)
    ledger.save(skipped)
    return skipped


def _children_after_deploy(ledger: Ledger, wait: DroppedWait) -> list[Instance]:
    """The deploy may have renamed the child's node, or changed its time."""
    numbers = [ledger.catalog.numbers[name] for name in wait.children]
    found = instances.matching(ledger.connection, days=[wait.child.day], nodes=numbers, states=PENDING)
    same_time = [child for child in found if child.scheduled == wait.child.scheduled]
    return same_time or [child for child in found if not child.has_run]


def _relink(ledger: Ledger, child: Instance, wait: DroppedWait, successors: set[int]) -> None:
    """A child that has run is not planned again, so replace its edge here."""
    connection, catalog = ledger.connection, ledger.catalog
    stored = {edge.parent: edge for edge in edges.to_parents(connection, [child.key])}
    if wait.parent in stored:
        ledger.save_edges([stored[wait.parent]._replace(unlinked=True)])
    planner = Planner(catalog.project, instances.kept_instants(connection, catalog.numbers))
    new_edges = []
    for planned in planner.plan(child.day, [catalog.entries[child.node_number].name]):
        for name, scheduled, kind in planned.parents if planned.scheduled == child.scheduled else ():
            parent = instance_key(catalog.numbers[name], scheduled)
            if catalog.numbers[name] in successors and parent not in stored:
                new_edges.append(Edge(child.key, parent, kind, optional=True))
    ledger.add_edges(new_edges)
    untangle(ledger, [child.key])


def _follow_real_parents(ledger: Ledger, made_real: list[Instance]) -> None:
    """A new child was skipped only because its parent was. It runs if no skipped parent is left."""
    connection, entries = ledger.connection, ledger.catalog.entries
    while made_real:
        keys = edges.open_children(connection, [parent.key for parent in made_real])
        made_real = []
        for child in instances.by_keys(connection, keys).values():
            if (
                child.dry_run is not DryRun.BEFORE_DEPLOY
                or child.scheduled < entries[child.node_number].since
            ):
                continue
            links = [
                e.parent for e in edges.to_parents(connection, [child.key]) if e.kind is not EdgeKind.PREVIOUS
            ]
            if all(
                p.dry_run is not DryRun.BEFORE_DEPLOY for p in instances.by_keys(connection, links).values()
            ):
                child.dry_run = None
                made_real.append(child)
        ledger.save(made_real)
