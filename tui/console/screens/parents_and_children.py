"""Lists the parents or the children of an instance."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.workspace.views import EdgeView, InstanceDetail, InstanceView
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.instance_cells import (
    STATE_WIDTH,
    duration_text,
    edge_origin,
    found_differences,
    instance_hints,
    state_badge,
    title,
)
from dawnline.tui.console.content.instance_listing import severity
from dawnline.tui.console.screens.page import Hints, ListPage, hints_for
from dawnline.tui.console.screens.preview import UnlinkDialog
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList


class RelativesPage(ListPage[EdgeView]):
    """Lists an instance's parents or children, and lets the user unlink them."""

    reader: BackgroundReader[InstanceDetail]

    def __init__(self, instance: InstanceView, *, parents: bool) -> None:
        super().__init__()
        self.breadcrumb = "parents" if parents else "children"
        self._subject = instance
        self._lists_parents = parents
        self._title = StatusBar(self._sides)
        self.body = VirtualList([], lambda edge: edge.key)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body)

    def instance_of(self, row: EdgeView) -> InstanceView | None:
        return row.instance

    def why_no_instance(self) -> str:
        edge = self.body.selected
        return f"{edge.id} does not exist." if edge else f"It has no {self.breadcrumb}."

    def footer_hints(self) -> Hints:
        names = ["unlink", "back"] if self.body.rows else ["back"]
        if self.instance:
            names += ["parents", "children", "details", "filter"]
        hints = instance_hints(self.instance)
        # After a comparison has found differences, the usual fix is to rerun the parent that wrote the data.
        if self._lists_parents and found_differences(self._subject) and self.instance:
            hints = [("rerun_downstream", "rerun with downstream"), ("log", None)]
        return hints + hints_for(*names)

    def reload(self) -> None:
        self.reader.read(partial(self.workspace.instances.detail, self._subject.key))

    def do_unlink(self) -> None:
        edges = self.body.marked or ([self.body.selected] if self.body.selected else [])
        if not edges:
            self.console.say(self.why_no_instance())
        elif not self._lists_parents:
            self.console.open(
                UnlinkDialog([edge.key for edge in edges], self._subject.key, self._subject.id, self)
            )
        elif len(edges) > 1:
            self.console.say(f"Parents are unlinked one at a time, and {len(edges):,} are selected.")
        else:
            self.console.open(UnlinkDialog([self._subject.key], edges[0].key, edges[0].id, self))

    def _sides(self, room: int) -> Sides:
        prefix = f"{self.breadcrumb.capitalize()} of "
        return Text.assemble(prefix, title(self._subject, room - len(prefix))), Text()

    def _show(self, detail: InstanceDetail) -> None:
        self._subject = detail.instance
        edges = detail.parents if self._lists_parents else detail.children
        widest = max((cell_len(edge.id) for edge in edges), default=0)
        self.body.columns = [
            Column("STATE", lambda edge: state_badge(edge.instance), STATE_WIDTH),
            Column("INSTANCE", lambda edge: edge.id, 8, grow=widest - 8, is_name=True),
            Column("TOOK", self._took, 6, right=True),
            Column("EDGE", edge_origin, 14, grow=200),
        ]
        worst_first = sorted(edges, key=lambda edge: severity(edge.instance) if edge.instance else -1)
        self.body.show(worst_first, notice(f"It has no {self.breadcrumb}", "Press Esc to go back."))
        self._title.update()

    def _took(self, edge: EdgeView) -> str:
        return duration_text(edge.instance, self.console.now) if edge.instance else ""
