"""Shows the Baselines tab, or board: whether each promise will be kept, and why or why not."""

from collections import Counter
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.model.states import FINISHED
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.baseline_board import (
    BaselineDay,
    BoardForecast,
    BoardLine,
    baseline_facts,
    board_lines,
    read_board,
)
from dawnline.tui.console.content.baseline_cells import (
    estimate,
    forecasting_notice,
    history_bars,
    margin,
    no_baselines_notice,
    status_text,
)
from dawnline.tui.console.content.chart_rows import (
    Chart,
    ChartQuery,
    query_for,
    read_chart,
    why_not_stored,
)
from dawnline.tui.console.content.instance_cells import (
    SummaryCount,
    day_title,
    day_with_counts,
    instance_hints,
)
from dawnline.tui.console.content.progress_bar import progress_bar
from dawnline.tui.console.screens.details import InstancePane
from dawnline.tui.console.screens.forecast_page import ForecastPage
from dawnline.tui.console.screens.gantt import Gantt
from dawnline.tui.console.screens.page import WIDE_SCREEN, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, shorten_name
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList, fitted_column
from dawnline.tui.formatting.states import glyph, style
from dawnline.tui.formatting.statuses import LOOKS

_LIST_SHARE = 0.4  # The list takes at most this share of the page's height.
_HINTED_NAME = 20  # A name in the footer is cut to this many cells.
# About this many lines under the list are not rows of the chart. If the whole scope fits in the remaining
# lines, the chart shows it after the key path.
_ABOVE_CHART = 12


class BaselinesPage(ForecastPage[BoardLine]):
    """Lists the promises of one day. The instance keys act on the selected promise's key instance."""

    scopes = Page.scopes | {KeyScope.BASELINES}
    reader: BackgroundReader[BoardForecast]

    def __init__(self) -> None:
        super().__init__()
        self._forecast: BoardForecast | None = None
        self._expanded: set[BaselineDay] = set()
        self._chart_query: ChartQuery | None = None
        self._summary = StatusBar(self._summary_sides)
        self._headline = Divider()
        self._facts = Sheet(classes="snug")
        self._gantt = Gantt(interactive=False)
        self._pane = InstancePane(self)
        self._lower = Horizontal(Vertical(self._facts, self._gantt), self._pane)
        self._lower.display = self._headline.display = False
        self.body = VirtualList([], lambda line: line.identity, on_select=self._show_selected)
        self.body.empty = forecasting_notice()
        self.reader = BackgroundReader(self, self._show, self.fail)
        self._chart_reader = BackgroundReader(
            self, self._show_chart, lambda error: self._gantt.show_message(error_notice(error))
        )

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body, self._headline, self._lower)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE_SCREEN
        self._show_lines()

    def instance_of(self, row: BoardLine) -> InstanceView | None:
        key = row.row.key_instance
        return self._forecast.stored.get(key.key) if self._forecast and key else None

    @property
    def hung_instance(self) -> InstanceView | None:
        """Return a hung instance on the chart, if the key instance has ended and so cannot be killed."""
        if not (self.instance and self.instance.state in FINISHED and not self.body.marks):
            return None
        return next((chart_row.stored for chart_row in self._gantt.rows if chart_row.is_hung), None)

    def why_no_instance(self) -> str:
        if (line := self.body.selected) is None:
            return "No baseline is selected."
        baseline_view = line.row.baseline_view
        if line.row.key_instance:
            return why_not_stored(line.row.key_instance, blocking=bool(baseline_view.blocked_by))
        return f"{baseline_view.title} waits for nothing, so it has no key instance."

    def footer_hints(self) -> Hints:
        if (line := self.body.selected) is None:
            return [("deploy", None), ("palette", None), ("quit", None)]
        names = ["key_path"]
        if len(line.cycles) > 1:
            names.append("fold_cycles" if line.group in self._expanded else "list_cycles")
        names += ["previous_day", "next_day", "palette", "quit"]
        hints = instance_hints(self.instance)[:2]
        if hung := self.hung_instance:
            hints.append(("kill", f"kill {shorten_name(hung.node, _HINTED_NAME)}"))
        return hints + hints_for(*names)

    def reload(self, *, query_changed: bool = False) -> None:
        if not self.waits_for_engine:
            accept_stored = self._forecast is None
            self.reader.read(
                partial(read_board, self.workspace, self.chosen_day, accept_stored=accept_stored),
                query_changed=query_changed,
            )

    def tick(self) -> None:
        self._summary.update()
        self._pane.tick()

    def fail(self, error: DawnlineError) -> None:
        if self._forecast and self._forecast.board.day == self.day:
            self.keep_old_rows(error)
        else:
            self._forecast = self.forecast_at = None
            super().fail(error)

    def do_key_path(self) -> None:
        self.console.selected_baseline = self._chart_query
        self.console.switch(Tab.KEY_PATH)

    def do_list_cycles(self) -> None:
        if (line := self.body.selected) and len(line.cycles) > 1:
            self._expanded.add(line.group)
            self._show_lines()
        else:
            self.console.say("Only an hourly baseline has cycles to list.")

    def do_fold_cycles(self) -> None:
        if line := self.body.selected:
            self.body.select((line.group, None))
            self._expanded.discard(line.group)
            self._show_lines()

    def _show(self, forecast: BoardForecast) -> None:
        before = self._forecast
        line = self.body.selected
        self._forecast = forecast
        self.forecast_at = forecast.board.at
        self._show_lines()
        if line and before and before.board.day != forecast.board.day:
            self.body.select(((line.group[0], forecast.board.day), None))
        if forecast.board.is_partial:  # This is the engine's stored forecast. Read the full board next.
            self.call_after_refresh(self.reload)

    def _show_lines(self) -> None:
        if self._forecast:
            lines = board_lines(self._forecast.board, self._expanded)
            self.body.columns = self._columns(lines)
            self.body.show(lines, no_baselines_notice(), from_top=not self.user_pressed_key)

    def _show_selected(self) -> None:
        line = self.body.selected
        self._lower.display = self._headline.display = line is not None
        list_height = min(len(self.body.rows) + 2, max(3, int(self.size.height * _LIST_SHARE)))
        self.body.styles.height = list_height if line else "1fr"
        self._summary.update()
        if line is None:
            return
        baseline_view = line.row.baseline_view
        query = query_for(baseline_view, self.console.poller.overview.today)
        query_changed = query != self._chart_query
        self._chart_query = query
        if query_changed:
            self._gantt.show_message(forecasting_notice())
            self.console.selected_baseline = query
        scope_fits = baseline_view.total <= self.size.height - list_height - _ABOVE_CHART
        self._chart_reader.read(
            partial(read_chart, self.workspace, replace(query, whole=scope_fits)), query_changed=query_changed
        )
        self._show_facts(line)
        if self._pane.display:
            self._pane.follow(self.instance)

    def _show_chart(self, chart: Chart) -> None:
        """Draw the chart. Room is short, so instances that take no time are left out."""
        rows = [row for row in chart.rows if row.bar.timing.usual != 0 or row.bar.blocking]
        # Blockers that are off the key path come first, then the key path, and then the rest.
        rows.sort(key=lambda row: (not row.bar.blocking or row.bar.on_path, not row.bar.on_path))
        self._gantt.draw(chart._replace(rows=rows), Text())
        self._gantt.go_to_key_instance()
        if line := self.body.selected:
            self._show_facts(line)

    def _show_facts(self, line: BoardLine) -> None:
        baseline_view = line.row.baseline_view
        self._headline.show(Text(one_line(baseline_view.headline), f"bold {LOOKS[baseline_view.status][1]}"))
        self._facts.show(baseline_facts(line, self._gantt.chart, simulated=self.console.demo))

    def _columns(self, lines: list[BoardLine]) -> list[Column[BoardLine]]:
        wide = self.size.width >= WIDE_SCREEN
        column = partial(fitted_column, rows=lines)
        days = "SIMULATED DAYS" if self.console.demo else "LAST 14 DAYS"
        return [
            column("STATUS", lambda line: status_text(line.row.baseline_view)),
            column("BASELINE", self._title, least=16, holds_cursor=True, is_name=True),
            column("DUE", lambda line: _clock(line, line.row.baseline_view.committed)),
            column("ESTIMATE", lambda line: estimate(line.row.baseline_view, worded=wide)),
            column("SPARE TIME", lambda line: margin(line.row.baseline_view)),
            column("USUALLY", lambda line: _clock(line, line.row.usual_finish, "dim"), drop=3),
            column("DONE", partial(_progress, width=10 if wide else 0), drop=1),
            column("KEY INSTANCE", _key_instance, least=14, is_name=True),
            column(days, lambda line: history_bars(day.status for day in line.row.past), drop=2),
        ]

    def _title(self, line: BoardLine) -> Text:
        baseline_view = line.row.baseline_view
        name = one_line(baseline_view.title)
        if line.nested:
            # Under its baseline, a cycle shows only its hour, which is the last word of its title.
            return Text(f"  {name.rpartition(' ')[2]}")
        sign = ""
        if len(line.cycles) > 1:
            sign = " ▾" if line.group in self._expanded else " ▸"
        is_other_day = self._forecast and baseline_view.day != self._forecast.board.day
        day = f"{baseline_view.day:%m-%d} " if is_other_day else ""
        return Text.assemble((day, "magenta"), name, (sign, "dim"))

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.poller.overview.today)
        statuses = Counter(line.row.baseline_view.status for line in self.body.rows if not line.nested)
        counts = [
            SummaryCount(statuses[each], each, *LOOKS[each]) for each in BaselineStatus if statuses[each]
        ]
        age = self.age_text if counts else Text()
        return day_with_counts(day, counts, room - age.cell_len - 2), age


def _clock(line: BoardLine, instant: float | None, text_style: str = "") -> Text:
    return Text("" if instant is None else line.row.baseline_view.clock(instant), text_style)


def _progress(line: BoardLine, *, width: int) -> Text:
    baseline_view = line.row.baseline_view
    if not baseline_view.total:
        return Text()
    drawn = progress_bar(baseline_view.done, baseline_view.total, width, "green")
    return drawn if width else drawn[1:]  # Without a bar, drop the space before the numbers.


def _key_instance(line: BoardLine) -> Text:
    instance = line.row.key_instance
    baseline_view = line.row.baseline_view
    if instance is None:
        restated = baseline_view.restated
        return Text("" if restated is None else f"restated {baseline_view.clock(restated)}", "magenta")
    label = Text.assemble(
        (f"{glyph(instance.shown_state)} ", style(instance.shown_state)), one_line(instance.node)
    )
    return label + Text(" (rerun)", "magenta") if baseline_view.restating else label
