"""Shows the instances around one instance as boxes and lines, and lets the user walk along the edges."""

from collections.abc import Collection
from functools import partial

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.graphs import Direction, Neighbourhood, read_neighbourhood
from dawnline.core.workspace.views import Health, InstanceView
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.graph_key_path import MarkedPath, read_marked_path
from dawnline.tui.console.content.graph_picture import ON_KEY_PATH, PREVIOUS_CYCLE, UNLINKED
from dawnline.tui.console.content.instance_cells import instance_hints, instance_note, title
from dawnline.tui.console.screens.details import InstancePane
from dawnline.tui.console.screens.graph_view import GraphView
from dawnline.tui.console.screens.page import Hints, Page, hints_for
from dawnline.tui.console.screens.preview import UnlinkDialog
from dawnline.tui.console.widgets.bar import Sides, StatusBar, first_fitting
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, shorten_name
from dawnline.tui.formatting.states import WORST_FIRST
from dawnline.tui.formatting.statuses import status_badge

_CELLS_PER_LEVEL = 31  # a box and the gap beside it
_LEVEL_COUNTS = range(3, 8)
_OTHER_LINES = 3  # the title, the legend, and the line about the selected instance
_FEWEST_LOG_LINES = 6
_MOST_LOG_LINES = 10
_TALL_PAGE = 36  # From this many lines on, the log is shown even if the picture could use its room.
_RELATIVES = {Direction.UP: "parents", Direction.DOWN: "children"}


def _urgency(key_path: Collection[int], key: int, instance: InstanceView | None) -> tuple[int, ...]:
    """Order a column: first what needs a person, then the key path, and then by state."""
    if instance is None:
        return (0, 0)
    if instance.state in UNSUCCESSFUL:
        return (0, 1 if key in key_path else 2)
    return (1, 0) if key in key_path else (2, WORST_FIRST.index(instance.shown_state))


class GraphPage(Page):
    """Shows the neighbourhood of an instance. The instance keys act on the selected box."""

    scopes = Page.scopes | {KeyScope.GRAPH}
    breadcrumb = "graph"
    body: GraphView
    reader: BackgroundReader[Neighbourhood]

    def __init__(self, instance: InstanceView, promise: BaselineView | None = None) -> None:
        """Mark the key path of `promise`, or else of the worst promise that needs the instance."""
        super().__init__()
        self._centre = instance
        self._baseline: str | None = None  # the name of the baseline to prefer when a promise is chosen
        self._path: MarkedPath | None = None
        self._promise = promise  # the marked promise, or None if one must be chosen
        self._path_error: DawnlineError | None = None
        self._next_step: Direction | None = None  # the step to take when the new centre has been read
        self._levels_read = 0
        self._wanted: set[int] = set()  # the boxes that have been drawn, so their edges are needed
        self._marked: dict[int, InstanceView] = {}
        self._title = StatusBar(self._title_sides)
        self._legend = StatusBar(self._legend_sides)
        self._divider = Divider()
        self._log = InstancePane(self, log_only=True)
        self._log.styles.margin = 0
        self.body = GraphView(instance.key, lambda: self.console.now, self._show_selected)
        self.reader = BackgroundReader(self, self._show, self._fail)
        self._path_reader = BackgroundReader(self, self._show_path, self._fail_path)

    def compose(self) -> ComposeResult:
        yield from (self._title, self.body, self._legend, self._divider, self._log)

    def on_resize(self) -> None:
        self._fit_log()
        if self._level_count != self._levels_read:
            self._read_graph()

    @property
    def instance(self) -> InstanceView | None:
        neighbourhood = self.body.neighbourhood
        return neighbourhood.instances.get(self.body.selected) if neighbourhood else None

    @property
    def targets(self) -> list[InstanceView]:
        stored = self.body.neighbourhood.instances if self.body.neighbourhood else {}
        return [stored.get(key, each) for key, each in self._marked.items()] or super().targets

    def why_no_instance(self) -> str:
        neighbourhood = self.body.neighbourhood
        if neighbourhood is None:
            return super().why_no_instance()
        return f"{neighbourhood.ids[self.body.selected]} does not exist."

    def footer_hints(self) -> Hints:
        hints: Hints = [*instance_hints(self.instance)[:2], *hints_for("walk_up", "walk_down")]
        if self.body.side:
            hints.append(("graph", "centre"))
        hints.append(("back", None))
        if self._path and len(self._path.baselines) > 1:
            hints.append(("next_baseline", None))
        return [*hints, ("details", None)]

    def reload(self) -> None:
        self._read_graph()
        if not self.reader.is_pending:  # A forecast is slow, so the boxes are drawn first.
            self._read_path()

    def tick(self) -> None:
        self._log.tick()

    def operation_applied(self) -> None:
        self._set_marked({})

    def do_walk_up(self) -> None:
        self._walk(Direction.UP)

    def do_walk_down(self) -> None:
        self._walk(Direction.DOWN)

    def step_baseline(self, step: int) -> None:
        names = self._path.baselines if self._path else []
        if len(names) < 2:
            self.console.say("No other baseline depends on this instance.")
            return
        position = names.index(self._baseline) if self._baseline in names else 0
        self._baseline = names[(position + step) % len(names)]
        self._promise = None
        self._read_path(query_changed=True)

    def do_centre(self) -> None:
        if self.body.side:
            self._move_centre(then=None)
        else:
            self.console.say("It is in the centre. Press ← for its parents, or → for its children.", "dim")

    def do_down(self) -> None:
        self._move(1)

    def do_up(self) -> None:
        self._move(-1)

    def do_mark(self) -> None:
        if (instance := self.instance) is None:
            self.console.say(self.why_no_instance())
            return
        marked = dict(self._marked)
        if marked.pop(instance.key, None) is None:
            marked[instance.key] = instance
        self._set_marked(marked)
        self.body.move(1)

    def do_unlink(self) -> None:
        """Unlink the edge between the centre and the selected box."""
        neighbourhood = self.body.neighbourhood
        side = self.body.side
        if neighbourhood is None or side is None or self._marked:
            self.console.say("To unlink an edge, move to one parent or child, and press U.")
            return
        edge = neighbourhood.edges_of(neighbourhood.centre, side)[self.body.selected]
        self.console.open(UnlinkDialog([edge.child], edge.parent, neighbourhood.ids[edge.parent], self))

    def do_back(self) -> None:
        if self._marked:
            self._set_marked({})
        else:
            super().do_back()

    def _walk(self, direction: Direction) -> None:
        """Select the box at the other end of an edge. Before a second step outwards, the centre moves."""
        side = self.body.side
        if side is direction:
            self._move_centre(then=direction)
        elif side:
            self.body.select(self._centre.key)
        elif self.body.neighbourhood and not self.body.enter(direction):
            self.console.say(f"{self._centre.id} has no {_RELATIVES[direction]}.")

    def _move(self, rows: int) -> None:
        if self.body.side:
            self.body.move(rows)
        else:
            self.console.say("First press ← to go to its parents, or → to go to its children.", "dim")

    def _set_marked(self, marked: dict[int, InstanceView]) -> None:
        self._marked = marked
        self.body.marks = set(marked)
        self.body.redraw()

    def _move_centre(self, then: Direction | None) -> None:
        if (instance := self.instance) is None:
            self.console.say(self.why_no_instance())
            return
        self._centre = instance
        self._next_step = then
        self._wanted = set()
        self._read_graph(query_changed=True)

    @property
    def _level_count(self) -> int:
        return max(_LEVEL_COUNTS[0], min(self.app.size.width // _CELLS_PER_LEVEL, _LEVEL_COUNTS[-1]))

    def _read_graph(self, *, query_changed: bool = False) -> None:
        self._levels_read = self._level_count
        query = partial(
            read_neighbourhood,
            self.workspace,
            self._centre.key,
            level_count=self._levels_read,
            wanted=frozenset(self._wanted),
            key_path=self.body.key_path,
            order=partial(_urgency, frozenset(self.body.key_path)),
        )
        self.reader.read(query, query_changed=query_changed)

    def _read_path(self, *, query_changed: bool = False) -> None:
        query = partial(read_marked_path, self.workspace, self._centre, self._baseline, self._promise)
        self._path_reader.read(query, query_changed=query_changed)

    def _show(self, neighbourhood: Neighbourhood) -> None:
        old = self.body.neighbourhood
        self._centre = neighbourhood.instances.get(neighbourhood.centre, self._centre)
        self.body.show(neighbourhood)
        self._fit_log()
        if old is None or old.centre != neighbourhood.centre:
            # Along the key path the promise stays the same, even if the path leads into an earlier day.
            if old and neighbourhood.centre not in self.body.key_path:
                self._promise = None
            # Reading the key path would delay the boxes, so it begins when they are drawn.
            self.app.call_after_refresh(self._read_path, query_changed=True)
        if direction := self._next_step:
            self._next_step = None
            self._walk(direction)

    def _fit_log(self) -> None:
        """Give the selected instance's log the lines that the picture leaves free, up to half of them."""
        room = self.size.height - _OTHER_LINES
        lines = min(room - self.body.rows_needed(room), room // 2, _MOST_LOG_LINES)
        if self.size.height >= _TALL_PAGE:
            lines = max(lines, _FEWEST_LOG_LINES)
        self._log.display = lines >= _FEWEST_LOG_LINES
        if self._log.display:
            self._log.styles.height = lines
            self._log.follow(self.instance)

    def _fail(self, error: DawnlineError) -> None:
        shown = self.body.neighbourhood
        self._next_step = None
        if shown and shown.centre == self._centre.key:
            self.console.say(f"Not up to date: {error}", "bold red")
        else:
            self.body.show_message(error_notice(error))

    def _show_path(self, path: MarkedPath) -> None:
        self._path = path
        self._promise = path.baseline_view
        self._path_error = None
        if path.baseline_view:
            self._baseline = path.baseline_view.name
        self._mark_path(path.keys)

    def _fail_path(self, error: DawnlineError) -> None:
        self._path = None
        self._promise = None
        self._path_error = error
        self._mark_path([])

    def _mark_path(self, keys: list[int]) -> None:
        if keys != self.body.key_path:
            self.body.key_path = keys
            self._read_graph()  # The order of a column depends on the key path.
        self.body.redraw()

    def _show_selected(self) -> None:
        """Update the lines around the picture, and read the edges of the boxes that have come into view."""
        self._title.update()
        self._legend.update()
        self._divider.show(self._selected_text())
        if self._log.display:
            self._log.follow(self.instance)
        neighbourhood = self.body.neighbourhood
        drawn = self.body.placed.rows.keys()
        if neighbourhood and not self._wanted.issuperset(drawn):
            self._wanted.update(drawn)
            if not all(map(neighbourhood.has_edges_of, drawn)):
                self._read_graph()

    def _selected_text(self) -> Text:
        neighbourhood = self.body.neighbourhood
        if neighbourhood is None:
            return Text()
        if (instance := self.instance) is None:
            return Text(one_line(self.why_no_instance()))
        has_engine = self.console.poller.health is Health.LIVE
        note = instance_note(
            instance,
            self.console.zone,
            self.console.now,
            has_engine=has_engine,
            held_nodes=self.console.poller.held_nodes,
        )
        return Text("  ").join(filter(None, [title(instance, max(0, self.size.width - 2)), note]))

    def _title_sides(self, room: int) -> Sides:
        view = self._path.baseline_view if self._path else None
        right = Text()
        if view:
            name = shorten_name(Text(one_line(view.title), "bold"), room // 4)
            stroke = Text(f"{ON_KEY_PATH.sign * 2} ", ON_KEY_PATH.style)
            right = Text.assemble(stroke, ("key path of ", "dim"), name, " ", status_badge(view.status))
        elif self._path and self._path.baselines:
            right = Text("no key path on this day", "dim")
        elif self._path:
            right = Text("no baseline depends on it", "dim")
        elif self._path_error:
            right = Text("the key path cannot be read", "bold red")
        name = shorten_name(
            Text(one_line(self._centre.node), "bold"), room - right.cell_len - len("Around   ")
        )
        return Text.assemble("Around ", name), right

    def _legend_sides(self, room: int) -> Sides:
        picture = self.body.picture
        if picture is None:
            return Text(), Text()
        position = Text()
        if side := self.body.side:
            keys = self.body.placed.column(side)
            word = "parent" if side is Direction.UP else "child"
            position = Text(f"{word} {keys.index(self.body.selected) + 1:,} of {len(keys):,}", "dim")
        if self._marked:
            position = Text("  ").join(filter(None, [Text(f"{len(self._marked):,} selected"), position]))
        signs = [
            f"{each.sign * 2} {each.meaning}"
            for each in (PREVIOUS_CYCLE, UNLINKED)
            if each in picture.strokes
        ]
        if not self.body.placed.fans:
            signs.append("It has no parents and no children.")
        with_counts = (
            [*signs, "+N counts the edges that are not drawn"] if picture.has_undrawn_edges else signs
        )
        choices = (Text("  ".join(each), "dim") for each in (with_counts, signs))
        return first_fitting(room - position.cell_len - 2, *choices), position
