"""The tree of workflows and nodes."""

from datetime import date
from functools import partial

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from dawnline.core.dispatch.states import State
from dawnline.core.errors import DawnlineError
from dawnline.core.plain_text import one_line
from dawnline.core.wording import count
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import next_steps, tally
from dawnline.tui.keys import Scope
from dawnline.tui.outline import Branch, Outline, Path, outline_of
from dawnline.tui.screens.definition import DefinitionPage, read_definition
from dawnline.tui.screens.page import WIDE, Hints, ListPage, Page
from dawnline.tui.states import WORST_FIRST, badge, glyph, style
from dawnline.tui.widgets.lines import notice, unreadable
from dawnline.tui.widgets.sheet import Sheet, facts, inert_text
from dawnline.tui.widgets.virtual_list import Column, VirtualList

_FEW_NODES = 200  # up to this many, the workflows start out open
_NAME_WIDTH = 30  # a longer name gets more only if there is room


def _read(workspace: Workspace, today: date, known: Outline | None) -> Outline:
    nodes, instances = workspace.nodes.all(), workspace.instances.on_day(today)
    return (
        known
        if known and known.nodes is nodes and known.source is instances
        else outline_of(nodes, instances)
    )


class WorkflowsPage(ListPage[Branch]):
    scopes = Page.scopes | {Scope.WORKFLOWS}
    reader: Reader[Outline]

    def __init__(self) -> None:
        super().__init__()
        self._outline: Outline | None = None
        self._opened: set[Path] = set()
        self._sought: str | None = None
        self._described: Path | None = None
        self._pane = Sheet(classes="pane")
        self._pane.display = False
        self.body = VirtualList([], lambda branch: branch.path, on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)
        self._describer = Reader(self, self._pane.show, lambda error: self._pane.show(unreadable(error)))

    def compose(self) -> ComposeResult:
        yield Horizontal(self.body, self._pane)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE
        self._selected()

    def instance_of(self, row: Branch) -> InstanceView | None:
        return self._outline.telling(row.path[-1]) if self._outline and row.node else None

    @property
    def target_nodes(self) -> list[str]:
        branches = self.body.marked or ([self.body.selected] if self.body.selected else [])
        return list(dict.fromkeys(branch.path[-1] for branch in branches if branch.node))

    def why_no_instance(self) -> str:
        branch = self.body.selected
        return (
            f"{branch.path[-1]} has no instance today." if branch and branch.node else "Select a node first."
        )

    def footer_hints(self) -> Hints:
        branch = self.body.selected
        names = ["definition"] if branch and branch.node else []
        if branch and branch.opened is not None:
            names.append("collapse" if branch.opened else "expand")
        hints = [*next_steps(self.instance)[:2], *((name, None) for name in names)]
        if branch and branch.node:
            hints += [("pause", "resume" if branch.node.paused else None), ("backfill", None)]
        return [*hints, *((name, None) for name in ["find", *["details"] * bool(self.instance), "quit"])]

    def reload(self, *, anew: bool = False) -> None:
        today = self.console.lookout.overview.today
        self.reader.read(partial(_read, self.workspace, today, self._outline), anew=anew)

    def reveal(self, node: str) -> None:
        self._sought = node
        self.reload(anew=True)

    def fail(self, error: DawnlineError) -> None:
        self._outline = None
        super().fail(error)

    def do_details(self) -> None:
        branch = self.body.selected
        if self.instance or branch is None:
            self.console.commands.do_details()
        elif branch.node:
            self.do_definition()
        else:
            self._opened ^= {branch.path}
            self._draw()

    def do_definition(self) -> None:
        if (branch := self.body.selected) and branch.node:
            self.console.open(DefinitionPage(branch.path[-1], self.instance))
        else:
            self.console.say("Select a node first.")

    def do_mark(self) -> None:
        """A node with no instance today can still be backfilled."""
        if (branch := self.body.selected) and branch.node:
            self.body.toggle_mark()
            self.body.move(1)
        else:
            super().do_mark()

    def do_find(self) -> None:
        self.console.commands.do_palette()

    def do_expand(self) -> None:
        branch = self.body.selected
        if branch is None or branch.opened is None:
            self.console.say("It has no children.")
        elif branch.opened:
            self.body.move(1)
        else:
            self._opened.add(branch.path)
            self._draw()

    def do_collapse(self) -> None:
        if (branch := self.body.selected) and branch.opened:
            self._opened.remove(branch.path)
            self._draw()
        elif branch:
            self.body.select(branch.path[:-1])

    def _show(self, outline: Outline) -> None:
        before, self._outline = self._outline, outline
        if before is None and len(outline.nodes) <= _FEW_NODES:
            self._opened |= {(name,) for name in outline.workflows}
        sought, self._sought = outline.nodes.get(self._sought or ""), None
        if sought:
            self._opened.add((sought.definition.workflow,))
        if sought or before is None or before.nodes is not outline.nodes:
            self._draw()
        if sought:
            self.body.select((sought.definition.workflow, sought.definition.name))
        self.body.move(0)

    def _draw(self) -> None:
        branches = self._outline.branches(self._opened) if self._outline else []
        widest = max((cell_len(branch.path[-1]) + 2 * len(branch.path) for branch in branches), default=0)
        name = max(16, min(widest, _NAME_WIDTH))
        self.body.columns = [
            Column("WORKFLOW / NODE", _name, name, grow=max(0, widest - name), is_name=True),
            Column("TODAY", self._today, 22),
            Column("SCHEDULE", lambda branch: _setting(branch, "schedule"), 18, grow=6),
            Column("KIND", lambda branch: _setting(branch, "kind"), 7, drop=1),
            Column("OWNER", lambda branch: _setting(branch, "owner"), 12, grow=20, drop=2),
        ]
        self.body.show(branches, notice("No nodes are live", "Add some to a file in workflows/, and deploy."))

    def _today(self, branch: Branch) -> Text:
        if self._outline is None:
            return Text()
        if branch.node is None:
            return tally(self._outline.counts[branch.path[0]])
        instance, instances = self.instance_of(branch), self._outline.instances.get(branch.path[-1], [])
        text = badge(instance.shown_state) if instance else Text("– none", "dim")
        if branch.node.paused or (instance and instance.frozen):
            text.append(" paused" if branch.node.paused else " frozen", "bold blue")
        elif len(instances) > 1:
            text.append(
                f" {sum(each.state is State.SUCCEEDED for each in instances)}/{len(instances)}", "dim"
            )
        elif instance and instance.dry_run and instance.state is not State.SUCCEEDED:
            text.append(" to skip", "dim")
        return text

    def _selected(self) -> None:
        branch, outline = self.body.selected, self._outline
        if not self._pane.display or branch is None or outline is None:
            self._pane.show(Text())
            return
        anew, self._described = branch.path != self._described, branch.path
        if branch.node:
            self._describer.read(partial(read_definition, self.workspace, branch.path[-1]), anew=anew)
        else:
            self._describer.read(partial(_workflow_sheet, outline, branch.path[0]), anew=anew)


def _name(branch: Branch) -> Text:
    sign = {None: " ", False: "▸", True: "▾"}[branch.opened]
    elsewhere = branch.node and branch.node.definition.workflow != branch.path[0]
    look = "bold" if branch.node is None else "italic" if elsewhere else ""
    return Text.assemble(
        "  " * (len(branch.path) - 1), (f"{sign} ", "dim"), (one_line(branch.path[-1]), look)
    )


def _setting(branch: Branch, name: str) -> Text:
    if branch.node is None:
        return Text()
    node = branch.node.definition
    value = node.schedule.text if name == "schedule" else getattr(node, name)
    return Text(one_line(value or ""), "" if name == "schedule" else "dim")


def _workflow_sheet(outline: Outline, workflow: str) -> RenderableType:
    nodes = [outline.nodes[name].definition for name in outline.workflows[workflow]]
    counts = outline.counts[workflow]
    today = Text("\n").join(Text(f"{glyph(s)} {counts[s]:,} {s}", style(s)) for s in WORST_FIRST if counts[s])
    above = {outline.nodes[edge.node].definition.workflow for node in nodes for edge in node.after}
    return Group(
        Text.assemble(inert_text(workflow, "bold"), (f"  {count(len(nodes), 'node')}", "dim")),
        Text(),
        facts(
            [
                ("Today", today),
                ("Owners", ", ".join(sorted({node.owner for node in nodes if node.owner}))),
                ("Waits for", ", ".join(sorted(above - {workflow}))),
                ("File", nodes[0].place.rpartition(":")[0]),
            ]
        ),
    )
