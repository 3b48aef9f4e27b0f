"""Counting a day's instances and edges from the schedules, without planning it.

The day is an ordinary one, on which every node has its instances and all are in one zone.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from dawnline.core.project import limits
from dawnline.core.project.cron import parse_cron
from dawnline.core.project.definitions import Dependency, Match, Node
from dawnline.core.project.reading.workflow_file import Draft
from dawnline.core.project.report import Place, Report
from dawnline.core.wording import count

_DAY = 86400


def within_instance_limit(
    nodes: Iterable[Node], drafts: Mapping[str, Draft], report: Report
) -> Iterator[Node]:
    """Stops as soon as there are too many, since even reading a dense schedule takes time."""
    total, most, busiest = 0, 0, ""
    for node in nodes:
        own = len(_times(node.schedule.cron))
        total += own
        if own > most:
            most, busiest = own, node.name
        if total > limits.INSTANCES_A_DAY:
            report.stop(
                drafts[busiest].written.place("schedule"),
                f"the project has more than {limits.INSTANCES_A_DAY:,} instances a day; "
                f"{busiest!r} alone has {most:,}",
            )
        yield node


def check_edge_limit(
    nodes: Mapping[str, Node], places: Mapping[tuple[str, str], Place], report: Report
) -> None:
    """`places` are by child and parent."""
    total, most, widest = 0, 0, ("", "")
    for child, parent, own in edges_a_day(nodes):
        total += own
        if own > most:
            most, widest = own, (child, parent)
        if total > limits.EDGES_A_DAY:
            report.stop(
                places[widest],
                f"the project has more than {limits.EDGES_A_DAY:,} edges between instances a day; "
                f"{widest[0]!r} alone has {count(most, 'edge')} to {widest[1]!r}",
            )


def edges_a_day(nodes: Mapping[str, Node]) -> Iterator[tuple[str, str, int]]:
    """For each edge among these nodes: the child, the parent, and about how many it makes a day."""
    for node in nodes.values():
        for edge in (*node.after, *(Dependency(name, "previous") for name in node.previous)):
            if parent := nodes.get(edge.node):
                is_chained = edge.match is Match.AUTO and parent.name in parent.previous
                match = Match.NEAREST if is_chained else edge.match
                yield (
                    node.name,
                    parent.name,
                    _edges(node.schedule.cron, parent.schedule.cron, match, edge.offsets),
                )


def _times(cron: str | None) -> Sequence[int]:
    return parse_cron(cron).times if cron else (0,)


@lru_cache(maxsize=4096)
def _edges(
    child_cron: str | None, parent_cron: str | None, match: Match, offsets: tuple[int, int] | None
) -> int:
    child, parent = _times(child_cron), _times(parent_cron)

    def before(moment: int) -> int:
        days, seconds = divmod(moment, _DAY)
        return days * len(parent) + bisect_left(parent, seconds)

    if offsets:
        return max(len(child), sum(before(at + offsets[1] + 1) - before(at + offsets[0]) for at in child))
    if match is Match.ALL:
        return len(child) * len(parent)
    return len(child) if match is Match.NEAREST else max(len(child), len(parent))
