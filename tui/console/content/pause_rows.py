"""Builds the rows of the Pauses screen, and the facts about one row."""

from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.common.wording import count, first_names
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget
from dawnline.core.model.states import State
from dawnline.core.workspace.pauses import PauseChoice
from dawnline.core.workspace.selectors import InstanceSelector
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.instance_cells import is_failing, short_name, time_text
from dawnline.tui.console.content.pause_cells import who_and_end, window_times
from dawnline.tui.console.widgets.sheet import Fact, facts
from dawnline.tui.console.widgets.virtual_list import Column, fitted_column

_DAY = timedelta(days=1)
_MOST_WINDOWS = 3


class PauseListRow(NamedTuple):
    """Holds one thing that can be paused, and the failures of its nodes."""

    choice: PauseChoice
    failures: list[InstanceView]  # of today and yesterday, because a night often crosses midnight

    @property
    def target(self) -> PauseTarget:
        return self.choice.target

    @property
    def own_pause(self) -> Pause | None:
        """Return the pause that a person has made. A window cannot be resumed, so it does not count."""
        return next((pause for pause in self.choice.pauses if not pause.window), None)


def read_pause_rows(workspace: Workspace, today: date) -> list[PauseListRow]:
    # In a node's own zone, it may already be tomorrow.
    selector = InstanceSelector(states=(State.FAILED,), days=(today - _DAY, today, today + _DAY))
    failures = [*workspace.instances.selected(selector), *workspace.instances.selected_items(selector)]
    rows = []
    for choice in workspace.pauses.choices():
        nodes = set(choice.nodes)
        rows.append(PauseListRow(choice, [each for each in failures if each.node in nodes]))
    return rows


def most_relevant_first(
    rows: Sequence[PauseListRow], selected: Collection[InstanceView]
) -> list[PauseListRow]:
    """Sort the rows, so that the first is the one that the user most likely wants to pause or resume.

    The connection of a selected failure comes first. Then come what is paused, the connections that have
    failures, and the other connections of the selected instances.
    """
    selected_nodes = {each.node for each in selected}
    failing_nodes = {each.node for each in selected if is_failing(each)}

    def relevance(row: PauseListRow) -> tuple[bool, bool, int, bool]:
        is_paused = row.own_pause is not None
        if row.target.scope is not PauseScope.CONNECTION:
            return False, is_paused, 0, False
        has_selected_failure = not failing_nodes.isdisjoint(row.choice.nodes)
        is_used = not selected_nodes.isdisjoint(row.choice.nodes)
        return has_selected_failure, is_paused, len(row.failures), is_used

    return sorted(rows, key=relevance, reverse=True)


def pause_columns(rows: Sequence[PauseListRow], zone: str, now: float) -> list[Column[PauseListRow]]:
    def name(row: PauseListRow) -> str:
        return row.target.name or "everything"

    def failed(row: PauseListRow) -> Text:
        return Text(f"✗ {len(row.failures):,}" if row.failures else "", "red")

    def note(row: PauseListRow) -> Text:
        choice = row.choice
        if choice.pauses:
            ends = " · ".join(who_and_end(pause, zone, now) for pause in choice.pauses)
            return Text(f"paused {ends}", "bold yellow")
        return Text(f"window {window_times(choice.next_windows[0], zone)}" if choice.next_windows else "")

    return [
        Column("KIND", lambda row: Text(row.target.scope.value, "dim"), 10),
        fitted_column("NAME", name, rows=rows, least=14, is_name=True),
        Column("NODES", lambda row: f"{len(row.choice.nodes):,}", 6, right=True, drop=1),
        Column("FAILED", failed, 7, right=True),
        Column("NOTE", note, 34, grow=200),
    ]


def pause_facts(row: PauseListRow, zone: str, now: float) -> RenderableType:
    choice = row.choice
    pairs: list[Fact] = []
    for pause in choice.pauses:
        text = f"{who_and_end(pause, zone, now)}, since {time_text(pause.began, zone, now)}"
        remark = pause.window or pause.message
        pairs.append(("Paused", f"{text} ({remark})" if remark else text))
    windows = [f"{window_times(each, zone)} ({each.window})" for each in choice.next_windows[:_MOST_WINDOWS]]
    failed = first_names([short_name(each) for each in row.failures], 3)
    return facts(
        [
            *pairs,
            ("Windows", "\n".join(windows)),
            ("Failed", f"{count(len(row.failures))} since yesterday: {failed}" if failed else None),
            ("Nodes", first_names(choice.nodes) or "No node with a task uses it."),
        ]
    )
