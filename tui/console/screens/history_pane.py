"""Shows the History screen's selected cell below the grid, with its node's trend and chart."""

from typing import TYPE_CHECKING

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.widget import Widget

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.wording import count
from dawnline.core.workspace.node_history import PastInstance
from dawnline.core.workspace.views import Health
from dawnline.tui.console.content.history_chart import DurationChart
from dawnline.tui.console.content.history_details import cycle_strip, run_facts, totals_line, trend_lines
from dawnline.tui.console.content.history_grid import GridLayout
from dawnline.tui.console.content.history_reads import MOST_SELECTED, SelectedCells
from dawnline.tui.console.content.instance_cells import instance_note, title
from dawnline.tui.console.screens.page import ConsoleServices
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, fit_to_width
from dawnline.tui.console.widgets.sheet import Sheet

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend

_HEIGHT_FOR_THREE_SENTENCES = 12


class HistoryPane(Widget):
    """Names what the keys act on, and draws the node's trend and durations below that."""

    def __init__(self) -> None:
        super().__init__()
        self._divider = Divider()
        self._sheet = Sheet()

    def compose(self) -> ComposeResult:
        yield from (self._divider, self._sheet)

    def show_error(self, error: DawnlineError) -> None:
        self._divider.show(Text())
        self._sheet.show(error_notice(error))

    def show(
        self,
        console: ConsoleServices,
        cells: SelectedCells,
        cycle: PastInstance | None,
        trend: "Trend | None",
        layout: GridLayout,
        height: int,
        why_empty: str,
    ) -> None:
        """Show the selection in `height` lines. `why_empty` is shown if the cell has no instance."""
        self.styles.height = height
        query = cells.query
        width = self.app.size.width - 2
        if query.range_days:
            self._divider.show(_range_title(cells))
        elif cycle:
            strip = cycle_strip(cells.cycles, cycle) if len(cells.cycles) > 1 else Text()
            self._divider.show(_cycle_title(console, cycle, width - strip.cell_len - 2), strip)
        else:
            self._divider.show(Text(why_empty, "dim"))
        text_height = 3 if height >= _HEIGHT_FOR_THREE_SENTENCES else 2
        days = query.shown_days.days
        lines = [totals_line(cells.runs, len(days))]
        if trend:
            lines = trend_lines(trend, console.poller.overview.today, text_height)
        lines += [Text()] * (text_height - len(lines))
        zone = cycle.instance.zone if cycle else console.zone
        chart = DurationChart(days, cells.runs, cells.versions, trend, zone)
        lines += chart.lines(layout, height - text_height - 1, query.day)
        self._sheet.show(Group(*(fit_to_width(line, width) for line in lines)))


def _cycle_title(console: ConsoleServices, cycle: PastInstance, room: int) -> Text:
    has_engine = console.poller.health is Health.LIVE
    note = instance_note(
        cycle.instance, console.zone, console.now, has_engine=has_engine, held_nodes=console.poller.held_nodes
    )
    line = title(cycle.instance, room)
    for part in (run_facts(cycle, console.now), note):
        if part and line.cell_len + min(part.cell_len, 16) + 2 <= room:
            line.append("  ").append_text(part)
    line.truncate(room, overflow="ellipsis")
    return line


def _range_title(cells: SelectedCells) -> Text:
    assert cells.query.range_days
    first, last = cells.query.range_days
    number = f"More than {count(MOST_SELECTED)}" if cells.in_range is None else count(len(cells.in_range))
    days = f"on {first}" if first == last else f"from {first} to {last}"
    return Text(f"{number} selected: {count(len(cells.query.range_nodes), 'node')} {days}", "bold magenta")
