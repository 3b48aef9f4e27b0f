"""Records runs that took place under another scheduler."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date

from dawnline.core.collector import collector_paused
from dawnline.core.dispatch.instance import Instance, instance_key
from dawnline.core.dispatch.requests import ImportHistory
from dawnline.core.dispatch.states import PENDING, UNSUCCESSFUL, Cause, DryRun, Hold, State
from dawnline.core.engine.days import Drafter
from dawnline.core.engine.ledger import Ledger, Result
from dawnline.core.engine.tangles import untangle
from dawnline.core.planning.horizon import days_between, horizon
from dawnline.core.planning.ids import day_of
from dawnline.core.planning.instances import EdgeKind
from dawnline.core.project.past_run import PastRun
from dawnline.core.project.timetable import Timetable, is_valid_on
from dawnline.core.store import attempts, edges, instances, lease
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.catalog import Catalog
from dawnline.core.store.edges import Edge
from dawnline.core.store.requests import Request
from dawnline.core.wording import count

_MOST_WARNINGS = 10  # of one kind


@collector_paused()
def apply_import(ledger: Ledger, history: ImportHistory, request: Request) -> Result:
    """The answer's first line says what was done, and each further line is a warning."""
    work = _Import(ledger, request)
    work.place(history.runs)
    work.create()
    work.update()
    work.follow_children()
    attempts.add(ledger.connection, work.attempts)
    if work.imported:
        # Durations have changed, and with them the ranks of today and tomorrow.
        ledger.replanned.update(work.days, days_between(*horizon(ledger.catalog.zones, ledger.now)))
        lease.note(ledger.connection, reshaped=ledger.stamp)
    done = f"{count(len(work.imported))}, with {count(len(work.attempts), 'attempt')}"
    return Result("\n".join([done, *work.warnings()]), work.imported)


class _Import:
    def __init__(self, ledger: Ledger, request: Request) -> None:
        self.imported: dict[int, Instance] = {}
        self.attempts: list[Attempt] = []
        self.days: dict[date, set[int]] = defaultdict(set)  # the nodes that gain instances on each
        self._ledger, self._request, self._catalog = ledger, request, ledger.catalog
        self._drafter, self._timetable = Drafter(ledger), Timetable(ledger.catalog.project.nodes)
        self._runs: dict[int, list[PastRun]] = defaultdict(list)  # by instance
        self._new: set[int] = set()
        self._awaiting: list[Edge] = []  # from instances that were stored before, to imported ones
        self._warnings: dict[str, list[int]] = defaultdict(list)

    def place(self, runs: Mapping[str, Sequence[PastRun]]) -> None:
        """Decide which instance each run belongs to, and tell the drafter which instants are new."""
        for name, of_node in runs.items():
            entry = self._catalog.find_live(name)
            by_day: dict[date, list[PastRun]] = defaultdict(list)
            for run in sorted(set(of_node)):
                by_day[day_of(run.scheduled, entry.timezone)].append(run)
            for day, of_day in by_day.items():
                self._place_day(entry.number, day, of_day)

    def _place_day(self, number: int, day: date, runs: list[PastRun]) -> None:
        node, on_day = self._catalog.nodes[number], self._drafter.stored(day)
        planned, stored = self._timetable.times(node.name, day), on_day.get(number, [])
        instants = {run.scheduled for run in runs}
        only = None
        if not planned.sub_daily and len(stored) <= 1:
            only = stored[0] if stored else self._daily_instant(number, planned.instants, instants)
            if len(instants) > 1:
                self._warn("runs once a day, so that day's rows are its attempts", instance_key(number, only))
            instants = {only}
        for run in runs:
            self._runs[instance_key(number, run.scheduled if only is None else only)].append(run)
        # A node has all of a day's instances or none, or `run` could not make up the rest.
        if not stored and is_valid_on(node, day) and instants.issubset(planned.instants):
            instants = set(planned.instants)
        if fresh := instants.difference(stored):
            if stored and not fresh.issubset(planned.instants) and day >= self._today(number):
                self._warn("is beside the node's schedule, which goes on", instance_key(number, min(fresh)))
            on_day[number] = sorted(instants.union(stored))
            self._new.update(instance_key(number, instant) for instant in fresh)
            self.days[day].add(number)

    def _daily_instant(self, number: int, planned: Sequence[int], written: set[int]) -> int:
        """The file's, unless a stored child already names the planned one."""
        for instant in planned:
            if instant in written or edges.to_children(
                self._ledger.connection, [instance_key(number, instant)]
            ):
                return instant
        return min(written)

    def create(self) -> None:
        """Past the ledger, which would have the dispatcher read all these finished instances back."""
        connection = self._ledger.connection
        # After a change of zone, an instant may already be stored under a neighbouring day.
        self._new -= instances.by_keys(connection, self._new).keys()
        made: dict[int, Instance] = {}
        links: list[Edge] = []
        for day, numbers in sorted(self.days.items()):
            drafts, above = self._drafter.draft(day, numbers)
            new = {draft.key: draft for draft in drafts if draft.key in self._new}
            for key, draft in new.items():
                if key in self._runs:
                    draft.hold = None
                    self._record(draft, self._runs.pop(key))
                else:
                    self._pass_over(draft)
            made |= new
            links += [edge for edge in above if edge.child in new]
            links += self._pass_virtual(day, numbers, made)
        self._awaiting += edges.to_children(connection, made)
        outside = {edge.parent for edge in links} - made.keys()
        absent = outside - instances.by_keys(connection, outside).keys()
        instances.add(connection, made.values(), self._ledger.stamp)
        edges.add(connection, (e._replace(optional=True) if e.parent in absent else e for e in links))
        self._ledger.touched.update(key for key, instance in made.items() if instance.state in PENDING)
        untangle(self._ledger, {edge.parent for edge in self._awaiting})

    def _pass_over(self, draft: Instance) -> None:
        """A cycle that the file leaves out. If its time is over it is a dry run, which `run` makes real."""
        if draft.scheduled <= self._ledger.now:
            draft.hold, draft.dry_run = None, draft.dry_run or DryRun.CATCHUP
            draft.pass_through(draft.scheduled)

    def _pass_virtual(self, day: date, numbers: Collection[int], made: dict[int, Instance]) -> list[Edge]:
        """Add the virtual instances that join imported ones, where all their parents have succeeded."""
        stored, links = self._drafter.stored(day), []
        for number in _virtual_ancestors(self._catalog, numbers):
            drafts, above = self._drafter.draft(day, [] if number in stored else [number])
            waited = [edge for edge in above if edge.kind is EdgeKind.SAME_CYCLE]
            outside = {edge.parent for edge in waited if edge.parent not in made}
            known = instances.by_keys(self._ledger.connection, outside.union(d.key for d in drafts))
            ends = {draft.key: float(draft.scheduled) for draft in drafts}
            for edge in waited:
                parent = made.get(edge.parent) or known.get(edge.parent)
                if parent is None or parent.state is not State.SUCCEEDED:
                    break
                ends[edge.child] = max(ends[edge.child], parent.finished or 0)
            else:
                for draft in drafts if known.keys().isdisjoint(ends) else ():
                    draft.hold = draft.dry_run = None
                    draft.pass_through(ends[draft.key])
                    made[draft.key] = draft
                links += [edge for edge in above if edge.child in made]
        return links

    def update(self) -> None:
        """Instances that were stored already."""
        connection = self._ledger.connection
        found = instances.by_keys(connection, self._runs)
        history = attempts.of_instances(connection, [key for key, each in found.items() if each.attempts])
        changed = []
        for key, instance in found.items():
            before = history.get(key, [])
            known = {(each.started, each.finished, each.state.value) for each in before}
            runs = [run for run in self._runs[key] if run[:3] not in known]
            if not runs:
                continue
            as_imported = instance.cause is Cause.IMPORT and instance.state is before[-1].state
            if instance.has_run and not as_imported:
                self._warn("is left alone: it has run here, or has been operated on", key)
            elif before and runs[0].started <= before[-1].started:
                self._warn("is left alone: its rows differ from those that were imported before", key)
            else:
                self._record(instance, runs)
                changed.append(instance)
        self._ledger.save(changed)
        self._ledger.replanned.update(instance.day for instance in changed)
        self._awaiting += edges.to_children(connection, [instance.key for instance in changed])

    def _record(self, instance: Instance, runs: list[PastRun]) -> None:
        key, request, version = instance.key, self._request.id, self._catalog.version
        label = self._request.message
        for started, finished, ending, _ in runs:
            instance.begin(started)
            instance.close(State(ending), finished, label)
            facts = (instance.attempts, instance.state, Cause.IMPORT, request, version)
            self.attempts.append(Attempt(key, *facts, started, None, None, finished, None, label))
        instance.cause, instance.request = Cause.IMPORT, request
        instance.dry_run = instance.backfill = None
        if instance.state is State.SUCCEEDED:
            instance.hold = None
        if runs[-1].finished > self._ledger.now:
            self._warn("finishes in the future: is the file in the node's time zone?", key)
        self.imported[key] = instance

    def follow_children(self) -> None:
        """Today's go on. Those of past days would start by surprise, so they are frozen."""
        connection, awaiting = self._ledger.connection, [e for e in self._awaiting if not e.unlinked]
        found = instances.by_keys(connection, {edge.child for edge in awaiting})
        children = {key: child for key, child in found.items() if child.state in PENDING}
        self._ledger.touched.update(children)
        released = set()
        for edge in awaiting:
            if edge.child in children and (parent := self.imported.get(edge.parent)):
                if parent.state in UNSUCCESSFUL:
                    self._warn("did not succeed, and holds up its children", parent.key)
                elif not edge.optional or edge.parent not in self._new:
                    released.add(edge.child)
        self._make_real({edge.child for edge in awaiting if edge.parent in self.imported})
        held = edges.blockers(connection, released)
        past = [
            child
            for key, child in children.items()
            if key in released and key not in held and child.day < self._today(child.node_number)
        ]
        frozen = [child for child in past if not child.hold and child.backfill is None]
        for child in frozen:
            child.hold, child.request = Hold.FREEZE, self._request.id
            child.revision += 1
            self._warn("is of a past day, so it was frozen, not started: `unfreeze` runs it", child.key)
        self._ledger.save(frozen)

    def _make_real(self, keys: Collection[int]) -> None:
        """Work that was a dry run only because a parent was, which now turns out to have run."""
        connection = self._ledger.connection
        while keys:
            freed = [each for each in instances.by_keys(connection, keys).values() if self._is_freed(each)]
            for instance in freed:
                instance.dry_run = None
            self._ledger.save(freed)
            keys = {edge.child for edge in edges.to_children(connection, [each.key for each in freed])}

    def _is_freed(self, instance: Instance) -> bool:
        connection, entry = self._ledger.connection, self._catalog.entries[instance.node_number]
        if instance.dry_run is not DryRun.BEFORE_DEPLOY or instance.day < self._today(entry.number):
            return False
        virtual = self._catalog.nodes[entry.number].task is None
        if not virtual and (instance.scheduled < entry.since or instance.state not in PENDING):
            return False
        above = edges.to_parents(connection, [instance.key])
        parents = instances.by_keys(connection, (e.parent for e in above if e.kind is not EdgeKind.PREVIOUS))
        return all(parent.dry_run is not DryRun.BEFORE_DEPLOY for parent in parents.values())

    def _today(self, number: int) -> date:
        return day_of(self._ledger.now, self._catalog.entries[number].timezone)

    def _warn(self, text: str, key: int) -> None:
        self._warnings[text].append(key)

    def warnings(self) -> list[str]:
        lines = []
        for text, listed in self._warnings.items():
            keys = sorted(set(listed))
            lines += [f"{self._catalog.id_of(key)} {text}" for key in keys[:_MOST_WARNINGS]]
            if len(keys) > _MOST_WARNINGS:
                lines[-1] += f" (and so for {len(keys) - _MOST_WARNINGS} more)"
        return lines


def _virtual_ancestors(catalog: Catalog, numbers: Iterable[int]) -> list[int]:
    """Those that these nodes wait for, directly or through other virtual ones. Parents come first."""
    found: dict[int, None] = {}
    seen: set[int] = set()
    stack = [(number, False) for number in numbers]
    while stack:
        number, entered = stack.pop()
        if entered:
            found[number] = None
        elif number not in seen:
            seen.add(number)
            node = catalog.nodes[number]
            parents = (catalog.numbers[edge.node] for edge in node.after)
            stack += [(number, True)] * (node.task is None)
            stack += [(parent, False) for parent in parents if catalog.nodes[parent].task is None]
    return list(found)
