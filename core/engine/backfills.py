"""Runs a range of days, resetting each only when its turn comes."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import Connection

from dawnline.core.dispatch.instance import Instance
from dawnline.core.dispatch.operations import Action, Objection, perform, rerun_action
from dawnline.core.dispatch.requests import Backfill, CancelBackfill
from dawnline.core.dispatch.states import ACTIVE, FINISHED, OPEN, PENDING, UNSUCCESSFUL, Cause, State
from dawnline.core.engine.changed_values import forget_values
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.engine.operations import keep_order, rule_of
from dawnline.core.engine.runs import Chosen, gather, make_real
from dawnline.core.errors import RefusedError, UsageError
from dawnline.core.planning.horizon import horizon
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.planning.planner import Planner
from dawnline.core.project.definitions import RerunRule
from dawnline.core.project.limits import BACKFILL_DAYS
from dawnline.core.store import backfills, edges, instances, purging
from dawnline.core.store.backfills import BackfillState, Member, StoredBackfill
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request
from dawnline.core.wording import count


@cache
def _instance_json() -> TypeAdapter[Instance]:
    return TypeAdapter(Instance)


def nodes_of(connection: Connection, backfill: Backfill, catalog: Catalog, now: float) -> list[int]:
    """The numbers of those that it runs. Raises if it makes no sense."""
    first, last = backfill.first, backfill.last
    if first > last:
        raise UsageError(f"the first day, {first}, is after the last, {last}")
    if (last - first).days >= BACKFILL_DAYS:
        raise UsageError(f"a backfill may span at most {BACKFILL_DAYS} days")
    if last >= horizon(catalog.zones, now)[1]:
        raise UsageError(f"{last} has not come yet; `dawnline run --day {last} --now` runs a day early")
    chosen = Chosen.of(backfill.selection, catalog)
    numbers = sorted(n for n in chosen.numbers if n in chosen.named or not catalog.nodes[n].schedule.manual)
    if backfill.reverse and first < last:
        _refuse_edges_across_days(catalog, numbers, (first, last))
    for day in purging.purged_days(connection, first, last):
        _refuse_unknown_reruns(connection, catalog, numbers, day)
    return numbers


def _refuse_unknown_reruns(connection: Connection, catalog: Catalog, numbers: list[int], day: date) -> None:
    guarded = {number for number in numbers if catalog.nodes[number].rerun is not RerunRule.ALWAYS}
    if guarded:
        guarded -= {each.node_number for each in instances.matching(connection, days=[day], nodes=guarded)}
    if guarded:
        node = catalog.nodes[min(guarded)]
        raise RefusedError(
            f"{node.name} has `rerun: {node.rerun}`, and retention has deleted what it did on {day}:"
            " leave out the node or the day"
        )


def _refuse_edges_across_days(catalog: Catalog, numbers: list[int], days: Iterable[date]) -> None:
    names, project = {catalog.entries[number].name for number in numbers}, catalog.project
    for day in days:
        for planned in Planner(project).plan(day, names, manual=names):
            for parent, scheduled, _ in planned.parents:
                if parent in names and day_of(scheduled, project.nodes[parent].timezone) != day:
                    raise RefusedError(
                        f"--reverse is refused: {planned.node} waits for {parent} of another day, "
                        "so the days must run in order"
                    )


def action_in_backfill(instance: Instance, catalog: Catalog) -> Action | Objection:
    """What is already under way counts as it is: a backfill kills nothing."""
    return Action.WAIT if instance.state in OPEN else rerun_action(instance, rule_of(catalog, instance))


def apply_backfill(ledger: Ledger, ask: Backfill, request: Request) -> Result:
    numbers = nodes_of(ledger.connection, ask, ledger.catalog, ledger.now)
    backfill = StoredBackfill(
        request.id, ask.first, ask.last, ask.parallel, ask.reverse, numbers, BackfillState.RUNNING, 0, []
    )
    backfill.fresh_params = ask.fresh_params
    backfills.add(ledger.connection, backfill)
    return Result(
        f"backfill {request.id}: {count(len(backfill.days), 'day')} of {count(len(numbers), 'node')}"
    )


def backfill_numbered(connection: Connection, request: int) -> StoredBackfill:
    if (backfill := backfills.read(connection, request)) is None:
        raise UsageError(f"there is no backfill {request}; `dawnline backfills` lists them")
    return backfill


def open_instances(connection: Connection, backfill: StoredBackfill) -> list[Instance]:
    return instances.matching(connection, days=backfill.open_days, nodes=backfill.nodes)


class Backfills:
    """Remembers what each open day still waits for, so that a tick need not read it."""

    def __init__(self) -> None:
        self.due = False  # whether `advance` has something to do
        self._awaited: list[set[int]] = []

    def notice(self, changed: Iterable[Instance]) -> None:
        for instance in changed if self._awaited else ():
            for keys in self._awaited:
                if instance.state in FINISHED and instance.key in keys:
                    keys.remove(instance.key)
                    self.due |= not keys or instance.state in UNSUCCESSFUL

    def advance(self, ledger: Ledger) -> bool:
        """Close the days that are done, and open the next. Returns whether any backfill changed."""
        self.due, self._awaited, changed = False, [], False
        for backfill in backfills.running(ledger.connection):
            before = replace(backfill)
            self._awaited += _advance(ledger, backfill)
            if backfill != before:
                backfills.save(ledger.connection, backfill)
                changed = True
        return changed


def _advance(ledger: Ledger, backfill: StoredBackfill) -> list[set[int]]:
    days = backfill.days
    while True:
        found = [i for i in open_instances(ledger.connection, backfill) if i.state is not State.SUCCEEDED]
        unfinished = {instance.day for instance in found}
        backfills.forget_members(ledger.connection, backfill.request, set(backfill.open_days) - unfinished)
        backfill.open_days = [day for day in backfill.open_days if day in unfinished]
        if any(instance.state in UNSUCCESSFUL for instance in found):
            backfill.state = BackfillState.FAILED
            return []
        turns = days[backfill.days_opened :][: backfill.parallel - len(unfinished)]
        if not turns:
            backfill.state = BackfillState.RUNNING if unfinished else BackfillState.SUCCEEDED
            return [{instance.key for instance in found if instance.day == day} for day in unfinished]
        for day in turns:
            _open(ledger, backfill, day)
        backfill.open_days, backfill.days_opened = (
            backfill.open_days + turns,
            backfill.days_opened + len(turns),
        )


def _open(ledger: Ledger, backfill: StoredBackfill, day: date) -> None:
    catalog = ledger.catalog
    live = frozenset(number for number in backfill.nodes if catalog.entries[number].live)
    found, created = gather(ledger, day, Chosen(live, live))
    members, taken, left_out, refreshed = [], [], [], []
    for instance in found:
        before = None if instance.key in created else _instance_json().dump_json(instance).decode()
        action = action_in_backfill(instance, catalog)
        if isinstance(action, Objection):
            left_out.append(instance)
            continue
        if backfill.fresh_params and instance.values and instance.state not in ACTIVE:
            forget_values(ledger, instance)
            refreshed.append(instance)
        if action is Action.RERUN:
            perform(action, instance, ledger.now, "", paused=catalog.entries[instance.node_number].paused)
        # One that was going to run anyway keeps its place among scheduled work.
        if make_real(instance, Cause.BACKFILL) or action is Action.RERUN or before is None:
            instance.cause, instance.backfill, instance.request = (
                Cause.BACKFILL,
                backfill.request,
                backfill.request,
            )
            members.append(Member(backfill.request, day, instance.key, instance.attempts, before))
            taken.append(instance)
    keys = [instance.key for instance in taken]
    ledger.save([*refreshed, *taken])
    backfills.add_members(ledger.connection, members)
    edges.remove_to_parents(ledger.connection, keys, EdgeKind.ORDER)
    keep_order(ledger, keys, left_out)


def unstarted(
    connection: Connection, request: int
) -> tuple[StoredBackfill, list[tuple[Instance, str | None]]]:
    """What cancelling a backfill would restore, each with how it stood before. Raises if it is over."""
    backfill = backfill_numbered(connection, request)
    members = {member.instance: member for member in backfills.members_of(connection, request)}
    found = []
    for instance in open_instances(connection, backfill):
        # One that a deploy has given a new time has no record, and has never run.
        member = members.get(instance.key) or Member(request, instance.day, instance.key, 0, None)
        if (
            instance.state in PENDING
            and instance.backfill == request
            and instance.attempts == member.attempts
        ):
            found.append((instance, member.before))
    if backfill.state is not BackfillState.RUNNING and not found:
        raise RefusedError(f"backfill {request} has already ended ({backfill.state})")
    return backfill, found


def apply_cancel(ledger: Ledger, cancel: CancelBackfill, request: Request) -> Result:
    backfill, found = unstarted(ledger.connection, cancel.backfill)
    created = {instance.key for instance, before in found if before is None}
    # A node has all of a day's instances or none, so the rest of a day that it has begun cannot be removed.
    begun = {
        (i.node_number, i.day) for i in open_instances(ledger.connection, backfill) if i.key not in created
    }
    restored = []
    for instance, before in found:
        if before is not None:
            earlier = _instance_json().validate_json(before)
            hold = instance.hold if earlier.state is not State.SUCCEEDED else None
            restored.append(replace(earlier, hold=hold, revision=instance.revision + 1))
        elif (instance.node_number, instance.day) in begun:
            instance.close(State.KILLED, ledger.now, f"its backfill was cancelled by {request.user}")
            restored.append(instance)
    ledger.save(restored)
    edges.remove_to_parents(ledger.connection, [instance.key for instance in restored], EdgeKind.ORDER)
    ledger.remove(created - {instance.key for instance in restored})
    backfills.forget_members(ledger.connection, backfill.request, backfill.open_days)
    backfills.save(ledger.connection, replace(backfill, state=BackfillState.CANCELLED))
    return Result(f"{count(len(found))} restored", [instance.key for instance, _ in found])
