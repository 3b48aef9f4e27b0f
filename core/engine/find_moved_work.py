"""Finds the unfinished work that a deploy moves to other nodes. It only reads, so a preview uses it too.

A new node normally skips its instances from before the deploy. But if it replaces an old node that had not
finished, the old node's children would then start without their data. So the new node, which is called the
successor, takes that work over. apply_moved_work.py makes the changes.
"""

from dataclasses import dataclass

from sqlalchemy import Connection

from dawnline.core.model.definitions import Project
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import node_number_of
from dawnline.core.model.states import OPEN, PENDING, UNSUCCESSFUL
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.scheduling.successors import find_successors, parent_names, with_renames
from dawnline.core.store import edges, instances
from dawnline.core.store.catalog import Catalog

_RECENT_SECONDS = 86400


@dataclass(frozen=True, slots=True)
class Takeover:
    """Says that another node does the work of an instance that has not finished."""

    unfinished: Instance
    old_instants: list[int]  # the scheduled times of all the old node's instances on that day
    successor: str

    def instants_among(self, new_instants: list[int]) -> list[int]:
        """Return which of the successor's instances on that day do this work.

        With equal counts, they match by position. Otherwise the old instance stands for the time since the
        instance before it, and the day's last one also for the rest of the day. For example, if a node that
        ran at 06:00, 12:00 and 18:00 is replaced by an hourly one, 12:00 stands for 07:00 to 12:00.
        """
        old = self.old_instants
        position = old.index(self.unfinished.scheduled)
        if len(old) == len(new_instants):
            return [new_instants[position]]
        later = [instant for instant in new_instants if position == 0 or instant > old[position - 1]]
        if position == len(old) - 1:
            return later or new_instants[-1:]
        in_period = [instant for instant in later if instant <= old[position]]
        return in_period or later[:1] or new_instants[-1:]


@dataclass(frozen=True, slots=True)
class DroppedWait:
    """Describes a child that waits for a parent instance, when the deploy removes that edge."""

    child: Instance
    parent: int  # the parent's key; the parent need not be stored
    parent_is_skipped: bool
    children: list[str]  # the nodes that do the child's work after the deploy
    successors: list[str]  # the nodes that take over from the parent; none if the edge is only removed


@dataclass(frozen=True, slots=True)
class MovedWork:
    """Lists the unfinished work that a deploy moves to other nodes."""

    successors: dict[int, list[str]]  # by the number of each old node
    new_nodes: set[str]
    takeovers: list[Takeover]
    dropped_waits: list[DroppedWait]


def find_moved_work(connection: Connection, live: Catalog, new: Project, now: float) -> MovedWork:
    renames = live.renames_in(new)
    old = with_renames(live.project, renames)
    numbers = {renames.get(name, name): number for name, number in live.numbers.items()}
    successors_by_name = find_successors(old, new)
    successors = {numbers[name]: found for name, found in successors_by_name.items()}
    waits = _dropped_waits(connection, old, new, numbers, successors_by_name)
    unfinished = instances.matching(connection, nodes=successors, states=OPEN | UNSUCCESSFUL)
    today, _ = horizon(live.zones, now)
    needed = {each.key for each in unfinished if each.day >= today or _is_expected(each, now)}
    # An older instance is taken over only if something still waits for it.
    kept_nodes = {number for name, number in numbers.items() if name in new.nodes}
    while True:
        awaited = {
            wait.parent for wait in waits if wait.child.node_number in kept_nodes or wait.child.key in needed
        }
        if awaited <= needed:
            break
        needed |= awaited
    taken_over = [instance for instance in unfinished if instance.key in needed]
    instants = {day: instances.instants_on(connection, day) for day in {each.day for each in taken_over}}
    takeovers = [
        Takeover(instance, instants[instance.day][instance.node_number], successor)
        for instance in taken_over
        for successor in successors[instance.node_number]
    ]
    return MovedWork(successors, new.nodes.keys() - old.nodes.keys(), takeovers, waits)


def _is_expected(instance: Instance, now: float) -> bool:
    """Return whether an instance of an earlier day was still going to run."""
    is_recent = now - instance.scheduled < _RECENT_SECONDS
    return instance.state in PENDING and (is_recent or instance.backfill is not None)


def _dropped_waits(
    connection: Connection,
    old: Project,
    new: Project,
    numbers: dict[str, int],
    successors: dict[str, list[str]],
) -> list[DroppedWait]:
    """Find the pending instances that wait for a parent which the new version no longer gives them."""
    names = {number: name for name, number in numbers.items()}
    continued_by: dict[int, list[str]] = {}  # by old node: the nodes that do its work after the deploy
    lost_parents: dict[int, set[str]] = {}  # by old node: its parents that one of those nodes does not have
    for name, node in old.nodes.items():
        continuing = [name] if name in new.nodes else successors.get(name, [])
        kept_parents = [set().union(*parent_names(new.nodes[each_name])) for each_name in continuing]
        old_parents = set().union(*parent_names(node))
        lost = {parent for parent in old_parents if any(parent not in each for each in kept_parents)}
        if lost:
            continued_by[numbers[name]] = continuing
            lost_parents[numbers[name]] = lost
    pending = instances.matching(connection, nodes=lost_parents, states=PENDING) if lost_parents else []
    blockers = edges.blockers(connection, [child.key for child in pending])
    stored = instances.by_keys(connection, {key for keys in blockers.values() for key in keys})
    waits = []
    for child in pending:
        for key in blockers.get(child.key, ()):
            parent = names.get(node_number_of(key), "")
            # A child that has run keeps its edges, unless the parent's node is removed.
            if parent in lost_parents[child.node_number] and not (child.has_run and parent in new.nodes):
                is_skipped = key in stored and stored[key].dry_run is not None
                continuing = continued_by[child.node_number]
                waits.append(DroppedWait(child, key, is_skipped, continuing, successors.get(parent, [])))
    return waits
