"""Provides the widget that shows a neighbourhood, and keeps track of the selected box."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from dawnline.core.workspace.graphs import Direction, Neighbourhood
from dawnline.tui.console.content.graph_layout import BOX_HEIGHT, GraphLayout, lay_out_graph
from dawnline.tui.console.content.graph_picture import HEADING_ROWS, GraphPicture
from dawnline.tui.console.widgets.lines import centred_line, fit_to_width, notice, to_strip


class GraphView(Widget):
    """Shows the boxes. The selected one is the centre, or one of the centre's parents or children."""

    DEFAULT_CSS = "GraphView { height: 1fr; }"

    def __init__(self, selected: int, now: Callable[[], float], on_redraw: Callable[[], None]) -> None:
        super().__init__()
        self.neighbourhood: Neighbourhood | None = None
        self.picture: GraphPicture | None = None
        self.key_path: Sequence[int] = ()
        self.selected = selected
        self.marks: set[int] = set()
        self.placed = GraphLayout()
        self._now = now
        self._on_redraw = on_redraw
        self._message = notice("Loading…", style="dim")
        self._selection_count = 0
        self._last_visits = {selected: 0}  # the value of `_selection_count` when each box was last selected

    @property
    def page_height(self) -> int:
        return max(BOX_HEIGHT, self.size.height - HEADING_ROWS)

    @property
    def side(self) -> Direction | None:
        """Return the side of the centre that the selected box is on, or None if it is the centre."""
        return next((side for side in Direction if self.selected in self.placed.column(side)), None)

    def rows_needed(self, most: int) -> int:
        """Return how many of `most` rows the picture would fill. This does not depend on the selection."""
        if self.neighbourhood is None:
            return most
        height = max(BOX_HEIGHT, most - HEADING_ROWS)
        return lay_out_graph(self.neighbourhood, height, itemgetter(0)).height + HEADING_ROWS

    def show(self, neighbourhood: Neighbourhood) -> None:
        self.neighbourhood = neighbourhood
        centre = neighbourhood.centre
        if not any(self.selected in neighbourhood.edges_of(centre, side) for side in Direction):
            self.selected = centre
        self.redraw()

    def show_message(self, message: Text) -> None:
        self.neighbourhood = None
        self._message = message
        self.redraw()

    def select(self, key: int) -> None:
        self.selected = key
        self._selection_count += 1
        self._last_visits[key] = self._selection_count
        self.redraw()

    def enter(self, side: Direction) -> bool:
        """Select a parent or a child of the centre. Return whether there is one."""
        if keys := self.placed.column(side):
            self.select(self._choose_lead(keys))
        return bool(keys)

    def move(self, rows: int) -> None:
        if side := self.side:
            keys = self.placed.column(side)
            self.select(keys[max(0, min(keys.index(self.selected) + rows, len(keys) - 1))])

    def move_to_edge(self, *, end: bool) -> None:
        if side := self.side:
            self.select(self.placed.column(side)[-1 if end else 0])

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        self.placed = GraphLayout()
        self.picture = None
        if self.neighbourhood:
            self.placed = lay_out_graph(self.neighbourhood, self.page_height, self._choose_lead)
        if self.neighbourhood and self.size.width:
            self.picture = GraphPicture(
                self.neighbourhood,
                self.placed,
                self.size.width,
                key_path=self.key_path,
                selected=self.selected,
                marks=self.marks,
                now=self._now(),
            )
        self.refresh()
        self._on_redraw()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if self.picture is None:
            line = centred_line(self._message, y, width, self.size.height)
        else:
            line = self.picture.lines[y] if y < len(self.picture.lines) else Text()
        return to_strip(fit_to_width(line, width), self)

    def _choose_lead(self, keys: Sequence[int]) -> int:
        """Return the box that was selected last, or else the first. So the arrows retrace their way."""
        return max(keys, key=lambda key: self._last_visits.get(key, -1))
