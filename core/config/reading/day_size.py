"""Refuses a project that has too many instances or edges in a day.

It counts them from the schedules, without planning the day. It assumes that every node runs on that day,
and that all nodes are in one time zone.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from dawnline.core.common import limits
from dawnline.core.common.cron import parse_cron
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.common.wording import count
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.model.definitions import Dependency, Match, Node

_DAY = 86400


def within_instance_limit(
    nodes: Iterable[Node], drafts: Mapping[str, NodeDraft], report: Mistakes
) -> Iterator[Node]:
    """Yield the nodes. Stop as soon as they have too many instances: parsing dense schedules is slow."""
    total = largest_count = 0
    busiest = ""
    for node in nodes:
        daily_count = len(_times_of_day(node.schedule.cron))
        total += daily_count
        if daily_count > largest_count:
            largest_count = daily_count
            busiest = node.name
        if total > limits.INSTANCES_A_DAY:
            report.stop(
                drafts[busiest].written.place("schedule"),
                f"the project has more than {limits.INSTANCES_A_DAY:,} instances a day; "
                f"{busiest!r} alone has {largest_count:,}",
            )
        yield node


def check_edge_limit(
    nodes: Mapping[str, Node], places: Mapping[tuple[str, str], Place], report: Mistakes
) -> None:
    """Stop if a day has too many edges. `places` holds the place of each edge, by child and parent."""
    total = largest_count = 0
    largest_edge = ("", "")
    for child, parent, daily_count in edges_a_day(nodes):
        total += daily_count
        if daily_count > largest_count:
            largest_count = daily_count
            largest_edge = (child, parent)
        if total > limits.EDGES_A_DAY:
            largest_child, largest_parent = largest_edge
            report.stop(
                places[largest_edge],
                f"the project has more than {limits.EDGES_A_DAY:,} edges between instances a day; "
                f"{largest_child!r} alone has {count(largest_count, 'edge')} to {largest_parent!r}",
            )


def edges_a_day(nodes: Mapping[str, Node]) -> Iterator[tuple[str, str, int]]:
    """Yield each edge's child and parent, and about how many edges between instances it makes a day."""
    for node in nodes.values():
        for edge in (*node.after, *(Dependency(name, "previous") for name in node.previous)):
            if parent := nodes.get(edge.node):
                # If the parent's instances wait for each other, the child needs only the nearest one.
                is_chained = edge.match is Match.AUTO and parent.name in parent.previous
                match = Match.NEAREST if is_chained else edge.match
                yield (
                    node.name,
                    parent.name,
                    _count_edges(node.schedule.cron, parent.schedule.cron, match, edge.offsets),
                )


def _times_of_day(cron: str | None) -> Sequence[int]:
    """Return a schedule's times of day, in seconds. A manual node counts as one instance a day."""
    return parse_cron(cron).times if cron else (0,)


@lru_cache(maxsize=4096)
def _count_edges(
    child_cron: str | None, parent_cron: str | None, match: Match, offsets: tuple[int, int] | None
) -> int:
    child_times = _times_of_day(child_cron)
    parent_times = _times_of_day(parent_cron)

    def parent_instances_before(moment: int) -> int:
        days, seconds = divmod(moment, _DAY)
        return days * len(parent_times) + bisect_left(parent_times, seconds)

    if offsets:
        start, end = offsets
        in_range = (
            parent_instances_before(at + end + 1) - parent_instances_before(at + start) for at in child_times
        )
        return max(len(child_times), sum(in_range))
    if match is Match.ALL:
        return len(child_times) * len(parent_times)
    return len(child_times) if match is Match.NEAREST else max(len(child_times), len(parent_times))
