"""Hands an old node's unfinished work to its successors, which are the nodes that replace it in a deploy.

For example, a deploy at 03:00 replaces `load`, whose 02:00 instance has failed, with `load_v2`. The 02:00
instance of a new node is normally skipped. Here it must run, and the children of `load` must wait for it.
A "real" instance is one that does its work and is not skipped. find_moved_work.py finds the work to move.
"""

from collections import defaultdict
from datetime import date

from dawnline.core.common.time_zones import day_of
from dawnline.core.engine.day_planning import store_day
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.find_moved_work import DroppedWait, MovedWork, Takeover
from dawnline.core.engine.transaction import EngineTransaction
from dawnline.core.model.definitions import RerunRule
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key, node_number_of
from dawnline.core.model.states import PENDING, AttemptCause, FreezeReason, SkipReason, State
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import backfills, edges, instances, retention
from dawnline.core.store.edges import Edge


def move_work(transaction: EngineTransaction, work: MovedWork) -> None:
    """Apply the takeovers. Call this after the new version is live and its days are planned."""
    _extend_backfills(transaction, work)
    _store_past_days(transaction, work.takeovers)
    made_real = []
    for takeover in work.takeovers:
        made_real += _take_over(transaction, takeover, is_new=takeover.successor in work.new_nodes)
    for wait in work.dropped_waits:
        if wait.successors:
            made_real += _keep_waiting(transaction, wait)
    _follow_real_parents(transaction, made_real)


def _extend_backfills(transaction: EngineTransaction, work: MovedWork) -> None:
    """Add the successors of a backfill's nodes to it, for the days that it has not yet opened."""
    catalog = transaction.catalog
    for backfill in backfills.running_or_failed(transaction.connection):
        names = {name for number in backfill.nodes for name in work.successors.get(number, ())}
        names &= work.new_nodes
        added = {catalog.numbers[name] for name in names if not catalog.project.nodes[name].schedule.manual}
        if added:
            backfill.nodes = sorted({*backfill.nodes, *added})
            backfills.save(transaction.connection, backfill)


def _store_past_days(transaction: EngineTransaction, takeovers: list[Takeover]) -> None:
    """Give a new node its instances on the earlier days that it takes over."""
    catalog = transaction.catalog
    nodes_by_day: dict[date, set[int]] = defaultdict(set)
    for takeover in takeovers:
        entry = catalog.entries[catalog.numbers[takeover.successor]]
        if takeover.unfinished.day < day_of(entry.since, entry.timezone):
            nodes_by_day[takeover.unfinished.day].add(entry.number)
    created: set[int] = set()
    for day, numbers in sorted(nodes_by_day.items()):
        created |= store_day(transaction, day, numbers)
    # As in a backfill, a parent that has no instance on that day is not waited for.
    transaction.save_edges(
        [edge._replace(optional=True) for edge in edges.to_parents(transaction.connection, created)]
    )


def _take_over(transaction: EngineTransaction, takeover: Takeover, *, is_new: bool) -> list[Instance]:
    """Make the successor's matching instances really run. Return the instances that changed."""
    old = takeover.unfinished
    if old.dry_run:
        return []
    number = transaction.catalog.numbers[takeover.successor]
    on_day = {
        each.scheduled: each
        for each in instances.matching(transaction.connection, days=[old.day], nodes=[number])
    }
    changed = []
    for instant in takeover.instants_among(list(on_day)):
        instance = on_day[instant]
        if instance.dry_run is SkipReason.BEFORE_DEPLOY or (is_new and _is_unstarted(instance)):
            _make_real(transaction, instance, old)
            changed.append(instance)
    transaction.save(changed)
    return changed


def _is_unstarted(instance: Instance) -> bool:
    return instance.state in PENDING and not (instance.has_run or instance.dry_run)


def must_freeze(old: Instance, rule: RerunRule) -> bool:
    """Return whether the instance that takes over from `old` waits for a person to unfreeze it."""
    return old.hold is not None or (old.attempts > 0 and old.has_begun_work and rule is RerunRule.NEVER)


def _make_real(transaction: EngineTransaction, instance: Instance, old: Instance | None) -> None:
    """Make the instance run. If it takes over from `old`, copy what people have asked of `old`."""
    instance.dry_run = None
    instance.revision += 1
    if instance.state is State.SUCCEEDED:
        instance.reopen(instance.cause)
    if transaction.catalog.entries[instance.node_number].paused:
        instance.hold = instance.hold or FreezeReason.PAUSE
    if old is None:
        return
    if must_freeze(old, transaction.catalog.nodes[instance.node_number].rerun):
        instance.hold = instance.hold or FreezeReason.FREEZE
    # If a person asked for the old instance to run early, the new one does too.
    if old.due < old.scheduled:
        instance.due = min(instance.due, old.due)
    # Work that had begun, or that a person asked for, is never skipped after downtime.
    if old.backfill is not None:
        instance.cause = AttemptCause.BACKFILL
        instance.backfill = instance.request = old.backfill
    elif old.attempts or old.cause is not AttemptCause.SCHEDULE:
        instance.cause = AttemptCause.RUN


def _keep_waiting(transaction: EngineTransaction, wait: DroppedWait) -> list[Instance]:
    """Make the child wait for a successor, even if their schedules differ. Return the parents made real."""
    connection = transaction.connection
    catalog = transaction.catalog
    successors = {catalog.numbers[name] for name in wait.successors}
    children = _children_after_deploy(transaction, wait)
    for child in children:
        if child.has_run:
            _relink(transaction, child, wait, successors)
    successor_edges = [
        edge
        for edge in edges.to_parents(connection, [child.key for child in children])
        if node_number_of(edge.parent) in successors and not edge.unlinked
    ]
    parents = instances.by_keys(connection, [edge.parent for edge in successor_edges])
    if not retention.is_purged(connection, wait.child.day):
        missing = [
            edge
            for edge in successor_edges
            if edge.parent not in parents and edge.kind is EdgeKind.SAME_CYCLE
        ]
        transaction.save_edges([edge._replace(optional=False) for edge in missing])
    skipped = [parent for parent in parents.values() if parent.dry_run is SkipReason.BEFORE_DEPLOY]
    # If all the new parents are skipped, the child would start without its data. So they must really run.
    if len(skipped) < len(parents) or wait.parent_is_skipped:
        return []
    for parent in skipped:
        _make_real(transaction, parent, None)
    transaction.save(skipped)
    return skipped


def _children_after_deploy(transaction: EngineTransaction, wait: DroppedWait) -> list[Instance]:
    """Find the child again, because the deploy may have renamed its node or changed its time."""
    numbers = [transaction.catalog.numbers[name] for name in wait.children]
    found = instances.matching(transaction.connection, days=[wait.child.day], nodes=numbers, states=PENDING)
    same_time = [child for child in found if child.scheduled == wait.child.scheduled]
    return same_time or [child for child in found if not child.has_run]


def _relink(transaction: EngineTransaction, child: Instance, wait: DroppedWait, successors: set[int]) -> None:
    """Link the child to the successors in place of its old parent. A deploy does not replan it once run."""
    connection = transaction.connection
    catalog = transaction.catalog
    stored = {edge.parent: edge for edge in edges.to_parents(connection, [child.key])}
    if wait.parent in stored:
        transaction.save_edges([stored[wait.parent]._replace(unlinked=True)])
    planner = Planner(catalog.project, instances.stored_instants_reader(connection, catalog.numbers))
    new_edges = []
    for planned in planner.plan(child.day, [catalog.entries[child.node_number].name]):
        if planned.scheduled != child.scheduled:
            continue
        for name, scheduled, kind in planned.parents:
            parent = instance_key(catalog.numbers[name], scheduled)
            if catalog.numbers[name] in successors and parent not in stored:
                new_edges.append(Edge(child.key, parent, kind, optional=True))
    transaction.add_edges(new_edges)
    break_deadlocks(transaction, [child.key])


def _follow_real_parents(transaction: EngineTransaction, made_real: list[Instance]) -> None:
    """Run each new child that was skipped only because of its parents, if no skipped parent is left."""
    connection = transaction.connection
    entries = transaction.catalog.entries
    while made_real:
        keys = edges.open_children(connection, [parent.key for parent in made_real])
        made_real = []
        for child in instances.by_keys(connection, keys).values():
            if (
                child.dry_run is not SkipReason.BEFORE_DEPLOY
                or child.scheduled < entries[child.node_number].since
            ):
                continue
            parent_edges = edges.to_parents(connection, [child.key])
            parent_keys = [edge.parent for edge in parent_edges if edge.kind is not EdgeKind.PREVIOUS]
            parents = instances.by_keys(connection, parent_keys).values()
            if all(parent.dry_run is not SkipReason.BEFORE_DEPLOY for parent in parents):
                child.dry_run = None
                made_real.append(child)
        transaction.save(made_real)
