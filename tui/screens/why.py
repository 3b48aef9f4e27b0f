"""Why an instance waits, down to the root causes."""

from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.dispatch.holdups import NEEDS_PERSON, Holdup
from dawnline.core.dispatch.states import State
from dawnline.core.plain_text import one_line
from dawnline.core.wording import count
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import STATE_WIDTH, next_steps, state_of, title
from dawnline.tui.screens.page import Hints, ListPage
from dawnline.tui.screens.preview import UnlinkDialog
from dawnline.tui.sheets import holdup_text
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.sheet import Sheet
from dawnline.tui.widgets.virtual_list import Column, VirtualList, fitting


class _Reasons(NamedTuple):
    holdups: list[Holdup]
    instances: dict[int, InstanceView]


def _read(workspace: Workspace, key: int) -> _Reasons:
    holdups = workspace.comparisons.explained_holdups(workspace.instances.why(key))
    found = workspace.instances.get({key, *(holdup.key for holdup in holdups)})
    return _Reasons(holdups, {instance.key: instance for instance in found})


class WhyPage(ListPage[Holdup]):
    crumb = "why"
    reader: Reader[_Reasons]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._of = instance
        self._instances: dict[int, InstanceView] = {}
        self._title, self._divider, self._in_full = Bar(self._sides), Divider(), Sheet(classes="snug")
        self.body = VirtualList([], lambda holdup: (holdup.key, holdup.kind), on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body, self._divider, self._in_full)

    def instance_of(self, row: Holdup) -> InstanceView | None:
        return self._instances.get(row.key)

    def why_no_instance(self) -> str:
        holdup = self.body.selected
        return f"{holdup.id} does not exist." if holdup else "Nothing holds it."

    def footer_hints(self) -> Hints:
        jump = [("details", "go to the cause")] if self.instance else []
        steps = [step for step in next_steps(self.instance) if step[0] != "why"]
        is_parent = self.body.selected is not None and self.body.selected.depth == 1
        return [*jump, *steps, ("back", None), *[("unlink", None)] * is_parent]

    def reload(self) -> None:
        self.reader.read(partial(_read, self.workspace, self._of.key))

    def do_unlink(self) -> None:
        if (holdup := self.body.selected) and holdup.depth == 1 and not self.body.marks:
            self.console.open(UnlinkDialog([self._of.key], holdup.key, holdup.id, self))
        else:
            self.console.say("Only a direct parent can be unlinked, one at a time.")

    def _sides(self, room: int) -> Sides:
        lead = "What holds "
        return Text.assemble(lead, title(self._of, room - len(lead))), Text()

    def _show(self, reasons: _Reasons) -> None:
        holdups, self._instances = reasons
        self._of = self._instances.get(self._of.key, self._of)
        self.body.columns = [
            Column("STATE", lambda holdup: state_of(self.instance_of(holdup)), STATE_WIDTH),
            fitting("CAUSE", _cause, rows=holdups, least=8, is_name=True),
            Column("", _reason, 20, grow=200),
        ]
        done = "It has succeeded." if self._of.state is State.SUCCEEDED else "It is about to start."
        self.body.show(holdups, notice("Nothing holds it", done))
        self._title.update()

    def _selected(self) -> None:
        holdup = self.body.selected
        self._divider.display = self._in_full.display = holdup is not None
        if holdup:
            where = f"{count(holdup.depth, 'level')} upstream" if holdup.depth else "the instance itself"
            self._divider.show(Text(where + " · needs a person" * (holdup.kind in NEEDS_PERSON), "dim"))
            self._in_full.show(holdup_text(holdup))


def _cause(holdup: Holdup) -> str:
    return holdup.id if holdup.depth else "itself"


def _reason(holdup: Holdup) -> Text:
    return Text(one_line(holdup.text), "red" if holdup.kind in NEEDS_PERSON else "")
