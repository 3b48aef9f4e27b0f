"""Defines the History screen: its keys, its rows and its cursor on a grid of nodes by days."""

from datetime import date, timedelta
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len
from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.wording import count
from dawnline.core.workspace.node_history import DayRange
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content import history_grid
from dawnline.tui.console.content.history_reads import (
    BASELINE_FIELD,
    MOST_SELECTED,
    CellQuery,
    GridCells,
    NodeChoice,
    SelectionQuery,
    read_first_rows,
    read_nodes,
)
from dawnline.tui.console.content.instance_cells import day_title, instance_hints
from dawnline.tui.console.screens.history_cells import HistoryCells
from dawnline.tui.console.screens.history_selection import HistorySelection
from dawnline.tui.console.screens.history_trends import HistoryTrends
from dawnline.tui.console.screens.page import DayPage, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar, first_fitting
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.virtual_list import VirtualList

if TYPE_CHECKING:
    from dawnline.tui.console.screens.history_pane import HistoryPane

_FRAME_HEIGHT = 5
_HEADING_HEIGHT = 2
# These keys do not depend on the selected cell's instances, so they need not wait for them.
_MOVING_KEYS = (
    "j",
    "k",
    "up",
    "down",
    "left",
    "right",
    "[",
    "]",
    "pageup",
    "pagedown",
    *(t.key for t in Tab),
)


class _Corner(NamedTuple):
    """Marks the cell at which a range began."""

    node: str
    day: date


class HistoryPage(DayPage[str]):
    """Shows how each node has done on each day. A row is a node's name, and the cursor is on one cell.

    The first read gets the names and the visible cells. The chart and the trends are read after that.
    """

    scopes = Page.scopes | {KeyScope.HISTORY}
    reader: BackgroundReader[tuple[NodeChoice, GridCells | None]]

    breadcrumb = "history"

    def __init__(
        self,
        node: str | None = None,
        day: date | None = None,
        instance_key: int | None = None,
        baseline: str | None = None,
    ) -> None:
        """Start on this cell. With a `baseline`, list only the nodes that it depends on."""
        super().__init__()
        self.chosen_day = day
        self.user_pressed_key = node is not None  # Otherwise the cursor moves to the worst trend.
        self._first_words = f"{BASELINE_FIELD}{baseline}" if baseline else ""
        self._words = self._first_words
        self._by_name = False
        self._shows_durations = False
        self._last_shown_day: date | None = None  # None means today.
        self._range_start: _Corner | None = None
        self._node_to_select = node
        self._layout_of_grid = history_grid.layout_for(80, 0)
        self._choice: NodeChoice | None = None
        self._summary = StatusBar(self._summary_sides)
        self._pane: HistoryPane | None = None  # It is added once the first rows are on the screen.
        self.body = VirtualList([], lambda name: name, on_select=self._follow_cursor)
        self.reader = BackgroundReader(self, self._show_nodes, self.fail)
        self._trends = HistoryTrends(self, self._show_trends, self._summary.update)
        self._cells = HistoryCells(self, self._trends, self._show_cells)
        self._selection = HistorySelection(self, instance_key, self._draw_pane, self._fail_selection)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body)

    def on_resize(self) -> None:
        self._arrange()

    @property
    def is_waiting(self) -> bool:
        return self.reader.is_pending or (bool(self.body.rows) and self._selection.is_pending)

    def accepts_key_early(self, key: str) -> bool:
        return super().accepts_key_early(key) or (key in _MOVING_KEYS and not self.reader.is_pending)

    def instance_of(self, row: str) -> InstanceView | None:
        cycle = self._selection.cycle
        return cycle.instance if cycle and cycle.instance.node == row else None

    @property
    def selected_node(self) -> str | None:
        return self.body.selected

    @property
    def targets(self) -> list[InstanceView]:
        if self._range_start and self._selection.cells:
            return [each.instance for each in self._selection.cells.in_range or ()]
        return super().targets

    @property
    def target_nodes(self) -> list[str]:
        return self._range_nodes() or ([self.body.selected] if self.body.selected else [])

    def why_no_instance(self) -> str:
        if self._range_start and self._selection.cells and self._selection.cells.in_range is None:
            return f"Select at most {count(MOST_SELECTED)}, or use a backfill."
        if node := self.body.selected:
            return self._cells.why_empty(node, self.day)
        return super().why_no_instance()

    def footer_hints(self) -> Hints:
        if self._range_start:
            return [*hints_for("rerun", "rerun_downstream", "backfill", "mark_success"), ("back", "clear")]
        hints = instance_hints(self.instance)[:2]
        hints.append(("toggle_durations", "states" if self._shows_durations else None))
        if len(self._selection.cycles) > 1:
            hints.append(("next_cycle", None))
        if self is not self.console.pages[0]:
            hints.append(("back", None))
        return [
            *hints,
            ("mark", "range"),
            *hints_for("filter_history", "sort_history", "earlier_days", "quit"),
        ]

    def operation_applied(self) -> None:
        self._set_range_start(None)

    def reload(self, *, query_changed: bool = False) -> None:
        self._arrange()
        self._read_nodes(query_changed=query_changed)

    def fail(self, error: DawnlineError) -> None:
        self._choice = None
        super().fail(error)

    def go_to(self, day: date | None) -> None:
        """Move the cursor to a day, and scroll the grid if that day is not on it."""
        self.chosen_day = None if day == self.console.poller.overview.today else day
        self._selection.forget_cycle()
        if self.chosen_day is None:
            self._last_shown_day = None
        self._arrange()

    def step_screens(self, screens: int) -> None:
        """Scroll the grid, and the cursor with it, by whole weeks that nearly fill it."""
        today = self.console.poller.overview.today
        days = screens * (self._layout_of_grid.day_count // 7 * 7)
        last = min(self._shown_days.last + timedelta(days), today)
        self._last_shown_day = None if last == today else last
        self.go_to(min(self.day + timedelta(days), today))

    def step_cycle(self, step: int) -> None:
        self._selection.step_cycle(step)

    def do_toggle_durations(self) -> None:
        self._shows_durations = not self._shows_durations
        self._follow_cursor()

    def do_sort(self) -> None:
        self._by_name = not self._by_name
        self._set_range_start(None)
        self._show_rows(from_top=True)
        self.console.say("Sorted by name." if self._by_name else "The trends are first, worst first.", "dim")

    def do_filter(self) -> None:
        before = self._words
        self.prompt = Prompt(
            "/",
            "part of a name, or state:failed owner:ops workflow:sales baseline:morning",
            before,
            on_change=lambda words: self._set_filter(words.strip()),
            on_cancel=lambda: self._set_filter(before),
        )

    def do_mark_all(self) -> None:
        self.console.say("Here, Space begins a range of cells. Press 2 to select a whole day's instances.")

    def do_mark(self) -> None:
        """Begin a range at the cursor, or clear the range."""
        node = self.body.selected
        self._set_range_start(_Corner(node, self.day) if node and not self._range_start else None)
        if self._range_start:
            self.console.say("Move the cursor to select a range of cells.", "dim")

    def do_back(self) -> None:
        if self._range_start:
            self._set_range_start(None)
        elif self._words not in ("", self._first_words):
            self._set_filter(self._first_words)
        else:
            super().do_back()

    @property
    def _shown_days(self) -> DayRange:
        last = self._last_shown_day or self.console.poller.overview.today
        return DayRange(last - timedelta(self._layout_of_grid.day_count - 1), last)

    @property
    def _pane_height(self) -> int:
        node_count = len(self._choice.all_names) if self._choice else self.app.size.height
        return history_grid.pane_height(self.app.size.height - _FRAME_HEIGHT, node_count)

    @property
    def _grid_height(self) -> int:
        return max(1, self.app.size.height - _FRAME_HEIGHT - self._pane_height - _HEADING_HEIGHT)

    def _range_nodes(self) -> list[str]:
        if self._range_start is None or self._range_start.node not in self.body.rows:
            return []
        first, last = sorted((self.body.rows.index(self._range_start.node), self.body.cursor))
        return list(self.body.rows[first : last + 1])

    def _set_range_start(self, corner: _Corner | None) -> None:
        self._range_start = corner
        self._follow_cursor()

    def _set_filter(self, words: str) -> None:
        self._words = words
        self._range_start = None
        self._read_nodes(query_changed=True)

    def _read_nodes(self, *, query_changed: bool) -> None:
        find_nodes = partial(read_nodes, self.workspace, self._words, self._shown_days)
        find_cells = partial(
            read_first_rows, self.workspace, self._shown_days, self._node_to_select, self._grid_height
        )
        needs_cells = self._pane is None

        def read() -> tuple[NodeChoice, GridCells | None]:
            nodes = find_nodes()
            return nodes, find_cells(nodes.matching) if needs_cells else None

        self.reader.read(read, query_changed=query_changed)

    def _begin_other_reads(self) -> None:
        from dawnline.tui.console.screens.history_pane import HistoryPane

        if self._pane is None:
            self._pane = HistoryPane()
            self._pane.styles.height = self._pane_height
            self.body.styles.margin = 0
            self.mount(self._pane)
        self._follow_cursor()

    def _show_nodes(self, found: tuple[NodeChoice, GridCells | None]) -> None:
        nodes, first_cells = found
        if self._pane is None:
            self._cells.loaded = first_cells
            self.call_after_refresh(self._begin_other_reads)
        if self._words and self._node_to_select and self._node_to_select not in nodes.matching:
            self._set_filter("")  # For example, the baseline waits for this node's previous cycle.
            return
        # Rows that appear inside a range would silently join it, so the rows stay as they are until it ends.
        if (nodes != self._choice and not self._range_start) or self._node_to_select or not nodes.matching:
            self._choice = nodes
            self._show_rows()

    def _show_rows(self, *, from_top: bool = False) -> None:
        if self._choice is None:
            return
        rows = sorted(self._choice.matching, key=str.casefold) if self._by_name else self._choice.matching
        if not self._by_name:
            rows = self._trends.worst_first(rows)
        self._arrange()
        self.body.show(rows, self._empty(self._choice), from_top=from_top or not self.user_pressed_key)
        if self._node_to_select and not self.body.select(self._node_to_select):
            self.console.say(
                f"A deploy has removed {self._node_to_select}. `dawnline history` still lists it."
            )
        self._node_to_select = None

    def _empty(self, nodes: NodeChoice) -> Text:
        if nodes.filter_error:
            return notice("That is not a filter", nodes.filter_error, style="bold red")
        if not nodes.all_names:
            return notice("The project has no nodes", "Add one to a workflow file, and press D to deploy it.")
        return notice(f"Nothing matches {self._words}", "Press Esc to clear the filter.")

    def _arrange(self) -> None:
        """Fit the grid and the chart to the screen, and keep the cursor's day on the grid."""
        names = self._choice.all_names if self._choice else []
        layout = history_grid.layout_for(self.app.size.width, max(map(cell_len, names), default=0))
        self._layout_of_grid = layout
        if self.day > self._shown_days.last:
            self._last_shown_day = self.chosen_day
        elif self.day < self._shown_days.first:
            self._last_shown_day = self.day + timedelta(layout.day_count - 1)
        if self._pane is None:  # Keep its place free, so that the rows do not move when it appears.
            self.body.styles.margin = (0, 0, self._pane_height, 0)
        self._follow_cursor()

    def _follow_cursor(self) -> None:
        """Read the cells near the cursor and the selected instances, and redraw."""
        node = self.body.selected
        if self._pane:
            self._pane.display = node is not None
        self._summary.update()
        if node is None:
            return
        corner_day = self._range_start.day if self._range_start else self.day
        selected_days = DayRange(*sorted((corner_day, self.day)))
        self.body.columns = self._cells.columns(
            self._layout_of_grid,
            self._shown_days,
            set(self.target_nodes),
            selected_days,
            by_name=self._by_name,
        )
        self.body.refresh()
        if self._pane is None:  # Other reads would slow the first drawing, as threads share the processor.
            return
        self._read_cells()
        range_days = selected_days if self._range_start else None
        self._selection.read(
            SelectionQuery(node, self.day, self._shown_days, self._range_nodes(), range_days)
        )

    def _read_cells(self) -> None:
        """Read three screens of rows around the cursor, so that scrolling finds them ready."""
        height = self._grid_height
        first = (self.body.cursor // height - 1) * height
        end = first + 3 * height
        self._cells.read(
            CellQuery(self.body.rows[max(0, first) : end], self._shown_days, self._shows_durations)
        )

    def _show_cells(self) -> None:
        self.body.refresh()
        self.call_after_refresh(self._trends.read)

    def _fail_selection(self, error: DawnlineError) -> None:
        if self._pane:
            self._pane.show_error(error)

    def _draw_pane(self) -> None:
        if self._selection.cells and self._pane:
            node = self._selection.cells.query.node
            self._pane.show(
                self.console,
                self._selection.cells,
                self._selection.cycle,
                self._trends.by_node.get(node),
                self._layout_of_grid,
                self._pane_height,
                self._cells.why_empty(node, self.day),
            )

    def _show_trends(self) -> None:
        if self._range_start:
            self._follow_cursor()
        else:
            self._show_rows()

    def _summary_sides(self, room: int) -> Sides:
        parts = [day_title(self.day, self.console.poller.overview.today)]
        if self._words:
            parts.append(Text(f"/ {self._words}", "bold magenta"))
        if self.body.rows:
            parts.append(self._trends.summary(self.body.rows))
        left = Text("  ").join(parts)
        legends = history_grid.legends(shows_durations=self._shows_durations)
        return left, first_fitting(room - left.cell_len - 3, *legends) if self.body.rows else Text()
