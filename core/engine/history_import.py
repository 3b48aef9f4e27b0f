"""Records runs that took place under another scheduler."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date

from dawnline.core.common.garbage_collection import collector_paused
from dawnline.core.common.names import fold
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.engine.day_planning import DayPlanner
from dawnline.core.engine.deadlocks import break_deadlocks
from dawnline.core.engine.missed_days import store_missed
from dawnline.core.engine.transaction import EngineTransaction, RequestResult
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.past_run import PastRun
from dawnline.core.model.requests import ImportHistory
from dawnline.core.model.states import PENDING, UNSUCCESSFUL, AttemptCause, FreezeReason, SkipReason, State
from dawnline.core.scheduling.horizon import days_between, horizon
from dawnline.core.scheduling.parents import is_parent_satisfied
from dawnline.core.scheduling.planned_instances import EdgeKind
from dawnline.core.scheduling.timetable import Timetable, is_valid_on
from dawnline.core.store import attempts, edges, instances, lease
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request

_MOST_WARNINGS = 10  # for each warning text, at most this many instances are listed


@collector_paused()
def apply_import(transaction: EngineTransaction, history: ImportHistory, request: Request) -> RequestResult:
    """Import the runs. The first line of the answer says what was done, and the others are warnings."""
    named = set(map(fold, history.runs))
    store_missed(
        transaction, [number for name, number in transaction.catalog.numbers.items() if fold(name) in named]
    )
    work = _HistoryImport(transaction, request)
    work.assign_runs(history.runs)
    work.create_instances()
    work.update_instances()
    work.update_children()
    attempts.add(transaction.connection, work.attempts)
    if work.imported:
        # Durations have changed, and with them the ranks of today and tomorrow.
        transaction.days_to_rank.update(
            work.days, days_between(*horizon(transaction.catalog.zones, transaction.now))
        )
        lease.set_fields(transaction.connection, last_structure_change=transaction.change_number)
    done = f"{count(len(work.imported))}, with {count(len(work.attempts), 'attempt')}"
    return RequestResult("\n".join([done, *work.warnings()]), work.imported)


class _HistoryImport:
    """Holds the state of one import. `apply_import` calls its steps in order."""

    def __init__(self, transaction: EngineTransaction, request: Request) -> None:
        self.imported: dict[int, Instance] = {}
        self.attempts: list[Attempt] = []
        self.days: dict[date, set[int]] = defaultdict(set)  # the nodes that gain instances on each day
        self._transaction = transaction
        self._request = request
        self._catalog = transaction.catalog
        self._planner = DayPlanner(transaction)
        self._timetable = Timetable(transaction.catalog.project.nodes)
        self._runs: dict[int, list[PastRun]] = defaultdict(list)  # by instance key
        self._new_keys: set[int] = set()
        self._child_edges: list[Edge] = []  # from instances that were stored before, to imported parents
        self._warnings: dict[str, list[int]] = defaultdict(list)  # the instance keys for each text

    def assign_runs(self, runs: Mapping[str, Sequence[PastRun]]) -> None:
        """Decide which instance each run belongs to, and tell the planner which instants are new."""
        for name, of_node in runs.items():
            entry = self._catalog.find_live(name)
            by_day: dict[date, list[PastRun]] = defaultdict(list)
            for run in sorted(set(of_node)):
                by_day[day_of(run.scheduled, entry.timezone)].append(run)
            for day, of_day in by_day.items():
                self._assign_day(entry.number, day, of_day)

    def _assign_day(self, number: int, day: date, runs: list[PastRun]) -> None:
        node = self._catalog.nodes[number]
        on_day = self._planner.stored_instants(day)
        planned = self._timetable.times(node.name, day)
        stored = on_day.get(number, [])
        instants = {run.scheduled for run in runs}
        daily_instant = None
        if not planned.sub_daily and len(stored) <= 1:
            daily_instant = stored[0] if stored else self._daily_instant(number, planned.instants, instants)
            if len(instants) > 1:
                self._warn(
                    "runs once a day, so all rows of that day become its attempts",
                    instance_key(number, daily_instant),
                )
            instants = {daily_instant}
        for run in runs:
            scheduled = run.scheduled if daily_instant is None else daily_instant
            self._runs[instance_key(number, scheduled)].append(run)
        # A node has all of a day's instances or none. Otherwise `run` could not run the rest.
        if not stored and is_valid_on(node, day) and instants.issubset(planned.instants):
            instants = set(planned.instants)
        if new_instants := instants.difference(stored):
            if stored and not new_instants.issubset(planned.instants) and day >= self._today(number):
                self._warn(
                    "is not in the node's schedule; the scheduled instances still run",
                    instance_key(number, min(new_instants)),
                )
            on_day[number] = sorted(instants.union(stored))
            self._new_keys.update(instance_key(number, instant) for instant in new_instants)
            self.days[day].add(number)

    def _daily_instant(self, number: int, planned: Sequence[int], in_file: set[int]) -> int:
        """Choose a daily node's instant: the one in the file, unless a stored child needs the planned one."""
        connection = self._transaction.connection
        for instant in planned:
            if instant in in_file or edges.to_children(connection, [instance_key(number, instant)]):
                return instant
        return min(in_file)

    def create_instances(self) -> None:
        """Store the new instances. `transaction.add` would make the dispatcher reload the finished ones."""
        connection = self._transaction.connection
        # After a change of zone, an instant may already be stored under a neighbouring day.
        self._new_keys -= instances.by_keys(connection, self._new_keys).keys()
        created: dict[int, Instance] = {}
        new_edges: list[Edge] = []
        for day, numbers in sorted(self.days.items()):
            drafts, parent_edges = self._planner.draft(day, numbers)
            new = {draft.key: draft for draft in drafts if draft.key in self._new_keys}
            for key, draft in new.items():
                if key in self._runs:
                    draft.hold = None
                    self._record(draft, self._runs.pop(key))
                else:
                    self._skip(draft)
            created |= new
            new_edges += [edge for edge in parent_edges if edge.child in new]
            new_edges += self._add_virtual(day, numbers, created)
        self._child_edges += edges.to_children(connection, created)
        other_parents = {edge.parent for edge in new_edges} - created.keys()
        missing_parents = other_parents - instances.by_keys(connection, other_parents).keys()
        new_edges = [
            edge._replace(optional=True) if edge.parent in missing_parents else edge for edge in new_edges
        ]
        instances.add(connection, created.values(), self._transaction.change_number)
        edges.add(connection, new_edges)
        self._transaction.keys_to_reload.update(
            key for key, instance in created.items() if instance.state in PENDING
        )
        break_deadlocks(self._transaction, {edge.parent for edge in self._child_edges})

    def _skip(self, draft: Instance) -> None:
        """Skip a past cycle that the file leaves out. `run` can still run it."""
        if draft.scheduled <= self._transaction.now:
            draft.hold = None
            draft.dry_run = draft.dry_run or SkipReason.CATCHUP
            draft.succeed_without_running(draft.scheduled)

    def _add_virtual(self, day: date, numbers: Collection[int], created: dict[int, Instance]) -> list[Edge]:
        """Add to `created` the virtual ancestors whose parents have all succeeded. Return their edges."""
        stored = self._planner.stored_instants(day)
        new_edges = []
        for number in _virtual_ancestors(self._catalog, numbers):
            if number in stored:
                continue
            drafts, parent_edges = self._planner.draft(day, [number])
            finishes = self._virtual_finishes(drafts, parent_edges, created)
            if finishes is None:
                continue
            if not instances.by_keys(self._transaction.connection, finishes):
                for draft in drafts:
                    draft.hold = draft.dry_run = None
                    draft.succeed_without_running(finishes[draft.key])
                    created[draft.key] = draft
            new_edges += [edge for edge in parent_edges if edge.child in created]
        return new_edges

    def _virtual_finishes(
        self, drafts: list[Instance], parent_edges: list[Edge], created: dict[int, Instance]
    ) -> dict[int, float] | None:
        """Return when each virtual instance would have passed, or None if a parent has not succeeded."""
        same_cycle_edges = [edge for edge in parent_edges if edge.kind is EdgeKind.SAME_CYCLE]
        other_parents = {edge.parent for edge in same_cycle_edges if edge.parent not in created}
        stored = instances.by_keys(self._transaction.connection, other_parents)
        finishes = {draft.key: float(draft.scheduled) for draft in drafts}
        for edge in same_cycle_edges:
            parent = created.get(edge.parent) or stored.get(edge.parent)
            if parent is None or not is_parent_satisfied(parent.state):
                return None
            finishes[edge.child] = max(finishes[edge.child], parent.finished or 0)
        return finishes

    def update_instances(self) -> None:
        """Add the runs to the instances that were stored already."""
        connection = self._transaction.connection
        found = instances.by_keys(connection, self._runs)
        history = attempts.of_instances(connection, [key for key, each in found.items() if each.attempts])
        changed = []
        for key, instance in found.items():
            old_attempts = history.get(key, [])
            known = {(each.started, each.finished, each.state.value) for each in old_attempts}
            # Leave out the runs that were imported before: those with the same start, finish and state.
            runs = [run for run in self._runs[key] if (run.started, run.finished, run.ending) not in known]
            if not runs:
                continue
            is_unchanged_import = (
                instance.cause is AttemptCause.IMPORT and instance.state is old_attempts[-1].state
            )
            if instance.is_decided and not is_unchanged_import:
                self._warn("is left alone: it has run here, or a person has changed it", key)
            elif old_attempts and runs[0].started <= old_attempts[-1].started:
                self._warn("is left alone: its rows differ from those that were imported before", key)
            else:
                self._record(instance, runs)
                changed.append(instance)
        self._transaction.save(changed)
        self._transaction.days_to_rank.update(instance.day for instance in changed)
        self._child_edges += edges.to_children(connection, [instance.key for instance in changed])

    def _record(self, instance: Instance, runs: list[PastRun]) -> None:
        """Turn the runs into attempts of the instance, which takes the state of the last run."""
        key = instance.key
        request = self._request.id
        label = self._request.message
        for started, finished, ending, _ in runs:
            instance.begin(started)
            instance.close(State(ending), finished, label)
            attempt = Attempt(
                instance=key,
                number=instance.attempts,
                state=instance.state,
                cause=AttemptCause.IMPORT,
                request=request,
                version=self._catalog.version,
                started=started,
                log=None,
                handle=None,
                finished=finished,
                reason=label,
            )
            self.attempts.append(attempt)
        instance.cause = AttemptCause.IMPORT
        instance.request = request
        instance.dry_run = instance.backfill = None
        if instance.state is State.SUCCEEDED:
            instance.hold = None
        if runs[-1].finished > self._transaction.now:
            self._warn("finishes in the future: is the file in the node's time zone?", key)
        self.imported[key] = instance

    def update_children(self) -> None:
        """Let the children of imported instances start. Freeze those of past days, as nobody expects them."""
        connection = self._transaction.connection
        child_edges = [edge for edge in self._child_edges if not edge.unlinked]
        found = instances.by_keys(connection, {edge.child for edge in child_edges})
        children = {key: child for key, child in found.items() if child.state in PENDING}
        self._transaction.keys_to_reload.update(children)
        released = set()
        for edge in child_edges:
            parent = self.imported.get(edge.parent)
            if parent and edge.child in children:
                if parent.state in UNSUCCESSFUL:
                    self._warn("did not succeed, and holds up its children", parent.key)
                elif not edge.optional or edge.parent not in self._new_keys:
                    released.add(edge.child)
        self._make_real({edge.child for edge in child_edges if edge.parent in self.imported})
        blocked = edges.blockers(connection, released)
        ready_on_past_day = [
            child
            for key, child in children.items()
            if key in released and key not in blocked and child.day < self._today(child.node_number)
        ]
        frozen = [child for child in ready_on_past_day if not child.hold and child.backfill is None]
        for child in frozen:
            child.hold = FreezeReason.FREEZE
            child.request = self._request.id
            child.revision += 1
            self._warn("is of a past day, so it was frozen, not started: `unfreeze` runs it", child.key)
        self._transaction.save(frozen)

    def _make_real(self, keys: Collection[int]) -> None:
        """Run the instances that were skipped only because of a parent, if that parent has really run."""
        connection = self._transaction.connection
        while keys:
            candidates = instances.by_keys(connection, keys).values()
            to_run = [instance for instance in candidates if self._should_really_run(instance)]
            for instance in to_run:
                instance.dry_run = None
            self._transaction.save(to_run)
            keys = {edge.child for edge in edges.to_children(connection, [each.key for each in to_run])}

    def _should_really_run(self, instance: Instance) -> bool:
        connection = self._transaction.connection
        entry = self._catalog.entries[instance.node_number]
        if instance.dry_run is not SkipReason.BEFORE_DEPLOY or instance.day < self._today(entry.number):
            return False
        has_task = self._catalog.nodes[entry.number].task is not None
        if has_task and (instance.scheduled < entry.since or instance.state not in PENDING):
            return False
        parent_edges = edges.to_parents(connection, [instance.key])
        parents = instances.by_keys(
            connection, (edge.parent for edge in parent_edges if edge.kind is not EdgeKind.PREVIOUS)
        )
        return all(parent.dry_run is not SkipReason.BEFORE_DEPLOY for parent in parents.values())

    def _today(self, number: int) -> date:
        return day_of(self._transaction.now, self._catalog.entries[number].timezone)

    def _warn(self, text: str, key: int) -> None:
        self._warnings[text].append(key)

    def warnings(self) -> list[str]:
        lines = []
        for text, listed in self._warnings.items():
            keys = sorted(set(listed))
            lines += [f"{self._catalog.id_of(key)} {text}" for key in keys[:_MOST_WARNINGS]]
            if len(keys) > _MOST_WARNINGS:
                lines[-1] += f" (the same is true of {len(keys) - _MOST_WARNINGS} more)"
        return lines


def _virtual_ancestors(catalog: Catalog, numbers: Iterable[int]) -> list[int]:
    """Return the virtual nodes among `numbers`, and those that they wait for through virtual nodes only.

    Parents come before their children.
    """
    found: list[int] = []
    visited: set[int] = set()
    stack = [(number, False) for number in numbers]
    while stack:
        number, parents_done = stack.pop()
        if parents_done:
            found.append(number)
        elif number not in visited:
            visited.add(number)
            node = catalog.nodes[number]
            parents = (catalog.numbers[edge.node] for edge in node.after)
            if node.task is None:
                stack.append((number, True))
            stack += [(parent, False) for parent in parents if catalog.nodes[parent].task is None]
    return found
