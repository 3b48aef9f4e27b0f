"""Reads the parts of the History screen. These functions run in background threads."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from dawnline.core.common.errors import UsageError
from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.model.states import ACTIVE, PENDING
from dawnline.core.workspace.node_history import DayRange, NodeHistory, PastInstance, Version
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.filters import matching_nodes
from dawnline.tui.console.content.history_grid import NodeCells
from dawnline.tui.console.content.instance_listing import is_trouble, severity

MOST_SELECTED = 5000  # instances; more than this is work for a backfill
BASELINE_FIELD = "baseline:"


class NodeChoice(NamedTuple):
    """Lists the nodes that match the filter."""

    all_names: list[str]
    matching: list[str]
    filter_error: str | None = None


class CellQuery(NamedTuple):
    """Names the part of the grid to read."""

    nodes: Sequence[str]
    days: DayRange
    with_durations: bool


class GridCells(NamedTuple):
    """Holds the rows of the grid that are on the screen, or near it."""

    query: CellQuery
    change_number: int
    rows: Mapping[str, NodeCells]
    purged_days: Sequence[date]


class SelectionQuery(NamedTuple):
    """Names the cell under the cursor, the selected range if there is one, and the days of the chart."""

    node: str
    day: date
    shown_days: DayRange
    range_nodes: Sequence[str]
    range_days: DayRange | None


class SelectedCells(NamedTuple):
    """Holds what the keys act on, and what the chart shows."""

    query: SelectionQuery
    cycles: Sequence[PastInstance]  # those of the cell under the cursor
    in_range: Sequence[PastInstance] | None  # None if there are too many
    runs: Sequence[DayOfRuns]
    versions: Sequence[Version]

    @property
    def main_cycle(self) -> PastInstance | None:
        """Return the instance that stands for the cell: the worst in trouble, or else the latest that ran."""
        notable = [each for each in self.cycles if is_trouble(each.instance) or each.instance.state in ACTIVE]
        if notable:
            return min(notable, key=lambda each: severity(each.instance))
        ran = [
            each for each in self.cycles if each.instance.state not in PENDING and not each.instance.dry_run
        ]
        return ran[-1] if ran else next(iter(self.cycles), None)


def read_nodes(workspace: Workspace, words: str, days: DayRange) -> NodeChoice:
    """Apply a filter. A state matches if the node has it on one of the days, and an id matches its node."""
    history = NodeHistory(workspace.state)
    names = history.node_names()
    wanted = set(names)
    try:
        for word in words.casefold().split():
            if word.startswith(BASELINE_FIELD):
                baselines = filter(None, word.removeprefix(BASELINE_FIELD).split(","))
                wanted &= set[str]().union(*map(history.nodes_of_baseline, baselines))
                continue
            samples = history.state_samples(days) if word.startswith("state:") else []
            without_time = word if word.startswith("owner:") else word.partition("@")[0]
            wanted &= matching_nodes(workspace.nodes.all(), samples, without_time)
    except UsageError as error:
        return NodeChoice(names, [], str(error))
    return NodeChoice(names, [name for name in names if name in wanted])


def read_first_rows(
    workspace: Workspace, days: DayRange, selected: str | None, height: int, names: Sequence[str]
) -> GridCells:
    """Read only the rows that are visible when the screen opens with the cursor on `selected`."""
    end = max(height, names.index(selected) + 1 if selected in names else 0)
    return read_cells(workspace, CellQuery(names[end - height : end], days, with_durations=False), None)


def read_cells(workspace: Workspace, query: CellQuery, previous: GridCells | None) -> GridCells:
    """Read rows of the grid. Those of the `previous` read are reused if nothing has changed."""
    history = NodeHistory(workspace.state)
    change_number = workspace.overview().change_number
    rows = {}
    if previous and previous.change_number == change_number:
        is_same_view = previous.query._replace(nodes=query.nodes) == query
        rows = {name: cells for name, cells in previous.rows.items() if is_same_view and name in query.nodes}
    if missing := [name for name in query.nodes if name not in rows]:
        runs = history.runs(missing, query.days) if query.with_durations else {}
        for name, states in history.states(missing, query.days).items():
            rows[name] = NodeCells(states, runs.get(name))
    return GridCells(query, change_number, rows, history.purged_days(query.days))


def read_selection(workspace: Workspace, query: SelectionQuery) -> SelectedCells:
    history = NodeHistory(workspace.state)
    cycles = history.instances([query.node], DayRange(query.day, query.day)) or []
    in_range: Sequence[PastInstance] | None = ()
    if query.range_days:
        in_range = history.instances(query.range_nodes, query.range_days, MOST_SELECTED)
    runs = history.runs([query.node], query.shown_days).get(query.node, ())
    return SelectedCells(query, cycles, in_range, runs, history.versions())
