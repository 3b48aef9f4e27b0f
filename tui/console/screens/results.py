"""Lists every value that an instance has returned."""

from functools import partial
from typing import NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.plain_text import literal_text, shortened
from dawnline.core.common.wording import count
from dawnline.core.model.states import FINISHED
from dawnline.core.workspace.views import InstanceDetail, InstanceView
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.instance_cells import instance_hints, title
from dawnline.tui.console.screens.page import Hints, ListPage, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList

_MOST_CHARACTERS = 2000  # of the selected value
_NAME_WIDTH = 24


class _ResultRow(NamedTuple):
    name: str
    number: int  # its place in the name's list, from 1
    value: str


class ResultsPage(ListPage[_ResultRow]):
    """Lists an instance's results, one value in each row. The instance keys act on that instance."""

    breadcrumb = "results"
    reader: BackgroundReader[InstanceDetail]

    def __init__(self, instance: InstanceView) -> None:
        super().__init__()
        self._subject = instance
        self._results: dict[str, list[str]] | None = None
        self._title = StatusBar(self._sides)
        self._divider = Divider()
        self._whole_value = Sheet(classes="snug")
        self.body = VirtualList([], lambda row: (row.name, row.number), on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body, self._divider, self._whole_value)

    @property
    def instance(self) -> InstanceView:
        return self._subject

    def instance_of(self, row: _ResultRow) -> None:
        return None

    def footer_hints(self) -> Hints:
        return [*hints_for("filter", "back"), *instance_hints(self._subject)]

    def reload(self) -> None:
        self.reader.read(partial(self.workspace.instances.detail, self._subject.key))

    def do_mark(self) -> None:
        self.console.say("Only instances can be selected.")

    def _sides(self, room: int) -> Sides:
        prefix = "Results of "
        total = Text(count(len(self.body.all_rows), "value"), "dim")
        return Text.assemble(prefix, title(self._subject, room - len(prefix) - total.cell_len - 2)), total

    def _show(self, detail: InstanceDetail) -> None:
        self._subject = detail.instance
        if detail.results != self._results or not self.body.all_rows:
            self._results = detail.results
            self._show_results(detail.results)
        self._title.update()

    def _show_results(self, results: dict[str, list[str]]) -> None:
        rows = [
            _ResultRow(name, number, value)
            for name, values in results.items()
            for number, value in enumerate(values, 1)
        ]
        name_width = min(_NAME_WIDTH, max(map(cell_len, ["NAME", *results])))
        self.body.columns = [
            Column("NAME", lambda row: row.name, name_width, is_name=True),
            Column("#", lambda row: Text(f"{row.number:,}", "dim"), len(f"{len(rows):,}"), right=True),
            Column("VALUE", lambda row: literal_text(row.value[:_MOST_CHARACTERS]), 20, grow=1000),
        ]
        if self._subject.state in FINISHED:
            hint = "A task returns one by appending name=value to $DAWNLINE_RESULT."
        else:
            hint = "Results appear when it has ended."
        self.body.show(rows, notice("It has no results", hint))

    def _show_selected(self) -> None:
        row = self.body.selected
        self._divider.display = self._whole_value.display = row is not None
        if row:
            self._divider.show(Text(count(len(row.value), "character"), "dim"))
            self._whole_value.show(Text(literal_text(shortened(row.value, _MOST_CHARACTERS))))
