"""Chooses the baseline whose key path the graph marks, and reads that path."""

from typing import NamedTuple

from dawnline.core.common.time_zones import local_time
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.board import BoardRow
from dawnline.core.workspace.graphs import read_node_graph
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace


class MarkedPath(NamedTuple):
    """Holds the key path that the graph marks."""

    baselines: list[str]  # all those that depend on the instance in the centre
    baseline_view: BaselineView | None  # None if none of them makes a promise on that day
    keys: list[int]


def read_marked_path(
    workspace: Workspace, centre: InstanceView, preferred: str | None, kept: BaselineView | None
) -> MarkedPath:
    """Read the key path of the promise in `kept`. If there is none, choose a promise."""
    names = read_node_graph(workspace).baselines_after(centre.node)
    chosen = kept or _choose_promise(workspace, centre, names, preferred)
    if chosen is None:
        return MarkedPath(names, None, [])
    key_path = workspace.baselines.key_path(chosen.name, chosen.day, hour=_hour(chosen))
    return MarkedPath(names, key_path.baseline_view, [bar.instance.key for bar in key_path.path])


def _choose_promise(
    workspace: Workspace, centre: InstanceView, names: list[str], preferred: str | None
) -> BaselineView | None:
    """Return the preferred baseline's promise on the instance's day, or else the worst one of `names`."""
    if not names:
        return None

    def rank(row: BoardRow) -> tuple[bool, bool]:
        """Of an hourly baseline's promises, prefer the one for the instance's own hour."""
        view = row.baseline_view
        return view.name != preferred, _hour(view) not in (None, local_time(centre.scheduled, view.zone).hour)

    rows = [row for row in workspace.baselines.board(centre.day).rows if row.baseline_view.name in names]
    return min(rows, key=rank).baseline_view if rows else None  # The rows are sorted worst first.


def _hour(view: BaselineView) -> int | None:
    return local_time(view.cycle, view.zone).hour if view.cycle else None
