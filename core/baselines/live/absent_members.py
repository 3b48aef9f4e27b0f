"""Adds the instances of a baseline's nodes that an imported day lacks, where the rows show how they ended.

A virtual node has no rows, but it passed when its parents were done. A node that waited for a failed parent
has no rows either, and it never finished.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date
from functools import cache

from dawnline.core.baselines.live.input_reader import ForecastInputReader
from dawnline.core.baselines.live.node_ancestors import ancestors_of
from dawnline.core.model.instance import Instance
from dawnline.core.model.instance_keys import instance_key
from dawnline.core.model.states import UNSUCCESSFUL, AttemptCause, State
from dawnline.core.scheduling.planner import Planner
from dawnline.core.store import instances, retention
from dawnline.core.store.snapshot import Snapshot


def add_absent_members(
    snapshot: Snapshot, reader: ForecastInputReader, absent: Mapping[date, Collection[str]]
) -> list[Instance]:
    """Add the instances of the nodes that are absent on each day to the reader's input, and return them."""
    connection = snapshot.connection
    catalog = snapshot.catalog
    if not absent:
        return []
    failed: dict[date, set[str]] = defaultdict(set)
    for instance in instances.matching(connection, days=absent.keys(), states=UNSUCCESSFUL):
        if instance.cause is AttemptCause.IMPORT:
            failed[instance.day].add(catalog.entries[instance.node_number].name)

    @cache
    def ancestors(name: str) -> set[str]:
        return ancestors_of(catalog, [name])

    members: list[Instance] = []
    for day, names in absent.items():
        held = {name for name in names if day in failed and failed[day] & ancestors(name)}
        virtual = {name for name in names if catalog.nodes[catalog.numbers[name]].task is None}
        has_rows = (held or virtual) and instances.more_on_day_than(connection, day, 0)
        if has_rows and not retention.is_purged(connection, day):
            members += _add_day(snapshot, reader, day, virtual, held)
    return members


def _add_day(
    snapshot: Snapshot, reader: ForecastInputReader, day: date, virtual: set[str], held: set[str]
) -> list[Instance]:
    """Plan the nodes with their absent ancestors. Return the instances that are held or have passed."""
    project = snapshot.catalog.project
    numbers = snapshot.catalog.numbers
    stored = instances.stored_instants_reader(snapshot.connection, numbers)

    def is_followed(name: str) -> bool:
        return not stored(name, day) and (bool(held) or project.nodes[name].task is None)

    names = virtual | held
    above = ancestors_of(snapshot.catalog, names, is_followed)
    plan = Planner(project, stored).plan(day, names | {name for name in above if not stored(name, day)})
    parents = {instance_key(numbers[each.node], each.scheduled) for child in plan for each in child.parents}
    reader.add(instances.by_keys(snapshot.connection, parents).values(), stop_at_tasks=True)
    forecast_input = reader.forecast_input
    added = forecast_input.add_plan(plan, numbers, set())
    members = []
    for key in added:
        instance = forecast_input.instances[key]
        node = forecast_input.nodes[instance.node_number]
        if node.name in names:
            members.append(instance)
        elif instance.dry_run or (node.task is None and not forecast_input.all_parents(key)):
            instance.succeed_without_running(instance.scheduled)
    forecast_input.succeed_without_work(added)
    held_numbers = {numbers[name] for name in held}
    return [each for each in members if each.state is State.SUCCEEDED or each.node_number in held_numbers]
