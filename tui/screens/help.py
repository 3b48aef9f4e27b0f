"""Every key, and what the states mean."""

from collections.abc import Collection

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.baselines.standing import Status
from dawnline.core.dispatch.states import SKIPPED, ShownState, State
from dawnline.tui.keys import Scope, actions_in
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.states import WORST_FIRST, badge
from dawnline.tui.statuses import status_badge
from dawnline.tui.widgets.sheet import Sheet

_MEANINGS: dict[ShownState, str] = {
    State.FAILED: "Exited non-zero or timed out",
    State.LOST: "Vanished; its outcome is unknown",
    State.KILLED: "Stopped by a person; nothing is alive",
    State.KILLING: "Told to stop; something is still alive",
    State.RUNNING: "An attempt is under way",
    State.QUEUED: "Lacks only a slot or a lock",
    State.WAITING: "For its time or its parents",
    State.SUCCEEDED: "Done; its children may go on",
    SKIPPED: "Did no work; its children may go on",
}
_STATUSES = {
    Status.OVERTIME: "It ends after the committed time",
    Status.BLOCKED: "It needs a person, or an engine",
    Status.ALERT: "It ends within the margin",
    Status.UNKNOWN: "A duration is unknown: ≥ is the earliest",
    Status.SAFE: "It ends before the alert time",
    Status.EMPTY: "None of its nodes runs that day",
}
_COLUMN = 52
_Section = tuple[str, list[tuple[Text, str]]]


class HelpPage(Page):
    scopes = frozenset({Scope.MOVING, Scope.EVERYWHERE})
    crumb = "help"

    def __init__(self, relevant: Collection[Scope]) -> None:
        super().__init__()
        self.body = self._sheet = Sheet()
        self._order = sorted(Scope, key=lambda scope: (scope not in relevant, scope is Scope.MOVING))

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_resize(self) -> None:
        sections = [(scope.value, _keys(scope)) for scope in self._order]
        sections.append(("States", [(badge(state), _MEANINGS[state]) for state in WORST_FIRST]))
        sections.append(("Baselines' statuses", [(Text(*status_badge(s)), _STATUSES[s]) for s in Status]))
        stacks: list[list[_Section]] = [[] for _ in range(max(1, min(3, self.size.width // _COLUMN)))]
        for section in sections:
            min(stacks, key=lambda stack: sum(len(rows) + 2 for _, rows in stack)).append(section)
        columns = Table.grid(padding=(0, 2))
        columns.add_row(*(Group(*(_section(*each) for each in stack)) for stack in stacks))
        self._sheet.show(columns)

    def footer_hints(self) -> Hints:
        return [("back", None), ("page_down", "more")]

    def do_help(self) -> None:
        self.do_back()


def _keys(scope: Scope) -> list[tuple[Text, str]]:
    return [(Text(" ".join(action.key_names), "bold cyan"), action.help) for action in actions_in({scope})]


def _section(heading: str, rows: list[tuple[Text, str]]) -> RenderableType:
    table = Table.grid(padding=(0, 1))
    table.add_column(width=11)
    for name, meaning in rows:
        table.add_row(name, Text(meaning))
    return Group(Text(heading, "bold"), table, Text())
