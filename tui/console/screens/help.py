"""Shows every key, and what the states and statuses mean."""

from collections.abc import Collection, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.model.states import SKIPPED, ShownState, State
from dawnline.tui.console.actions import KEY_STYLE, Action, KeyScope
from dawnline.tui.console.screens.page import Hints, Page
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.formatting.states import WARNING_LOOK, WORST_FIRST, badge
from dawnline.tui.formatting.statuses import status_badge

_STATE_MEANINGS: dict[ShownState, str] = {
    State.FAILED: "It exited with an error, or timed out",
    State.LOST: "It vanished, and its result is unknown",
    State.KILLED: "A person stopped it; nothing is alive",
    State.KILLING: "It was told to stop, but is still alive",
    State.RUNNING: "An attempt is running",
    State.QUEUED: "It waits only for a slot or a lock",
    State.WAITING: "It waits for its time or its parents",
    State.SUCCEEDED: "It is done, so its children can start",
    SKIPPED: "It did no work; its children can start",
}
_STATUS_MEANINGS = {
    BaselineStatus.OVERTIME: "It ends after the committed time",
    BaselineStatus.BLOCKED: "It needs a person, or an engine",
    BaselineStatus.ALERT: "It ends on time, but within the margin",
    BaselineStatus.UNKNOWN: "A duration is unknown: ≥ is the earliest",
    BaselineStatus.SAFE: "It ends before the alert time",
    BaselineStatus.EMPTY: "None of its nodes runs that day",
}
_COLUMN_WIDTH = 52
_GENERAL_ORDER = {KeyScope.INSTANCE: 1, KeyScope.EVERYWHERE: 2, KeyScope.MOVING: 3}  # after a page's own keys
_HelpSection = tuple[str, list[tuple[Text, str]]]  # a heading, and rows of a key or sign with its meaning


class HelpPage(Page):
    """Lists the keys. The keys of the page that the user came from are first."""

    scopes = frozenset({KeyScope.MOVING, KeyScope.EVERYWHERE})
    breadcrumb = "help"

    def __init__(self, actions: Sequence[Action[Any]], relevant: Collection[KeyScope]) -> None:
        super().__init__()
        self._actions = actions
        self.body = self._sheet = Sheet()
        self._order = sorted(
            KeyScope, key=lambda scope: (scope not in relevant, _GENERAL_ORDER.get(scope, 0))
        )

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_resize(self) -> None:
        sections = [(scope.value, self._keys(scope)) for scope in self._order]
        states = [(badge(state), _STATE_MEANINGS[state]) for state in WORST_FIRST]
        sign, colour = WARNING_LOOK
        states.append((Text(f"{sign} {State.SUCCEEDED}", colour), "It is done, but with a warning"))
        sections.append(("States", states))
        sections.append(
            ("Statuses of baselines", [(Text(*status_badge(s)), _STATUS_MEANINGS[s]) for s in BaselineStatus])
        )
        column_count = max(1, min(3, self.size.width // _COLUMN_WIDTH))
        columns: list[list[_HelpSection]] = [[] for _ in range(column_count)]
        for section in sections:
            shortest = min(columns, key=lambda column: sum(len(rows) + 2 for _, rows in column))
            shortest.append(section)
        grid = Table.grid(padding=(0, 2))
        grid.add_row(*(Group(*(_section(*each) for each in column)) for column in columns))
        self._sheet.show(grid)

    def footer_hints(self) -> Hints:
        return [("back", None), ("page_down", "more")]

    def _keys(self, scope: KeyScope) -> list[tuple[Text, str]]:
        actions = (action for action in self._actions if action.scope is scope)
        return [(Text(" ".join(action.key_names), KEY_STYLE), action.help) for action in actions]


def _section(heading: str, rows: list[tuple[Text, str]]) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=11)
    for name, meaning in rows:
        table.add_row(name, Text(meaning))
    return Group(Text(heading, "bold"), table, Text())
