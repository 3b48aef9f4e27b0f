"""Makes a project the live one, and replans what has not started."""

from collections.abc import Collection, Iterator
from datetime import date
from operator import attrgetter

from sqlalchemy import Connection

from dawnline.core.dispatch.instance import Instance, split_key
from dawnline.core.dispatch.requests import Deploy
from dawnline.core.dispatch.states import PENDING, Cause, DryRun, Hold, State
from dawnline.core.engine.days import Drafter, store_day
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.engine.moved_work import move_work
from dawnline.core.engine.operations import hold_node
from dawnline.core.engine.rollover import roll_over
from dawnline.core.engine.takeovers import find_moved_work
from dawnline.core.engine.tangles import untangle
from dawnline.core.errors import RefusedError
from dawnline.core.forecasting.recording import record_before_deploy
from dawnline.core.planning.horizon import days_between, horizon
from dawnline.core.project.definitions import Node
from dawnline.core.project.names import fold
from dawnline.core.store import catalog, edges, instances, lease
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.catalog import Catalog, Version
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request
from dawnline.core.wording import count

_when = attrgetter("schedule.cron", "timezone")
_shape = attrgetter("schedule.cron", "timezone", "calendar", "valid_from", "valid_until", "after", "previous")
NodeDay = tuple[int, date]


def apply_deploy(ledger: Ledger, deploy: Deploy, request: Request) -> Result:
    old = ledger.catalog
    if old.version and _identical(old, deploy):
        if not deploy.rollback_to:
            catalog.write_files(ledger.connection, old.version, deploy.files)
        return Result(f"nothing differs from version {old.version}")
    if deploy.replaces != old.version:
        live = catalog.read_versions(ledger.connection)[-1]
        raise RefusedError(f"{live.author} deployed version {live.number} after this preview was made")
    record_before_deploy(ledger.connection, old, ledger.now)
    nodes = len(deploy.project.nodes)
    rollback = f"rollback to version {deploy.rollback_to}" if deploy.rollback_to else None
    message = ": ".join(filter(None, (rollback, request.message))) or None
    version = Version(
        old.version + 1, ledger.now, request.user, message, deploy.git_commit, nodes, deploy.git_modified
    )
    moved_work = find_moved_work(ledger.connection, old, deploy.project, ledger.now)
    catalog.write_version(ledger.connection, old, deploy.project, deploy.files, version)
    ledger.reload_catalog()
    new = ledger.catalog
    if old.version:
        _retire(ledger, set(old.numbers.values()) - set(new.numbers.values()))
        reshaped = _reshaped(old, new)
        _replan(ledger, old, reshaped)
        first, last = horizon(new.zones, ledger.now)
        for day in days_between(first, min(last, lease.read(ledger.connection).planned_through or last)):
            store_day(ledger, day, reshaped)
        for number in set(new.numbers.values()) & old.entries.keys():
            if old.entries[number].paused != new.entries[number].paused:
                hold_node(ledger, number, request)
    roll_over(ledger)
    move_work(ledger, moved_work)
    return Result(f"version {version.number} is live, with {count(nodes, 'node')}")


def earlier_definitions(
    connection: Connection, live: Catalog, running: Collection[Attempt]
) -> Iterator[tuple[int, Node]]:
    """Of the attempts that began under another version, by their instances' keys."""
    for version in {attempt.version for attempt in running} - {live.version}:
        project = catalog.read_project(connection, version)
        assert project
        nodes = {fold(name): node for name, node in project.nodes.items()}
        for key in (attempt.instance for attempt in running if attempt.version == version):
            current = live.nodes[split_key(key)[0]]
            if node := nodes.get(fold(current.name)) or nodes.get(fold(current.renamed_from or "")):
                yield key, node


def _identical(old: Catalog, deploy: Deploy) -> bool:
    """The order of parameters counts, as it is the order of a task's arguments."""
    live = old.project
    return live == deploy.project and all(
        list(node.params) == list(live.nodes[name].params) for name, node in deploy.project.nodes.items()
    )


def _reshaped(old: Catalog, new: Catalog) -> set[int]:
    """The nodes whose instances or edges may differ."""
    was_live = set(old.numbers.values())
    changed = {
        name
        for name, number in new.numbers.items()
        if number not in was_live or _shape(old.nodes[number]) != _shape(new.nodes[number])
    }

    def follows_one(node: Node) -> bool:
        return any(edge.node in changed for edge in node.after) or not changed.isdisjoint(node.previous)

    return {
        new.numbers[name] for name, node in new.project.nodes.items() if name in changed or follows_one(node)
    }


def _retire(ledger: Ledger, numbers: Collection[int]) -> None:
    pending = instances.matching(ledger.connection, nodes=numbers, states=PENDING)
    _discard(ledger, [instance.key for instance in pending if not instance.attempts])
    tried = [instance for instance in pending if instance.attempts]
    for instance in tried:
        instance.close(State.KILLED, ledger.now, "killed by a deploy that removed its node")
    ledger.save(tried)


def _discard(ledger: Ledger, keys: list[int]) -> None:
    ledger.touched |= edges.open_children(ledger.connection, keys)
    edges.remove_to_children(ledger.connection, keys)
    ledger.remove(keys)


def _replan(ledger: Ledger, old: Catalog, numbers: set[int]) -> None:
    connection, new = ledger.connection, ledger.catalog
    today = horizon(new.zones, ledger.now)[0]
    pending = instances.matching(connection, nodes=numbers, states=PENDING)
    unsettled = {(instance.node_number, instance.day) for instance in pending}
    days = {day for _, day in unsettled} | set(days_between(*horizon(new.zones, ledger.now)))
    groups: dict[NodeDay, list[Instance]] = {}
    for instance in instances.matching(connection, nodes=numbers, days=days):
        if instance.day >= today or (instance.node_number, instance.day) in unsettled:
            groups.setdefault((instance.node_number, instance.day), []).append(instance)
    # No day runs twice: once one of a node's instances has run, it keeps that day's times.
    redrawn = {pair for pair, group in groups.items() if not any(instance.has_run for instance in group)}
    stored = {instance.key: instance for group in groups.values() for instance in group}
    unstarted = {key for key, instance in stored.items() if not instance.has_run}
    old_edges: dict[int, list[Edge]] = {}
    for edge in edges.to_parents(connection, unstarted):
        old_edges.setdefault(edge.child, []).append(edge)

    drafter = Drafter(ledger, redrawn)
    drafts: dict[NodeDay, list[Instance]] = {pair: [] for pair in groups}
    new_edges: dict[date, list[Edge]] = {}
    for day in sorted(days):
        on_day = [number for number, its_day in groups if its_day == day]
        asked = [n for n in on_day if any(i.cause is not Cause.SCHEDULE for i in groups[n, day])]
        day_drafts, new_edges[day] = drafter.draft(day, on_day, asked)
        for draft in day_drafts:
            drafts[draft.node_number, day].append(draft)

    elsewhere = instances.by_keys(connection, {d.key for ds in drafts.values() for d in ds} - stored.keys())
    # After a change of zone, a new instant may be one that a neighbouring day already has.
    taken = elsewhere.keys() | (stored.keys() - unstarted)
    kept = {each.key: pair for pair, group in groups.items() if pair not in redrawn for each in group}
    replanned: dict[int, Instance] = {}
    heirs: dict[int, int] = {}
    for pair, group in groups.items():
        keeps_days = pair not in redrawn and _when(old.nodes[pair[0]]) != _when(new.nodes[pair[0]])
        for draft, before in _pair_off(drafts[pair], group):
            if draft.key in taken or ((keeper := kept.get(draft.key)) and keeper != pair):
                continue
            replanned[draft.key] = _inherit(draft, before, keeps_days=keeps_days) if before else draft
            heirs[draft.key] = before.key if before else draft.key
    _discard(ledger, sorted(unstarted - replanned.keys()))
    ledger.remove(sorted(unstarted & replanned.keys()))
    ledger.add(list(replanned.values()))
    ledger.add_edges(
        [
            _inherit_edge(edge, old_edges.get(heirs[edge.child], []), past=replanned[edge.child].day < today)
            for day, of_day in new_edges.items()
            for edge in of_day
            if edge.child in replanned and replanned[edge.child].day == day
        ]
    )
    untangle(ledger, replanned)


def _pair_off(drafts: list[Instance], group: list[Instance]) -> list[tuple[Instance, Instance | None]]:
    """Each new instance with the old one whose place it takes, if any."""
    if len(drafts) == len(group):
        return list(zip(drafts, group, strict=True))
    by_key = {instance.key: instance for instance in group}
    alike = len({(each.hold, each.state is State.KILLED, each.cause) for each in group}) == 1
    return [(draft, by_key.get(draft.key) or (group[0] if alike else None)) for draft in drafts]


def _inherit(draft: Instance, before: Instance, *, keeps_days: bool) -> Instance:
    """Keep what people and downtime have done to it."""
    draft.cause, draft.backfill, draft.request = before.cause, before.backfill, before.request
    draft.revision = before.revision
    if before.hold is Hold.FREEZE or before.key == draft.key:
        draft.hold = before.hold
    if before.due < before.scheduled:
        draft.due = min(draft.due, before.due)
    if keeps_days:
        draft.dry_run = before.dry_run
    elif draft.dry_run is not DryRun.CALENDAR:
        if before.cause is not Cause.SCHEDULE or before.dry_run is None:  # its children count on it
            draft.dry_run = None
        elif before.dry_run is DryRun.CATCHUP or (
            before.key == draft.key and before.dry_run is not DryRun.CALENDAR
        ):
            draft.dry_run = before.dry_run
    passed = before.state is State.SUCCEEDED and draft.dry_run and before.key == draft.key
    if before.state is State.KILLED or passed:
        draft.state, draft.reason = before.state, before.reason
        draft.started, draft.finished = before.started, before.finished
    return draft


def _inherit_edge(edge: Edge, before: list[Edge], *, past: bool) -> Edge:
    number = split_key(edge.parent)[0]
    same_node = [each for each in before if split_key(each.parent)[0] == number]
    if not same_node:  # a new parent has no instance on a past day unless somebody asks for one
        return edge._replace(optional=edge.optional or past)
    same = [each for each in same_node if each.parent == edge.parent] or same_node
    return edge._replace(
        optional=edge.optional or all(each.optional for each in same),
        unlinked=all(each.unlinked for each in same),
    )
