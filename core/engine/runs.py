"""Takes on a day that a person has asked for."""

from dataclasses import dataclass
from datetime import date

from dawnline.core.dispatch.instance import Instance, split_key
from dawnline.core.dispatch.requests import Run, Selection
from dawnline.core.dispatch.states import PENDING, Cause, DryRun, State
from dawnline.core.engine.days import store_day
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.errors import RefusedError
from dawnline.core.forecasting.recording import record_finishes
from dawnline.core.project.graph import descendants
from dawnline.core.store import edges, instances, purging
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.requests import Request
from dawnline.core.wording import count


@dataclass(frozen=True, slots=True)
class Chosen:
    """A selection as node numbers. Only a named manual node gets an instance."""

    numbers: frozenset[int]
    named: frozenset[int]

    @classmethod
    def of(cls, selection: Selection, catalog: Catalog) -> "Chosen":
        entries = [catalog.find_live(name) for name in selection.nodes]
        names = {entry.name for entry in entries} or set(catalog.numbers)
        if selection.downstream and entries:
            names |= descendants(catalog.project, names)
        return cls(frozenset(catalog.numbers[n] for n in names), frozenset(entry.number for entry in entries))


def left_out_nodes(catalog: Catalog, selection: Selection, first: date, last: date) -> dict[str, str]:
    """Return the selected nodes that get no instance on any of these days, each with the reason."""
    if not selection.nodes:
        return {}
    chosen = Chosen.of(selection, catalog)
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


def gather(ledger: Ledger, day: date, chosen: Chosen) -> tuple[list[Instance], set[int]]:
    """The chosen nodes' instances on a day, and the keys of those that had to be created."""
    record_finishes(ledger.connection, ledger.catalog, [day], ledger.now)
    ledger.replanned.add(day)
    created = store_day(ledger, day, chosen.numbers, chosen.named)
    found = instances.matching(ledger.connection, days=[day], nodes=chosen.numbers)
    # Parents outside the selection count only if they exist.
    ledger.save_edges(
        [
            edge._replace(optional=True)
            for edge in edges.to_parents(ledger.connection, [instance.key for instance in found])
            if not edge.optional and split_key(edge.parent)[0] not in chosen.numbers
        ]
    )
    return found, created


def make_real(instance: Instance, cause: Cause) -> bool:
    """Whether it was a dry run of a kind that a person's asking overrides."""
    if instance.dry_run not in (DryRun.BEFORE_DEPLOY, DryRun.CATCHUP):
        return False
    instance.dry_run, instance.cause = None, cause
    if instance.state is State.SUCCEEDED:
        instance.reopen(cause)
    return True


def apply_run(ledger: Ledger, run: Run, request: Request) -> Result:
    found, created = gather(ledger, run.day, Chosen.of(run.selection, ledger.catalog))
    if created and purging.is_purged(ledger.connection, run.day):
        raise RefusedError(
            f"retention has deleted instances of {run.day}, so what has run of it is not known;"
            f" `dawnline backfill --from {run.day} --to {run.day}` runs it again"
        )
    taken = []
    for instance in found:
        was_dry = make_real(instance, Cause.RUN)
        unstarted = instance.state in PENDING and instance.cause is not Cause.RETRY
        if unstarted and run.early:
            instance.due = min(instance.due, ledger.now)
        if was_dry or (unstarted and instance.due <= ledger.now):
            if instance.cause in (Cause.SCHEDULE, Cause.RUN):
                instance.cause, instance.request = Cause.RUN, request.id
            taken.append(instance)
    ledger.save(taken)
    return Result(count(len(found)), [instance.key for instance in found])
