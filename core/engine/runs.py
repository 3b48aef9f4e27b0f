"""Applies a person's request to run a day."""

from dataclasses import dataclass
from datetime import date

from dawnline.core.baselines.live.recording import record_finishes
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.wording import count
from dawnline.core.engine.day_planning import store_day
from dawnline.core.engine.missed_days import store_missed
from dawnline.core.engine.operation_plans import rerun_rule_of
from dawnline.core.engine.outside_parents import follow_first_runs
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.requests import Run, Selection
from dawnline.core.model.states import PENDING, AttemptCause, FreezeReason, SkipReason, State
from dawnline.core.scheduling.graph import descendants
from dawnline.core.scheduling.operations import InstanceAction, rerun_action
from dawnline.core.store import edges, instances, retention
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request


@dataclass(frozen=True, slots=True)
class SelectedNodes:
    """Holds a selection as node numbers. A manual node gets an instance only if it is named."""

    numbers: frozenset[int]
    named: frozenset[int]

    @classmethod
    def of(cls, selection: Selection, catalog: Catalog) -> "SelectedNodes":
        entries = [catalog.find_live(name) for name in selection.nodes]
        names = {entry.name for entry in entries} or set(catalog.numbers)
        if selection.downstream and entries:
            names |= descendants(catalog.project, names)
        numbers = frozenset(catalog.numbers[name] for name in names)
        return cls(numbers, named=frozenset(entry.number for entry in entries))


def left_out_nodes(catalog: Catalog, selection: Selection, first: date, last: date) -> dict[str, str]:
    """Return the selected nodes that get no instance on any of these days, each with the reason."""
    if not selection.nodes:
        return {}
    chosen = SelectedNodes.of(selection, catalog)
    reasons = {}
    for number in sorted(chosen.numbers):
        node = catalog.nodes[number]
        if node.valid_from and last < node.valid_from:
            reasons[node.name] = f"its valid_from is {node.valid_from}"
        elif node.valid_until and first > node.valid_until:
            reasons[node.name] = f"its valid_until is {node.valid_until}"
        elif node.schedule.manual and number not in chosen.named:
            reasons[node.name] = "it is manual, so it runs only when it is named with --node"
    return reasons


def store_selected(
    transaction: EngineTransaction, day: date, chosen: SelectedNodes
) -> tuple[list[Instance], set[int]]:
    """Store the day for the chosen nodes. Return their instances, and the keys of the new ones."""
    record_finishes(transaction.connection, transaction.catalog, [day], transaction.now)
    transaction.days_to_rank.add(day)
    store_missed(transaction, transaction.catalog.numbers.values(), [day])
    created = store_day(transaction, day, chosen.numbers, chosen.named)
    found = instances.matching(transaction.connection, days=[day], nodes=chosen.numbers)
    # A child waits for a parent outside the selection only if that parent has an instance, or will get one.
    missed = transaction.missed_days()
    transaction.save_edges(
        [
            edge._replace(optional=True)
            for edge in edges.to_parents(transaction.connection, [instance.key for instance in found])
            if not edge.optional
            and node_number_of(edge.parent) not in chosen.numbers
            and not (missed and missed.includes_key(edge.parent))
        ]
    )
    return found, created


def make_real(instance: Instance, cause: AttemptCause) -> bool:
    """Make a skipped instance really run, unless its calendar skipped it. Return whether it changed."""
    if instance.dry_run not in (SkipReason.BEFORE_DEPLOY, SkipReason.CATCHUP):
        return False
    instance.dry_run = None
    instance.cause = cause
    if instance.state is State.SUCCEEDED:
        instance.reopen(cause)
    return True


def _reopen_skips_below(transaction: EngineTransaction, parents: set[int], found: list[Instance]) -> set[int]:
    """Let conditions decide again below parents that now really run. Return the keys that were reopened."""
    catalog = transaction.catalog
    skipped = {
        each.key: each
        for each in found
        if each.dry_run is SkipReason.CONDITION
        and rerun_action(each, rerun_rule_of(catalog, each)) is InstanceAction.RERUN
    }
    reopened: set[int] = set()
    while parents and skipped:
        child_edges = edges.to_children(transaction.connection, parents)
        parents = {edge.child for edge in child_edges if edge.kind.is_same_cycle and not edge.unlinked}
        parents &= skipped.keys()
        for key in parents:
            instance = skipped.pop(key)
            instance.reopen(AttemptCause.RUN)
            instance.revision += 1
            if catalog.entries[instance.node_number].paused:
                instance.hold = FreezeReason.PAUSE
        reopened |= parents
    return reopened


def apply_run(transaction: EngineTransaction, run: Run, request: Request) -> RequestResult:
    found, created = store_selected(
        transaction, run.day, SelectedNodes.of(run.selection, transaction.catalog)
    )
    if created and retention.is_purged(transaction.connection, run.day):
        raise RefusedError(
            f"retention has deleted instances of {run.day}, so what has run of it is not known;"
            f" `dawnline backfill --from {run.day} --to {run.day}` runs it again"
        )
    made_real = {instance.key for instance in found if make_real(instance, AttemptCause.RUN)}
    reopened = made_real | _reopen_skips_below(transaction, made_real, found)
    changed = []
    for instance in found:
        was_skipped = instance.key in reopened
        unstarted = instance.state in PENDING and instance.cause is not AttemptCause.RETRY
        if unstarted and run.early:
            instance.due = min(instance.due, transaction.now)
        if was_skipped or (unstarted and instance.due <= transaction.now):
            if instance.cause in (AttemptCause.SCHEDULE, AttemptCause.RUN):
                instance.cause = AttemptCause.RUN
                instance.request = request.id
            changed.append(instance)
    transaction.save(changed)
    follow_first_runs(transaction, {instance.node_number for instance in found})
    return RequestResult(count(len(found)), [instance.key for instance in found])
