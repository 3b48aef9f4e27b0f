"""Applies a deploy: stores the new version, and plans again the instances that have not started."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date
from operator import attrgetter

from sqlalchemy import Connection

from dawnline.core.baselines.live.recording import record_before_deploy
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.names import fold
from dawnline.core.common.wording import count
from dawnline.core.engine.apply_moved_work import move_work
from dawnline.core.engine.day_planning import DayPlanner, store_day
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.find_moved_work import find_moved_work
from dawnline.core.engine.missed_days import store_missed
from dawnline.core.engine.operations import sync_pause
from dawnline.core.engine.pauses import follow_renames
from dawnline.core.engine.rollover import roll_over
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.engine.trigger_relinking import TriggeredWaits
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Node, Project
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import is_scheduled_key, node_number_of
from dawnline.core.model.requests import Deploy
from dawnline.core.model.states import OPEN, PENDING, AttemptCause, FreezeReason, SkipReason, State
from dawnline.core.scheduling.horizon import days_between, horizon
from dawnline.core.scheduling.successors import find_successors
from dawnline.core.store import catalog, edges, instances, lease
from dawnline.core.store.catalog import Catalog, Version
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request

_timing = attrgetter("schedule.cron", "timezone")
# These fields of a node decide which instances and edges it has.
_plan_fields = attrgetter(
    "schedule.cron", "timezone", "calendar", "valid_from", "valid_until", "after", "previous"
)
NodeDay = tuple[int, date]  # a node's number and a day


def apply_deploy(transaction: EngineTransaction, deploy: Deploy, request: Request) -> RequestResult:
    old = transaction.catalog
    _claim_state(transaction.connection, deploy)
    if old.version and _identical(old, deploy):
        if not deploy.rollback_to:
            catalog.write_files(transaction.connection, old.version, deploy.files)
        if deploy.project.settings.records_uses and not old.settings.records_uses:
            catalog.write_settings(transaction.connection, old.version, deploy.project.settings)
            transaction.reload_catalog()
        return RequestResult(f"nothing differs from version {old.version}")
    if deploy.replaces != old.version:
        live = catalog.read_versions(transaction.connection)[-1]
        raise RefusedError(f"{live.author} deployed version {live.number} after this preview was made")
    if transaction.missed_days():
        store_missed(transaction, _nodes_with_changing_plans(old, deploy.project))
    record_before_deploy(transaction.connection, old, transaction.now)
    node_count = len(deploy.project.nodes)
    rollback = f"rollback to version {deploy.rollback_to}" if deploy.rollback_to else None
    message = ": ".join(filter(None, (rollback, request.message))) or None
    version = Version(
        old.version + 1,
        transaction.now,
        request.user,
        message,
        deploy.git_commit,
        node_count,
        deploy.git_modified,
    )
    moved_work = find_moved_work(transaction.connection, old, deploy.project, transaction.now)
    triggered_waits = TriggeredWaits.read(transaction)
    catalog.write_version(transaction.connection, old, deploy.project, deploy.files, version)
    transaction.reload_catalog()
    new = transaction.catalog
    if old.version:
        _remove_pending(transaction, set(old.numbers.values()) - set(new.numbers.values()))
        changed_nodes = _nodes_to_replan(old, new)
        _replan(transaction, old, changed_nodes)
        _reload_open_instances(transaction, old, changed_nodes)
        first, last = horizon(new.zones, transaction.now)
        planned_through = lease.read(transaction.connection).planned_through or last
        for day in days_between(first, min(last, planned_through)):
            store_day(transaction, day, changed_nodes)
        for number in set(new.numbers.values()) & old.entries.keys():
            if old.entries[number].paused != new.entries[number].paused:
                sync_pause(transaction, number, request)
        follow_renames(transaction, old)
    roll_over(transaction)
    move_work(transaction, moved_work)
    triggered_waits.relink(transaction)
    return RequestResult(f"version {version.number} is live, with {count(node_count, 'node')}")


def _claim_state(connection: Connection, deploy: Deploy) -> None:
    """Record whose state this is. Two environments may have opened the same database while it was empty."""
    name = deploy.project.settings.environment
    owner = lease.read(connection).environment
    if owner not in (None, name, deploy.renamed_environment):
        raise RefusedError(f"this state belongs to the environment {owner}, but the deploy is not for it")
    lease.set_fields(connection, environment=name)


def earlier_definitions(
    connection: Connection, live: Catalog, running: Collection[Attempt]
) -> Iterator[tuple[int, Node]]:
    """Yield the instance's key and the node's old definition, for attempts from an earlier version."""
    for version in {attempt.version for attempt in running} - {live.version}:
        project = catalog.read_project(connection, version)
        assert project
        nodes = {fold(name): node for name, node in project.nodes.items()}
        for key in (attempt.instance for attempt in running if attempt.version == version):
            number = node_number_of(key)
            current = live.nodes[number]
            if node := nodes.get(fold(current.name)) or nodes.get(fold(current.renamed_from or "")):
                yield key, node


def _identical(old: Catalog, deploy: Deploy) -> bool:
    """Return whether nothing differs. The order of parameters counts, as it is the order of arguments."""
    live = old.project
    return live == deploy.project and all(
        list(node.params) == list(live.nodes[name].params) for name, node in deploy.project.nodes.items()
    )


def _nodes_with_changing_plans(old: Catalog, new: Project) -> set[int]:
    """Return the nodes whose pending instances the deploy replaces, or moves to other nodes."""
    removed = old.numbers.keys() - new.nodes.keys()
    changed = {
        name
        for name, number in old.numbers.items()
        if name not in removed and _plan_fields(old.nodes[number]) != _plan_fields(new.nodes[name])
    }
    changed |= removed & (find_successors(old.project, new).keys() | old.renames_in(new).keys())
    return {old.numbers[name] for name in changed}


def _nodes_to_replan(old: Catalog, new: Catalog) -> set[int]:
    """Return the numbers of the nodes whose instances or edges may differ."""
    was_live = set(old.numbers.values())
    changed = {
        name
        for name, number in new.numbers.items()
        if number not in was_live or _plan_fields(old.nodes[number]) != _plan_fields(new.nodes[number])
    }

    def has_changed_parent(node: Node) -> bool:
        return any(edge.node in changed for edge in node.after) or not changed.isdisjoint(node.previous)

    return {
        new.numbers[name]
        for name, node in new.project.nodes.items()
        if name in changed or has_changed_parent(node)
    }


def _reload_open_instances(transaction: EngineTransaction, old: Catalog, replanned: set[int]) -> None:
    """Reload the open instances that may now wait for other things: by `run_if`, or to read a result."""
    new = transaction.catalog
    kept = set(new.numbers.values()) & old.entries.keys()
    numbers = {number for number in kept if old.nodes[number].run_if is not new.nodes[number].run_if}
    numbers.update(number for number in replanned if new.nodes[number].reads_results)
    found = instances.matching(transaction.connection, nodes=numbers, states=OPEN, triggered=True)
    transaction.keys_to_reload.update(instance.key for instance in found)


def _remove_pending(transaction: EngineTransaction, numbers: Collection[int]) -> None:
    """Delete the pending instances of removed nodes.

    An instance is killed instead if it has attempts, was triggered, or is an item of a loop.
    """
    pending = instances.matching(
        transaction.connection, nodes=numbers, states=PENDING, triggered=True, items=True
    )
    only_planned = {each.key for each in pending if not each.attempts and is_scheduled_key(each.key)}
    _discard(transaction, sorted(only_planned))
    killed = [instance for instance in pending if instance.key not in only_planned]
    for instance in killed:
        instance.close(State.KILLED, transaction.now, "killed by a deploy that removed its node")
    transaction.save(killed)


def _discard(transaction: EngineTransaction, keys: list[int]) -> None:
    """Delete instances with all their edges, so that their children stop waiting for them."""
    transaction.keys_to_reload |= edges.open_children(transaction.connection, keys)
    edges.remove_to_children(transaction.connection, keys)
    transaction.remove(keys)


def _replan(transaction: EngineTransaction, old: Catalog, numbers: set[int]) -> None:
    """Replace the instances of these nodes that have not run, and their edges, with the new version's."""
    today, last_day = horizon(transaction.catalog.zones, transaction.now)
    groups = _groups_to_replan(transaction.connection, numbers, today, last_day)
    # No day runs twice: once one of a node's instances has run, the node keeps that day's times.
    rescheduled = {
        node_day for node_day, group in groups.items() if not any(each.is_decided for each in group)
    }
    unstarted = {instance.key for group in groups.values() for instance in group if not instance.is_decided}
    old_edges: dict[int, list[Edge]] = defaultdict(list)
    for edge in edges.to_parents(transaction.connection, unstarted):
        old_edges[edge.child].append(edge)

    drafts, draft_edges = _draft_groups(DayPlanner(transaction, rescheduled), groups)
    # After a change of zone, a new instant may be one that a neighbouring day already has.
    draft_keys = {draft.key for group in drafts.values() for draft in group}
    already_stored = instances.by_keys(transaction.connection, draft_keys - unstarted).keys()
    node_day_of_kept = {
        each.key: node_day for node_day in groups.keys() - rescheduled for each in groups[node_day]
    }
    replanned: dict[int, Instance] = {}
    old_keys: dict[int, int] = {}  # for each new instance, the key of the old instance that it replaces
    for node_day, group in groups.items():
        number, _ = node_day
        has_new_timing = _timing(old.nodes[number]) != _timing(transaction.catalog.nodes[number])
        keeps_old_timing = has_new_timing and node_day not in rescheduled
        for draft, replaced in _pair_with_old(drafts[node_day], group):
            is_kept_on_other_day = node_day_of_kept.get(draft.key, node_day) != node_day
            if draft.key in already_stored or is_kept_on_other_day:
                continue
            if replaced:
                _inherit(draft, replaced, keeps_old_timing=keeps_old_timing)
            replanned[draft.key] = draft
            old_keys[draft.key] = replaced.key if replaced else draft.key

    new_edges = []
    for day, edges_of_day in draft_edges.items():
        for edge in edges_of_day:
            if edge.child in replanned and replanned[edge.child].day == day:
                new_edges.append(_inherit_edge(edge, old_edges[old_keys[edge.child]], past=day < today))
    _discard(transaction, sorted(unstarted - replanned.keys()))
    transaction.remove(sorted(unstarted & replanned.keys()))
    transaction.add(list(replanned.values()))
    transaction.add_edges(new_edges)
    break_deadlocks(transaction, replanned)


def _groups_to_replan(
    connection: Connection, numbers: set[int], today: date, last_day: date
) -> dict[NodeDay, list[Instance]]:
    """Return the nodes' instances from today on, and those of earlier days on which a node is pending."""
    pending = instances.matching(connection, nodes=numbers, states=PENDING)
    unfinished = {(instance.node_number, instance.day) for instance in pending}
    days = {day for _, day in unfinished} | set(days_between(today, last_day))
    groups: dict[NodeDay, list[Instance]] = {}
    for instance in instances.matching(connection, nodes=numbers, days=days):
        node_day = (instance.node_number, instance.day)
        if instance.day >= today or node_day in unfinished:
            groups.setdefault(node_day, []).append(instance)
    return groups


def _draft_groups(
    planner: DayPlanner, groups: dict[NodeDay, list[Instance]]
) -> tuple[dict[NodeDay, list[Instance]], dict[date, list[Edge]]]:
    """Plan the same nodes and days with the new version. Return the instances, and each day's edges."""
    drafts: dict[NodeDay, list[Instance]] = {node_day: [] for node_day in groups}
    edges_by_day: dict[date, list[Edge]] = {}
    for day in sorted({day for _, day in groups}):
        numbers = [number for number, its_day in groups if its_day == day]
        # A manual node is planned only if a person had asked for it on that day.
        requested = [
            number
            for number in numbers
            if any(instance.cause is not AttemptCause.SCHEDULE for instance in groups[number, day])
        ]
        drafts_of_day, edges_by_day[day] = planner.draft(day, numbers, requested)
        for draft in drafts_of_day:
            drafts[draft.node_number, day].append(draft)
    return drafts, edges_by_day


def _pair_with_old(drafts: list[Instance], group: list[Instance]) -> list[tuple[Instance, Instance | None]]:
    """Pair each new instance with the old one whose place it takes, if there is one."""
    if len(drafts) == len(group):
        return list(zip(drafts, group, strict=True))
    by_key = {instance.key: instance for instance in group}
    # If all the old instances were treated alike, such as all frozen, any of them can stand for the rest.
    are_alike = len({(each.hold, each.state is State.KILLED, each.cause) for each in group}) == 1
    fallback = group[0].copy() if are_alike else None
    if fallback:  # A full refresh deletes rows, so it is never passed on to other times.
        fallback.set_full_refresh(False)
    return [(draft, by_key.get(draft.key, fallback)) for draft in drafts]


def _inherit(draft: Instance, old: Instance, *, keeps_old_timing: bool) -> None:
    """Copy the old instance's freeze, kill, skip, early start, backfill and full refresh to the new one."""
    draft.cause = old.cause
    draft.backfill = old.backfill
    draft.request = old.request
    draft.revision = old.revision
    draft.set_full_refresh(old.wants_full_refresh)
    if old.hold is FreezeReason.FREEZE or old.key == draft.key:
        draft.hold = old.hold
    if old.due < old.scheduled:
        draft.due = min(draft.due, old.due)
    if keeps_old_timing:
        draft.dry_run = old.dry_run
    elif draft.dry_run is not SkipReason.CALENDAR:
        if old.cause is not AttemptCause.SCHEDULE or old.dry_run is None:
            # The old instance was going to really run, and its children rely on that.
            draft.dry_run = None
        elif old.dry_run is SkipReason.CATCHUP or (
            old.key == draft.key and old.dry_run is not SkipReason.CALENDAR
        ):
            draft.dry_run = old.dry_run
    stays_skipped = old.state is State.SUCCEEDED and draft.dry_run and old.key == draft.key
    if old.state is State.KILLED or stays_skipped:
        draft.state = old.state
        draft.reason = old.reason
        draft.started = old.started
        draft.finished = old.finished


def _inherit_edge(edge: Edge, old_edges: list[Edge], *, past: bool) -> Edge:
    """Make a new edge optional or unlinked if the child's old edges to the same node were."""
    number = node_number_of(edge.parent)
    same_node = [each for each in old_edges if node_number_of(each.parent) == number]
    if not same_node:  # a new parent has no instance on a past day unless somebody asks for one
        return edge._replace(optional=edge.optional or past)
    matching = [each for each in same_node if each.parent == edge.parent] or same_node
    return edge._replace(
        optional=edge.optional or all(each.optional for each in matching),
        unlinked=all(each.unlinked for each in matching),
    )
