"""An instance's parents, or its children."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.workspace.views import InstanceDetail, InstanceView, Link
from dawnline.tui.background import Reader
from dawnline.tui.cells import STATE_WIDTH, has_findings, next_steps, origin, state_of, title, took
from dawnline.tui.listing import severity
from dawnline.tui.screens.page import Hints, ListPage
from dawnline.tui.screens.preview import UnlinkDialog
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.virtual_list import Column, VirtualList


class RelativesPage(ListPage[Link]):
    reader: Reader[InstanceDetail]

    def __init__(self, instance: InstanceView, *, parents: bool) -> None:
        super().__init__()
        self.crumb = "parents" if parents else "children"
        self._of, self._parents = instance, parents
        self._title = Bar(self._sides)
        self.body = VirtualList([], lambda link: link.key)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body)

    def instance_of(self, row: Link) -> InstanceView | None:
        return row.instance

    def why_no_instance(self) -> str:
        link = self.body.selected
        return f"{link.id} does not exist." if link else f"It has no {self.crumb}."

    def footer_hints(self) -> Hints:
        names = ["unlink"] * bool(self.body.rows) + ["back"]
        names += ["parents", "children", "details"] * bool(self.instance)
        steps = next_steps(self.instance)
        if self._parents and has_findings(self._of) and self.instance:
            steps = [("rerun_downstream", "rerun with downstream"), ("log", None)]
        return [*steps, *((name, None) for name in names)]

    def reload(self) -> None:
        self.reader.read(partial(self.workspace.instances.detail, self._of.key))

    def do_unlink(self) -> None:
        links = self.body.marked or ([self.body.selected] if self.body.selected else [])
        if not links:
            self.console.say(self.why_no_instance())
        elif not self._parents:
            self.console.open(UnlinkDialog([link.key for link in links], self._of.key, self._of.id, self))
        elif len(links) > 1:
            self.console.say(f"Parents are unlinked one at a time, and {len(links):,} are selected.")
        else:
            self.console.open(UnlinkDialog([self._of.key], links[0].key, links[0].id, self))

    def _sides(self, room: int) -> Sides:
        lead = f"{self.crumb.capitalize()} of "
        return Text.assemble(lead, title(self._of, room - len(lead))), Text()

    def _show(self, detail: InstanceDetail) -> None:
        self._of = detail.instance
        links = detail.parents if self._parents else detail.children
        widest = max((cell_len(link.id) for link in links), default=0)
        self.body.columns = [
            Column("STATE", lambda link: state_of(link.instance), STATE_WIDTH),
            Column("INSTANCE", lambda link: link.id, 8, grow=widest - 8, is_name=True),
            Column("TOOK", self._took, 6, right=True),
            Column("EDGE", origin, 14, grow=200),
        ]
        worst_first = sorted(links, key=lambda link: severity(link.instance) if link.instance else -1)
        self.body.show(worst_first, notice(f"It has no {self.crumb}", "Esc goes back."))
        self._title.update()

    def _took(self, link: Link) -> str:
        return took(link.instance, self.console.now) if link.instance else ""
