"""Provides the Gantt chart widget, which draws instances as bars under a time axis."""

from collections import Counter
from collections.abc import Callable

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip

from dawnline.core.common.time_zones import local_time
from dawnline.core.model.states import State
from dawnline.tui.console.content.baseline_cells import forecasting_notice
from dawnline.tui.console.content.chart_rows import Chart, ChartRow
from dawnline.tui.console.content.instance_cells import short_name
from dawnline.tui.console.content.timeline import Timeline, TimeWindow, window_of
from dawnline.tui.console.widgets.lines import fit_to_width, shorten_name, to_strip
from dawnline.tui.console.widgets.virtual_list import VirtualList
from dawnline.tui.formatting.statuses import range_text

_AXIS_LINES = 2  # the axis above the rows, and the captions below them
_PAN_SHARE = 4  # One key pans by a quarter of the visible time.
_RANGE_LABEL = "finish"
_TIME_WIDTH = 6  # A node with several rows gets " HH:MM" after its name.


class Gantt(VirtualList[ChartRow]):
    """Shows a Gantt chart. It has a cursor only while it is `interactive`."""

    def __init__(self, *, interactive: bool, on_select: Callable[[], None] = lambda: None) -> None:
        super().__init__([], lambda row: row.key, on_select=on_select)
        self.chart: Chart | None = None
        self.zoomed: TimeWindow | None = None
        self._heading = _AXIS_LINES
        self.interactive = interactive
        self.empty = forecasting_notice()
        self._full_window = TimeWindow(0, 1)
        self._repeated_nodes: set[str] = set()
        self._name_width = 0

    @property
    def full_height(self) -> int:
        """Return how many lines it needs to show every row."""
        return len(self.rows) + self._heading

    def draw(self, chart: Chart, empty: Text) -> None:
        self.chart = chart
        # The range of the finish has a line under the rows, which does not scroll.
        self._heading = _AXIS_LINES + 1 if range_text(chart.key_path.baseline_view) else _AXIS_LINES
        self._full_window = window_of(chart)
        nodes = Counter(short_name(row.view) for row in chart.rows)
        self._repeated_nodes = {node for node, times in nodes.items() if times > 1}
        widths = (cell_len(node) + (_TIME_WIDTH if node in self._repeated_nodes else 0) for node in nodes)
        self._name_width = max([len(_RANGE_LABEL), *widths])
        self.show(chart.rows, empty)

    def text_of(self, row: ChartRow) -> str:
        return row.view.id

    def show_message(self, message: Text) -> None:
        self.chart = None
        self.show([], message)

    def go_to_key_instance(self) -> None:
        """Select the key instance, and keep the rows just before it visible.

        A finished baseline has no key instance, so its last row is selected.
        """
        watched = self.chart.watched_row if self.chart else None
        keys = [watched] if watched else []
        # If the key instance is not on the chart, select the first row that has not succeeded.
        keys += [row.key for row in self.rows if row.view.state is not State.SUCCEEDED][:1]
        if not any(map(self.select, keys)):
            self.move_to_edge(end=True)
        elif self.size.height:
            self.scroll_to_line(self.cursor - min(2, self.page_height // 3))

    def zoom(self, factor: float) -> None:
        """Zoom around the selected bar. If its instance is running, zoom around the current time."""
        if self.chart and self.selected:
            timing = self.selected.bar.timing
            around = max(timing.start, min(self.chart.key_path.at, timing.finish))
            self._set_window((self.zoomed or self._full_window).zoomed(factor, around))

    def pan(self, direction: int) -> None:
        if self.zoomed:
            shift = direction * self.zoomed.span / _PAN_SHARE
            self._set_window(TimeWindow(self.zoomed.start + shift, self.zoomed.end + shift))

    def fit(self) -> None:
        self._set_window(self._full_window)

    def on_resize(self) -> None:
        if not self.interactive:
            self.call_after_refresh(self.go_to_key_instance)

    def render_line(self, y: int) -> Strip:
        if not (self.chart and self.rows):
            return super().render_line(y)
        width = self.scrollable_content_region.width
        key_path = self.chart.key_path
        label_width = min(self._name_width + 3, width // 3)
        timeline = Timeline(
            self.zoomed or self._full_window,
            max(1, width - label_width - 3),
            key_path.baseline_view,
            key_path.at,
        )
        last_row_y = min(len(self.rows), self.page_height)
        label = Text()
        index = self.scroll_offset.y + y - 1
        if y == 0:
            bars = timeline.axis()
        elif y <= last_row_y and index < len(self.rows):
            label = self._label(index, label_width)
            bars = timeline.row(self.rows[index])
        elif y == last_row_y + self._heading - 1:
            bars = timeline.captions()
        elif y == last_row_y + 1:
            label = Text(f"   {_RANGE_LABEL}", "dim")
            bars = timeline.finish_range()
        else:
            bars = Text()
        return to_strip(
            fit_to_width(Text.assemble(fit_to_width(label, label_width + 1), " ", bars), width), self
        )

    def _line_of(self, index: int) -> int:
        return index + 1  # Only the axis is above the rows.

    def _label(self, index: int, width: int) -> Text:
        row = self.rows[index]
        has_cursor = index == self.cursor
        is_minor = not (has_cursor or row.bar.on_path or row.bar.blocking)
        text_style = "bold" if has_cursor else ""
        label = row.label("dim" if is_minor else text_style)
        if short_name(row.view) in self._repeated_nodes:
            label.append(f" {local_time(row.view.scheduled, row.view.zone):%H:%M}", "dim")
        label = Text.assemble(self._margin_sign(row), fit_to_width(shorten_name(label, width), width))
        return Text.assemble((label.plain, "reverse bold")) if has_cursor and self.interactive else label

    def _margin_sign(self, row: ChartRow) -> str:
        """Return `*` for a marked row. Without a cursor, `›` shows the instance that the keys act on."""
        if row.key in self.marks:
            return "*"
        watched = self.chart.watched_row if self.chart else None
        return "›" if watched == row.key and not self.interactive else " "

    def _set_window(self, window: TimeWindow) -> None:
        self.zoomed = window.within(self._full_window) if window.span < self._full_window.span - 1 else None
        self.refresh()
