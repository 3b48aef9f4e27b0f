"""Warns about an edge with `from` and `to` that matches none of its parent's instances."""

from collections.abc import Mapping
from datetime import UTC, datetime

from dawnline.core.common.durations import format_duration
from dawnline.core.common.mistakes import Mistakes, Place
from dawnline.core.model.definitions import Node
from dawnline.core.scheduling.ranges import matched_times

# Two zones may change their clocks on different dates. These dates cover winter, summer and the weeks
# in which only one of the zones has changed.
_SAMPLE_INSTANTS = [
    int(datetime(2026, month, day, tzinfo=UTC).timestamp())
    for month, day in ((1, 14), (3, 18), (4, 1), (7, 15), (10, 14), (10, 28))
]


def warn_about_empty_ranges(
    nodes: Mapping[str, Node], places: Mapping[tuple[str, str], Place], report: Mistakes
) -> None:
    """Add the warnings. `places` holds the place of each edge, by child and parent."""
    for child in nodes.values():
        for edge in child.after:
            if edge.offsets is None:
                continue
            parent = nodes[edge.node]
            matches = [matched_times(child, parent, edge.offsets, at) for at in _SAMPLE_INSTANTS]
            if all(matches):
                continue
            start, end = map(format_duration, edge.offsets)
            text = (
                f"the range from {start} to {end} of {child.name!r} ({child.schedule.text})"
                f" matches no instance of {parent.name!r} ({parent.schedule.text})"
            )
            if any(matches):
                text += " for part of the year, because their time zones differ; widen the range"
            else:
                text += f", so {child.name!r} never waits for it; widen the range"
            report.warn(places[child.name, parent.name], text)
