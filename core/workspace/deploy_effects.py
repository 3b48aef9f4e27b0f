"""Describes what a deploy will do to today's work, for its preview.

In a *takeover*, a node of the new version inherits the unfinished work of another node, and its children.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from dawnline.core.common.names import fold, unknown_name_message
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.engine.apply_moved_work import must_freeze
from dawnline.core.engine.find_moved_work import MovedWork, Takeover, find_moved_work
from dawnline.core.model.definitions import Project
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import ACTIVE, OPEN, PENDING, UNSUCCESSFUL, SkipReason, shown_state
from dawnline.core.scheduling.planned_instances import EdgeKind, PlannedInstance
from dawnline.core.scheduling.planner import Planner
from dawnline.core.scheduling.project_changes import ProjectChanges
from dawnline.core.store import instances
from dawnline.core.store.snapshot import Snapshot


class DeployEffects:
    """Describes the effects of one deploy that replaces a live version."""

    def __init__(self, snapshot: Snapshot, new: Project, changes: ProjectChanges) -> None:
        self._snapshot = snapshot
        self._live = snapshot.catalog
        self._new = new
        self._changes = changes
        self._entries = self._live.entries_in(new)
        self._planner = Planner(new)
        self._moved_work: MovedWork = find_moved_work(snapshot.connection, self._live, new, snapshot.now)

    def warnings(self) -> list[str]:
        return [
            *self._takeovers(),
            *self._abandoned_work(),
            *self._released_children(),
            *self._unused_renames(),
            *self._lost_producers(),
            *self._new_schedules(),
            *self._still_running(),
            *self._changed_loops(),
        ]

    def new_nodes_today(self) -> dict[str, str]:
        """Say what each new node does today."""
        planned = self._plan_new_nodes()
        skipped = self._skipped_among(planned)
        skips = defaultdict(list)
        for instance in planned:
            skips[instance.node].append(instance.left_out or (instance.node, instance.scheduled) in skipped)
        return {
            name: self._describe_returning_node(name) or _describe_day(skips[name])
            for name in self._changes.added
        }

    def _describe_returning_node(self, name: str) -> str | None:
        """Describe a node that was removed earlier today. It comes back with the instances that it had."""
        if name not in self._entries:
            return None
        number = self._entries[name].number
        stored = instances.matching(self._snapshot.connection, days=[self._today(name)], nodes=[number])
        states = ", ".join(dict.fromkeys(shown_state(each.state, each.dry_run) for each in stored))
        return f"keeps what it had today ({states})" if stored else None

    def _abandoned_work(self) -> Iterator[str]:
        """Warn of today's unfinished work of removed nodes that no other node takes over."""
        if not self._changes.added:  # without a new node, this deploy cannot be a rename
            return
        removed = {self._live.numbers[name] for name in self._changes.removed}
        numbers = removed - self._moved_work.successors.keys()
        today = day_of(self._snapshot.now, self._live.settings.timezone)
        found = instances.matching(
            self._snapshot.connection, days=[today], nodes=numbers, states=PENDING | UNSUCCESSFUL
        )
        due = {
            each.node_number: each
            for each in found
            if each.scheduled <= self._snapshot.now and not each.dry_run
        }
        for number, instance in due.items():
            yield (
                f"{self._live.id_of(instance.key)} ({instance.state}) is removed, and no node takes it over."
                f" If this is a rename, add `renamed_from: {self._live.entries[number].name}`"
            )

    def _today(self, name: str) -> date:
        return day_of(self._snapshot.now, self._new.nodes[name].timezone)

    def _plan_new_nodes(self) -> list[PlannedInstance]:
        by_day = defaultdict(list)
        for name in self._changes.added:
            by_day[self._today(name)].append(name)
        return [each for day, names in by_day.items() for each in self._planner.plan(day, names)]

    def _skipped_among(self, planned: list[PlannedInstance]) -> set[tuple[str, int]]:
        """Return the node and time of each instance that will be skipped.

        An instance is skipped if its time is before the deploy, or if it waits for a skipped instance.
        An instance that takes over unfinished work is not skipped.
        """
        taking_over = {
            (takeover.successor, instant)
            for takeover in self._moved_work.takeovers
            if not takeover.unfinished.dry_run
            for instant in takeover.instants_among(
                list(self._planner.instants(takeover.successor, takeover.unfinished.day))
            )
        }
        children = defaultdict(list)
        for each in planned:
            for parent in each.parents:
                if parent.kind is not EdgeKind.PREVIOUS:
                    parent_node, parent_time, _ = parent
                    children[parent_node, parent_time].append((each.node, each.scheduled))
        names = {entry.number: name for name, entry in self._entries.items()}
        stored = instances.matching(
            self._snapshot.connection, days={each.day for each in planned}, nodes=names
        )
        stack = [(each.node, each.scheduled) for each in planned if each.scheduled < self._snapshot.now]
        stack += [
            (names[instance.node_number], instance.scheduled)
            for instance in stored
            if instance.dry_run is SkipReason.BEFORE_DEPLOY
        ]
        skipped = set()
        while stack:
            candidate = stack.pop()
            if candidate not in taking_over:
                skipped.add(candidate)
                stack += children.pop(candidate, ())
        return skipped

    def _takeovers(self) -> Iterator[str]:
        """Warn of each node that takes over unfinished work, and say when it will run."""
        groups: dict[tuple[int, str], list[Instance]] = defaultdict(list)
        for takeover in self._moved_work.takeovers:
            if self._changes_anything(takeover):
                groups[takeover.unfinished.node_number, takeover.successor].append(takeover.unfinished)
        for (number, successor), unfinished in groups.items():
            first = unfinished[0]
            node = self._new.nodes[successor]
            text = f"{successor} takes over from {self._live.id_of(first.key)} ({first.state})"
            if len(unfinished) > 1:
                text += f" and {len(unfinished) - 1} more"
            if node.schedule.manual:
                text += ". It is manual, so its children wait until someone runs it"
            elif node.paused or must_freeze(first, node.rerun):
                text += ". It is frozen today, and its children wait until it has run"
            else:
                text += ". It runs today, and its children wait for it"
            if number not in {entry.number for entry in self._entries.values()}:
                name = self._live.entries[number].name
                text += f". If this is a rename, add `renamed_from: {name}` to keep its state and history"
                if any(each.state in ACTIVE for each in unfinished):
                    text += ", or both will run"
            yield text

    def _changes_anything(self, takeover: Takeover) -> bool:
        """Return whether the successor would be skipped, or absent, without the takeover."""
        old = takeover.unfinished
        if old.dry_run or old.day > self._today(takeover.successor):
            return False
        entry = self._entries.get(takeover.successor)
        own = (
            instances.matching(self._snapshot.connection, days=[old.day], nodes=[entry.number])
            if entry
            else []
        )
        if not own:
            return takeover.successor in self._changes.added
        return any(instance.dry_run is SkipReason.BEFORE_DEPLOY for instance in own)

    def _released_children(self) -> Iterator[str]:
        """Warn of each child that stops waiting for a parent, and gets no other parent in its place."""
        waits = [wait for wait in self._moved_work.dropped_waits if not wait.successors]
        parents = instances.by_keys(self._snapshot.connection, [wait.parent for wait in waits])
        warned_pairs = set()
        for wait in waits:
            parent = parents.get(wait.parent)
            state = parent.state if parent else "missing"
            parent_number = node_number_of(wait.parent)
            pair = wait.child.node_number, parent_number  # one warning is enough for each pair of nodes
            is_kept = wait.child.has_run and parent and parent.attempts
            is_urgent = wait.child.due <= self._snapshot.now or state in UNSUCCESSFUL | ACTIVE
            if is_urgent and not is_kept and pair not in warned_pairs:
                warned_pairs.add(pair)
                child = self._live.id_of(wait.child.key)
                yield f"{child} stops waiting for {self._live.id_of(wait.parent)} ({state})"

    def _unused_renames(self) -> Iterator[str]:
        """Warn of each `renamed_from` that has no effect."""
        known = {fold(entry.name): entry for entry in self._live.entries.values()}
        for name, node in self._new.nodes.items():
            if node.renamed_from is None:
                continue
            old = known.get(fold(node.renamed_from))
            if name not in self._entries:
                cause = unknown_name_message("node", node.renamed_from, self._changes.removed)
                yield f"{name} is a new node, because its renamed_from names an {cause}"
                continue
            names_other_node = old and old != self._entries[name]
            if names_other_node and "renamed_from" in str(self._changes.changed.get(name)):
                yield f"renamed_from has no effect: {name} was deployed before, and has a history of its own"

    def _lost_producers(self) -> Iterator[str]:
        """Warn of each node that reads a table which no node outputs any more."""
        for name, tables in self._changes.orphans.items():
            names = ", ".join(tables)
            yield f"{name} reads {names}, which no node outputs any more, so it will not wait for that"

    def _new_schedules(self) -> Iterator[str]:
        """Warn if a changed schedule begins only tomorrow, or makes its node due at once."""
        for name in self._changes.changed:
            number = self._entries[name].number
            new = self._new.nodes[name]
            old = self._live.nodes[number]
            if (old.schedule.cron, old.timezone) == (new.schedule.cron, new.timezone):
                continue
            today = day_of(self._snapshot.now, old.timezone)
            stored = instances.matching(self._snapshot.connection, days=[today], nodes=[number])
            if any(instance.has_run for instance in stored):
                yield f"{name} has run today, so its new schedule begins tomorrow"
            elif any(instance.is_decided for instance in stored):
                yield f"{name} was skipped by a condition today, so its new schedule begins tomorrow"
            elif not all(instance.dry_run for instance in stored):
                passed = sum(time <= self._snapshot.now for time in self._planner.instants(name, today))
                if passed:
                    yield f"{name} is due at once: its new schedule has {count(passed)} earlier today"

    def _still_running(self) -> Iterator[str]:
        removed = [self._live.numbers[name] for name in self._changes.removed]
        for instance in instances.matching(
            self._snapshot.connection, nodes=removed, states=OPEN, triggered=True
        ):
            name = self._live.id_of(instance.key)
            if instance.is_running_loop:
                yield f"{name} is a running loop: its running items will finish, and the rest will be killed"
            elif instance.state in ACTIVE:
                yield f"{name} is running, and will be left to finish"
            elif instance.run is not None:
                yield f"{name} was triggered and has not started, so it will be killed"

    def _changed_loops(self) -> Iterator[str]:
        """Warn of each running loop whose `for_each` changes."""
        new_lists = {
            self._entries[name].number: self._new.nodes[name].for_each for name in self._changes.changed
        }
        numbers = [number for number, new in new_lists.items() if new != self._live.nodes[number].for_each]
        for loop in instances.matching(
            self._snapshot.connection, nodes=numbers, states=ACTIVE, triggered=True
        ):
            if not loop.is_running_loop:
                continue
            name = self._live.id_of(loop.key)
            if new_lists[loop.node_number] is None:
                yield f"{name} is a running loop: without for_each, its items that have not started will fail"
            else:
                yield f"{name} is a running loop, and keeps the list that it began with"


def _describe_day(skipped: list[bool]) -> str:
    """Say what a new node does today. `skipped` has one entry for each of its instances."""
    if not skipped:
        return "has no instance today"
    if all(skipped):
        return "is skipped today"
    if any(skipped):
        return f"runs today, except for {sum(skipped)} of its {len(skipped)} instances"
    return "runs today"
