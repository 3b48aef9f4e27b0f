"""Finds cycles, in which nodes or some of their instances would wait for each other forever."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise, product

from dawnline.core.common.limits import LOOP_EDGES
from dawnline.core.common.time_zones import clocks_change, time_label
from dawnline.core.config.reading.day_size import edges_a_day
from dawnline.core.model.definitions import READS_RESULT, SQL_READS, Node
from dawnline.core.scheduling.graph import any_loop, cyclic_groups, loops
from dawnline.core.scheduling.instance_edges import previous_cycle, same_cycle
from dawnline.core.scheduling.timetable import Timetable

# Times of day repeat daily. So it is enough to search one ordinary day, and the days of one year
# on which the clocks change.
_ORDINARY_DAY = date(2026, 1, 14)
_YEAR = [_ORDINARY_DAY + timedelta(days=count) for count in range(365)]
_MAX_ZONE_DIFFERENCE = 26 * 3600  # from UTC-12 to UTC+14

_InstanceKey = tuple[str, int]  # a node's name and a scheduled time


@dataclass(frozen=True, slots=True)
class Cycle:
    """Describes one cycle. Its first step is that `child` waits for `parent`."""

    child: str
    parent: str
    cause: str


def find_cycles(nodes: Mapping[str, Node]) -> Iterator[Cycle]:
    """Yield each cycle. A loop through a range or through `previous` is allowed if it leads back in time."""
    for group in cyclic_groups((node.name, parent) for node in nodes.values() for parent in _parents(node)):
        members = {name: nodes[name] for name in group}
        edges_without_range = [
            (name, edge.node)
            for name in group
            for edge in nodes[name].after
            if edge.offsets is None and edge.node in members
        ]
        node_loops = loops(edges_without_range)
        for loop in node_loops:
            cause = f"cycle: {' -> '.join(loop)} (each waits for the next)"
            yield Cycle(loop[0], loop[1], cause + _result_steps(loop, nodes) + _inferred_steps(loop, nodes))
        if node_loops:
            continue
        if too_large := _too_large_to_check(members):
            yield too_large
        elif instances := _instance_loop(members):
            ids = " -> ".join(f"{name}@{time_label(at, nodes[name].timezone)}" for name, at in instances)
            cause = f"cycle among instances, such as {ids} (each waits for the next)"
            yield Cycle(instances[0][0], instances[1][0], cause)


def _result_steps(loop: list[str], nodes: Mapping[str, Node]) -> str:
    """Explain the edges of the loop that come from results, because they are not in `after`."""
    return "".join(
        f"; {child} reads ${{result:{parent}:{edge.origin.removeprefix(READS_RESULT).strip()}}}"
        for child, parent in pairwise(loop)
        for edge in nodes[child].after
        if edge.node == parent and edge.origin.startswith(READS_RESULT)
    )


def _inferred_steps(loop: list[str], nodes: Mapping[str, Node]) -> str:
    """Explain the edges of the loop that come from SQL, because the user did not write them."""
    steps = [
        f"{child}'s {edge.origin}"
        for child, parent in pairwise(loop)
        for edge in nodes[child].after
        if edge.node == parent and edge.origin.startswith(SQL_READS)
    ]
    return f"; {'; '.join(steps)}; `--@exclude_input=TABLE` in the SQL drops such an edge" if steps else ""


def _parents(node: Node) -> list[str]:
    return [*(edge.node for edge in node.after), *(name for name in node.previous if name != node.name)]


def _too_large_to_check(nodes: Mapping[str, Node]) -> Cycle | None:
    """Return a Cycle that explains the problem if the search among instances would be too slow."""
    if not _days_ahead(nodes):
        return None
    days = sum(len(day_offsets) for _, day_offsets in _days_to_search(nodes))
    if days * sum(count for _, _, count in edges_a_day(nodes)) <= LOOP_EDGES:
        return None
    # Blame the range that reaches furthest into the future.
    _, child, parent = max(
        (edge.offsets[1], node.name, edge.node)
        for node in nodes.values()
        for edge in node.after
        if edge.offsets and edge.node in nodes
    )
    cause = (
        f"{child!r} and {parent!r} wait for each other by a range that looks ahead, and ruling out a cycle "
        f"would take more than {LOOP_EDGES:,} edges between instances; shorten the range"
    )
    return Cycle(child, parent, cause)


def _instance_loop(nodes: Mapping[str, Node]) -> list[_InstanceKey] | None:
    for start, day_offsets in _days_to_search(nodes):
        days = [start + timedelta(days=offset) for offset in day_offsets]
        if loop := any_loop(_instance_parents(nodes, days)):
            return loop
    return None


def _days_to_search(nodes: Mapping[str, Node]) -> list[tuple[date, range]]:
    """Return the periods in which to look for a loop, each as a day and the offsets from it."""
    days_ahead = _days_ahead(nodes)
    zones = {node.timezone for node in nodes.values()}
    clock_change_days = [day for day in _YEAR if any(clocks_change(zone, day) for zone in zones)]
    periods = [(_ORDINARY_DAY, range(days_ahead + 1))]
    if days_ahead:
        periods += [(day, range(-days_ahead, days_ahead + 2)) for day in clock_change_days]
    else:
        periods += [(day, range(offset, offset + 1)) for day in clock_change_days for offset in (0, 1)]
    return periods


def _days_ahead(nodes: Mapping[str, Node]) -> int:
    """Return how many midnights a loop can span.

    Only an edge with a range can lead to a later day, and no loop needs the same edge twice.
    So this adds up how far each range reaches into the future.
    """
    days = 0
    for node in nodes.values():
        for edge in node.after:
            if edge.offsets and edge.node in nodes:
                zone_difference = 0 if nodes[edge.node].timezone == node.timezone else _MAX_ZONE_DIFFERENCE
                days += max(0, math.ceil((edge.offsets[1] + zone_difference) / 86400))
    return min(days, len(_YEAR))


def _instance_parents(nodes: Mapping[str, Node], days: list[date]) -> dict[_InstanceKey, list[_InstanceKey]]:
    """Return the instances that each instance of these days waits for."""
    timetable = Timetable(nodes)
    waits: dict[_InstanceKey, list[_InstanceKey]] = defaultdict(list)
    for day, node in product(days, nodes.values()):
        times = timetable.times(node.name, day)
        awaited_times = [
            (edge.node, same_cycle(timetable, times, edge)) for edge in node.after if edge.node in nodes
        ]
        awaited_times += [
            (name, previous_cycle(timetable, node.name, times, name))
            for name in node.previous
            if name in nodes
        ]
        for parent, times_by_instance in awaited_times:
            for instant, parent_times in zip(times.instants, times_by_instance, strict=True):
                waits[node.name, instant] += [(parent, at) for at in parent_times]
    return waits
