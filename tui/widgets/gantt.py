"""Instances as bars under an axis of time."""

from collections import Counter
from collections.abc import Callable
from itertools import islice

from rich.cells import cell_len
from rich.text import Text
from textual.strip import Strip

from dawnline.core.dispatch.states import State
from dawnline.core.planning.ids import local_time
from dawnline.tui.lanes import Chart, Lane
from dawnline.tui.outlooks import forecasting
from dawnline.tui.timeline import Timeline, Window, window_of
from dawnline.tui.widgets.lines import abridged, fitted, strip_of
from dawnline.tui.widgets.virtual_list import VirtualList

AROUND = 2  # the axis above the lanes, and the captions below
_PAN_SHARE = 4


class Gantt(VirtualList[Lane]):
    """Unless `steerable`, it shows no cursor."""

    def __init__(self, *, steerable: bool, on_select: Callable[[], None] = lambda: None) -> None:
        super().__init__([], lambda lane: lane.key, on_select=on_select)
        self.chart: Chart | None = None
        self.zoomed: Window | None = None
        self._heading, self._steerable, self.empty = AROUND, steerable, forecasting()
        self._whole = Window(0, 1)
        self._repeated: set[str] = set()
        self._name_width = 0

    def draw(self, chart: Chart, empty: Text) -> None:
        self.chart, self._whole = chart, window_of(chart)
        nodes = Counter(lane.view.node for lane in chart.lanes)
        self._repeated = {node for node, times in nodes.items() if times > 1}
        self._name_width = max((cell_len(node) + 6 * (node in self._repeated) for node in nodes), default=0)
        self.show(chart.lanes, empty)

    def blank(self, message: Text) -> None:
        self.chart = None
        self.show([], message)

    def go_to_key_instance(self) -> None:
        """With what came just before it still in view. A finished baseline has none, and shows its end."""
        key = self.chart.found.outlook.instance_to_watch if self.chart else None
        unfinished = (lane for lane in self.rows if lane.view.state is not State.SUCCEEDED)
        keys = [*([key.key] if key else []), *(lane.key for lane in islice(unfinished, 1))]
        if not any(map(self.select, keys)):
            self.move_to_edge(end=True)
        elif self.size.height:
            self.put_on_top(self.cursor - min(2, self.page_height // 3))

    def zoom(self, factor: float) -> None:
        """On the selected bar; on the present, if that is running."""
        if self.chart and self.selected:
            timing = self.selected.bar.timing
            around = max(timing.start, min(self.chart.found.at, timing.finish))
            self._look_at((self.zoomed or self._whole).zoomed(factor, around))

    def pan(self, direction: int) -> None:
        if self.zoomed:
            shift = direction * self.zoomed.span / _PAN_SHARE
            self._look_at(Window(self.zoomed.start + shift, self.zoomed.end + shift))

    def fit(self) -> None:
        self._look_at(self._whole)

    def on_resize(self) -> None:
        if not self._steerable:
            self.call_after_refresh(self.go_to_key_instance)

    def render_line(self, y: int) -> Strip:
        if not (self.chart and self.rows):
            return super().render_line(y)
        width, found = self.scrollable_content_region.width, self.chart.found
        names = min(self._name_width + 3, width // 3)
        timeline = Timeline(self.zoomed or self._whole, max(1, width - names - 3), found.outlook, found.at)
        last, label = min(len(self.rows), self.page_height), Text()
        index = self.scroll_offset.y + y - 1
        if y == 0:
            bars = timeline.axis()
        elif y <= last and index < len(self.rows):
            label, bars = self._label(index, names), timeline.lane(self.rows[index])
        else:
            bars = timeline.captions() if y == last + 1 else Text()
        return strip_of(fitted(Text.assemble(fitted(label, names + 1), " ", bars), width), self)

    def _line_of(self, index: int) -> int:
        return index + 1  # of the lines around the lanes, only the axis is above them

    def _label(self, index: int, width: int) -> Text:
        lane, here = self.rows[index], index == self.cursor
        aside = not (lane.bar.on_path or lane.bar.blocking)
        label = lane.label("bold" if here else "dim" if aside else "")
        if lane.view.node in self._repeated:
            label.append(f" {local_time(lane.view.scheduled, lane.view.zone):%H:%M}", "dim")
        label = Text.assemble("*" if lane.key in self.marks else " ", fitted(abridged(label, width), width))
        return Text.assemble((label.plain, "reverse bold")) if here and self._steerable else label

    def _look_at(self, window: Window) -> None:
        self.zoomed = window.within(self._whole) if window.span < self._whole.span - 1 else None
        self.refresh()
