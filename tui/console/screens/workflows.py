"""Shows the tree of workflows and nodes."""

from datetime import date
from functools import partial

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.states import State
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.filters import matching_nodes
from dawnline.tui.console.content.instance_cells import instance_hints, state_counts
from dawnline.tui.console.content.workflow_tree import Branch, TreePath, WorkflowTree, build_tree
from dawnline.tui.console.screens.definition import DefinitionPage, read_definition
from dawnline.tui.console.screens.details import DetailsPage
from dawnline.tui.console.screens.page import WIDE_SCREEN, Hints, ListPage, Page, hints_for
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.sheet import Sheet, facts, inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList
from dawnline.tui.formatting.states import WORST_FIRST, badge_of, glyph, style

_FEW_NODES = 200  # With up to this many nodes, all workflows are expanded at first.
_NAME_WIDTH = 30  # A longer name gets more cells only if there is room.


def _read(workspace: Workspace, today: date, previous: WorkflowTree | None) -> WorkflowTree:
    nodes = workspace.nodes.all()
    instances = workspace.instances.on_day(today)
    if previous and previous.nodes is nodes and previous.source is instances:
        return previous
    return build_tree(nodes, instances)


class WorkflowsPage(ListPage[Branch]):
    """Shows workflows, their nodes and the nodes' children, with today's state of each."""

    scopes = Page.scopes | {KeyScope.WORKFLOWS}
    reader: BackgroundReader[WorkflowTree]

    def __init__(self) -> None:
        super().__init__()
        self._tree: WorkflowTree | None = None
        self._opened: set[TreePath] = set()
        self._opened_before_filter: set[TreePath] | None = None
        self._node_to_reveal: str | None = None
        self._pane_path: TreePath | None = None
        self._pane = Sheet(classes="pane")
        self._pane.display = False
        self.body = VirtualList([], lambda branch: branch.path, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)
        self._pane_reader = BackgroundReader(
            self, self._pane.show, lambda error: self._pane.show(error_notice(error))
        )

    def compose(self) -> ComposeResult:
        yield Horizontal(self.body, self._pane)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE_SCREEN
        self._show_selected()

    def instance_of(self, row: Branch) -> InstanceView | None:
        return self._tree.representative(row.path[-1]) if self._tree and row.node else None

    @property
    def selected_node(self) -> str | None:
        branch = self.body.selected
        return branch.path[-1] if branch and branch.node else None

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
        hints = [*instance_hints(self.instance)[:2], *hints_for(*names)]
        if branch and branch.node:
            hints += [("pause", "resume" if branch.node.paused else None), ("backfill", None)]
            # A manual node runs only on demand, so its trigger is the most useful key.
            hints.insert(0 if branch.node.definition.schedule.manual else len(hints), ("trigger", None))
        hints.append(("filter", None))
        if self.instance:
            hints.append(("details", None))
        return [*hints, ("quit", None)]

    def reload(self, *, query_changed: bool = False) -> None:
        today = self.console.poller.overview.today
        self.reader.read(partial(_read, self.workspace, today, self._tree), query_changed=query_changed)

    def reveal(self, node: str) -> None:
        """Expand the node's workflow and select the node, as soon as the tree has been read."""
        self.set_filter("")
        self._node_to_reveal = node
        self.reload(query_changed=True)

    def fail(self, error: DawnlineError) -> None:
        self._tree = None
        super().fail(error)

    def do_open(self) -> None:
        branch = self.body.selected
        if self.instance or branch is None:
            self.open_for_instance(DetailsPage)
        elif branch.node:
            self.console.open(DefinitionPage(branch.path[-1], None))
        else:
            self._opened ^= {branch.path}
            self._draw()

    def do_mark(self) -> None:
        """Select a node, even if it has no instance today, because it can still be backfilled."""
        if (branch := self.body.selected) and branch.node:
            self.body.toggle_mark()
            self.body.move(1)
        else:
            super().do_mark()

    def do_mark_all(self) -> None:
        """Select every node that matches the filter. Collapsed workflows open, to show what is selected."""
        if self._tree:
            self._opened |= {(name,) for name in self._tree.workflows}
            self._draw()
        self.body.toggle_marks(lambda branch: len(branch.path) == 2)  # Their children may not match.
        self.say_how_many_marked(len(self.body.marks), "node")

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

    def apply_filter(self) -> None:
        """Show the nodes that match, and select the first. Clearing the filter keeps the selection."""
        words = self.filter_words
        if self._opened_before_filter is None:
            self._opened_before_filter = self._opened
        if words:
            self._opened = {(name,) for name in self._tree.workflows} if self._tree else set()
        else:
            path = self.body.selected.path if self.body.selected else ()
            self._opened = self._opened_before_filter | {path[:end] for end in range(1, len(path))}
            self._opened_before_filter = None
        self._draw()
        if words:
            self.body.move_to_edge(end=False)
            self.body.move(1)

    def _show(self, tree: WorkflowTree) -> None:
        old_tree = self._tree
        self._tree = tree
        if old_tree is None and len(tree.nodes) <= _FEW_NODES:
            self._opened |= {(name,) for name in tree.workflows}
        revealed = tree.nodes.get(self._node_to_reveal or "")
        self._node_to_reveal = None
        if revealed:
            self._opened.add((revealed.definition.workflow,))
        if revealed or old_tree is None or old_tree.nodes is not tree.nodes or self.filter_words:
            self._draw()
        if revealed:
            self.body.select((revealed.definition.workflow, revealed.definition.name))
        self.body.move(0)  # This calls `_show_selected`, which updates the pane.

    def _draw(self) -> None:
        empty = notice("No nodes are live", "Add some to a file in workflows/, and deploy.")
        branches = []
        if tree := self._tree:
            only = None
            if self.filter_words:
                empty = notice(f"Nothing matches {self.filter_words}", "Press Esc to show all nodes.")
                try:
                    only = matching_nodes(tree.nodes, tree.source, self.filter_words)
                except UsageError as error:
                    only = set()
                    empty = notice("That is not a filter", str(error), style="bold red")
            branches = tree.branches(self._opened, only)
        widest = max((cell_len(branch.path[-1]) + 2 * len(branch.path) for branch in branches), default=0)
        name_width = max(16, min(widest, _NAME_WIDTH))
        self.body.columns = [
            Column("WORKFLOW / NODE", _name, name_width, grow=max(0, widest - name_width), is_name=True),
            Column("TODAY", self._today, 22),
            Column("SCHEDULE", lambda branch: _setting(branch, "schedule"), 18, grow=6),
            Column("KIND", lambda branch: _setting(branch, "kind"), 7, drop=1),
            Column("OWNER", lambda branch: _setting(branch, "owner"), 12, grow=20, drop=2),
        ]
        self.body.show(branches, empty)

    def _today(self, branch: Branch) -> Text:
        if self._tree is None:
            return Text()
        if branch.node is None:
            return state_counts(self._tree.counts[branch.path[0]])
        instance = self.instance_of(branch)
        instances = self._tree.instances.get(branch.path[-1], [])
        text = badge_of(instance) if instance else Text("– none", "dim")
        if branch.node.paused or (instance and instance.frozen):
            text.append(" paused" if branch.node.paused else " frozen", "bold blue")
        elif branch.path[-1] in self.console.poller.held_nodes:
            text.append(" paused", "bold yellow")
        elif len(instances) > 1:
            text.append(
                f" {sum(each.state is State.SUCCEEDED for each in instances)}/{len(instances)}", "dim"
            )
        elif instance and instance.dry_run and instance.state is not State.SUCCEEDED:
            text.append(" to skip", "dim")
        return text

    def _show_selected(self) -> None:
        branch = self.body.selected
        tree = self._tree
        if not self._pane.display or branch is None or tree is None:
            self._pane.show(Text())
            return
        query_changed = branch.path != self._pane_path
        self._pane_path = branch.path
        if branch.node:
            self._pane_reader.read(
                partial(read_definition, self.workspace, branch.path[-1]), query_changed=query_changed
            )
        else:
            self._pane_reader.read(
                partial(_workflow_sheet, tree, branch.path[0]), query_changed=query_changed
            )


def _name(branch: Branch) -> Text:
    sign = {None: " ", False: "▸", True: "▾"}[branch.opened]
    text_style = "bold"
    if branch.node:
        is_in_other_workflow = branch.node.definition.workflow != branch.path[0]
        text_style = "italic" if is_in_other_workflow else ""
    return Text.assemble(
        "  " * (len(branch.path) - 1), (f"{sign} ", "dim"), (one_line(branch.path[-1]), text_style)
    )


def _setting(branch: Branch, name: str) -> Text:
    if branch.node is None:
        return Text()
    node = branch.node.definition
    value = node.schedule.text if name == "schedule" else getattr(node, name)
    return Text(one_line(value or ""), "" if name == "schedule" else "dim")


def _workflow_sheet(tree: WorkflowTree, workflow: str) -> RenderableType:
    nodes = [tree.nodes[name].definition for name in tree.workflows[workflow]]
    counts = tree.counts[workflow]
    today = Text("\n").join(Text(f"{glyph(s)} {counts[s]:,} {s}", style(s)) for s in WORST_FIRST if counts[s])
    upstream = {tree.nodes[edge.node].definition.workflow for node in nodes for edge in node.after}
    return Group(
        Text.assemble(inert_text(workflow, "bold"), (f"  {count(len(nodes), 'node')}", "dim")),
        Text(),
        facts(
            [
                ("Today", today),
                ("Owners", ", ".join(sorted({node.owner for node in nodes if node.owner}))),
                ("Waits for", ", ".join(sorted(upstream - {workflow}))),
                ("File", nodes[0].place.rpartition(":")[0]),
            ]
        ),
    )
