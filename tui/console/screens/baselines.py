"""Shows the Baselines tab, or board: whether each promise will be kept, and why or why not."""

from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.model.states import State
from dawnline.core.workspace.advice import is_in_trouble
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.advice_lines import bad_copy_fact
from dawnline.tui.console.content.baseline_board import (
    AnyLine,
    BaselineDay,
    BoardForecast,
    BoardLine,
    FailureLine,
    baseline_facts,
    board_lines,
    failure_facts,
    read_board,
)
from dawnline.tui.console.content.baseline_cells import forecasting_notice, headline, no_baselines_notice
from dawnline.tui.console.content.baseline_columns import board_columns, board_counts
from dawnline.tui.console.content.chart_rows import Chart, ChartQuery, query_for, read_chart, why_not_stored
from dawnline.tui.console.content.instance_cells import day_title, day_with_counts, instance_hints, short_name
from dawnline.tui.console.screens.details import DetailsPage, InstancePane
from dawnline.tui.console.screens.forecast_page import ForecastPage
from dawnline.tui.console.screens.gantt import Gantt
from dawnline.tui.console.screens.page import WIDE_SCREEN, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import VirtualList

_LIST_SHARE = 0.4  # The list takes at most this share of the page's height.
_TALL_PAGE = 30  # From this height on, all the advice is listed, and the chart has a gap above it.
# About this many lines under the list are not rows of the chart. If the whole scope fits in the remaining
# lines, the chart shows it after the key path. On a tall page, half of it is enough.
_ABOVE_CHART = 13


class BaselinesPage(ForecastPage[AnyLine]):
    """Lists the promises of one day, above the chart of the selected one.

    There is one selection, and every key acts on it. In the list, it is the promise's key instance. The arrow
    keys can move it into the chart.
    """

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
        self._gantt = Gantt(interactive=False, on_select=self._show_instance)
        self._pane = InstancePane(self)
        self._lower = Horizontal(Vertical(self._facts, self._gantt), self._pane)
        self._lower.display = self._headline.display = False
        self.body = VirtualList([], lambda line: line.identity, on_select=self._show_selected)
        self.body.empty = forecasting_notice()
        self.reader = BackgroundReader(self, self._show, self.fail)
        self._chart_reader = BackgroundReader(self, self._show_chart, self._show_chart_failure)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body, self._headline, self._lower)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE_SCREEN
        self._show_lines()

    @property
    def baseline_view(self) -> BaselineView | None:
        return self._promise_line.row.baseline_view if self._promise_line else None

    @property
    def advised_chart(self) -> Chart | None:
        chart = self._gantt.chart
        return chart if chart and is_in_trouble(chart.key_path.baseline_view) else None

    @property
    def is_chart_pending(self) -> bool:
        return self._chart_query is not None and self._chart_reader.is_pending

    @property
    def is_waiting(self) -> bool:
        return (self._is_in_chart and self.is_chart_pending) or super().is_waiting

    @property
    def instance(self) -> InstanceView | None:
        if self._is_in_chart:
            return self._gantt.selected.stored if self._gantt.selected else None
        return super().instance

    @property
    def targets(self) -> list[InstanceView]:
        if self._gantt.marks:
            return [row.stored for row in self._gantt.marked if row.stored]
        return super().targets

    @property
    def _promise_line(self) -> BoardLine | None:
        line = self.body.selected
        return line if isinstance(line, BoardLine) else None

    @property
    def _is_in_chart(self) -> bool:
        return self._gantt.interactive

    def instance_of(self, row: AnyLine) -> InstanceView | None:
        if isinstance(row, FailureLine):
            return row.instance
        key = row.row.key_instance
        return self._forecast.stored.get(key.key) if self._forecast and key else None

    def why_no_instance(self) -> str:
        if self._is_in_chart and (row := self._gantt.selected):
            return why_not_stored(row.view, blocking=row.bar.blocking)
        if (line := self._promise_line) is None:
            return "No baseline is selected."
        baseline_view = line.row.baseline_view
        if line.row.key_instance:
            return why_not_stored(line.row.key_instance, blocking=bool(baseline_view.blocked_by))
        return f"{baseline_view.title} waits for nothing, so it has no key instance."

    def why_no_advice(self) -> str:
        promise = self.baseline_view
        if promise is None:
            return "No baseline is selected."
        if promise.key_instance and not is_in_trouble(promise):
            return f"{promise.title} is safe. Its key path shows what would still save time."
        return super().why_no_advice()

    def footer_hints(self) -> Hints:
        if self.body.selected is None:
            return [("deploy", None), ("palette", None), ("quit", None)]
        hints = [*instance_hints(self.instance)[:2], *self.advice_hints()]
        if line := self._promise_line:
            hints.append(("key_path", None))
            if line.row.baseline_view.finished:
                hints.insert(0, ("explain", None))
            if self._is_in_chart:
                hints.append(("out_of_chart", None))
            elif self._has_folded_cycles(line):
                hints.append(("into_chart", "cycles"))
            elif self._gantt.rows:
                hints.append(("into_chart", None))
            if line.group in self._expanded and not self._is_in_chart:
                hints.append(("out_of_chart", "fold"))
            if is_in_trouble(line.row.baseline_view):
                hints.append(("explain", None))
        return hints + hints_for("previous_day", "next_day", "palette", "quit")

    def reload(self, *, query_changed: bool = False) -> None:
        if not self.waits_for_engine:
            accept_stored = self._forecast is None
            self.reader.read(
                partial(read_board, self.workspace, self.chosen_day, accept_stored=accept_stored),
                query_changed=query_changed,
            )

    def tick(self) -> None:
        super().tick()
        self._summary.update()
        self._pane.tick()

    def show_advice(self) -> None:
        self._show_facts()

    def operation_applied(self) -> None:
        super().operation_applied()
        self._gantt.clear_marks()

    def fail(self, error: DawnlineError) -> None:
        if self._forecast and self._forecast.board.day == self.day:
            self.keep_old_rows(error)
        else:
            self._forecast = self.forecast_at = None
            super().fail(error)

    def do_key_path(self) -> None:
        if isinstance(self.body.selected, FailureLine):
            self.open_for_instance(DetailsPage)
        else:
            self.console.selected_baseline = self._chart_query
            self.console.switch(Tab.KEY_PATH)

    def do_into_chart(self) -> None:
        """List an hourly baseline's cycles. If there are none to list, move the selection into the chart."""
        line = self._promise_line
        if line and self._has_folded_cycles(line) and not self._is_in_chart:
            self._expanded.add(line.group)
            self._show_lines()
        elif self._gantt.rows or self.is_chart_pending:
            self._move_selection(into_chart=True)
        else:
            self.console.say("This line has no chart.")

    def do_out_of_chart(self) -> None:
        if self._is_in_chart:
            self._move_selection(into_chart=False)
        elif line := self._promise_line:
            self.body.select((line.group, None))
            self._expanded.discard(line.group)
            self._show_lines()

    def do_down(self) -> None:
        if self._is_in_chart:
            self._gantt.move(1)
        elif self.body.cursor == len(self.body.rows) - 1 and self._gantt.rows:
            self._move_selection(into_chart=True)
        else:
            super().do_down()

    def do_up(self) -> None:
        if not self._is_in_chart:
            super().do_up()
        elif self._gantt.cursor:
            self._gantt.move(-1)
        else:
            self._move_selection(into_chart=False)

    def move_pages(self, pages: int) -> None:
        if self._is_in_chart:
            self._gantt.move(pages * self._gantt.page_height)
        else:
            super().move_pages(pages)

    def move_to_edge(self, *, end: bool) -> None:
        (self._gantt if self._is_in_chart else self.body).move_to_edge(end=end)

    def do_mark(self) -> None:
        if self._is_in_chart and self.instance:
            self._gantt.toggle_mark()
            self._gantt.move(1)
        else:
            super().do_mark()

    def do_mark_all(self) -> None:
        if self._is_in_chart:
            self._gantt.toggle_marks(lambda row: row.stored)
            self.say_how_many_marked(len(self._gantt.marks), "instance")
            return
        super().do_mark_all()
        if self.body.marks:
            number = count(len(self.targets), "instance")
            self.console.say(f"Selected the {number} of these lines. Screen 2 lists all.", "magenta")

    def do_back(self) -> None:
        if self.drop_wish_for_advice():
            return
        if self._is_in_chart:
            self._move_selection(into_chart=False)
        else:
            super().do_back()

    def _has_folded_cycles(self, line: BoardLine) -> bool:
        return len(line.cycles) > 1 and line.group not in self._expanded

    def _move_selection(self, *, into_chart: bool) -> None:
        if into_chart == self._is_in_chart:
            return
        self._gantt.interactive = into_chart
        self.body.shows_cursor = not into_chart
        self.body.marks = set()
        self.body.refresh()
        self._gantt.clear_marks()
        self._gantt.go_to_key_instance()

    def _show(self, forecast: BoardForecast) -> None:
        before = self._forecast
        line = self._promise_line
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
            self.body.columns = board_columns(
                lines, self._forecast.board.day, self._expanded, self.size.width, simulated=self.console.demo
            )
            self.body.show(lines, no_baselines_notice(), from_top=not self.user_pressed_key)

    def _show_selected(self) -> None:
        line = self.body.selected
        self._lower.display = self._headline.display = line is not None
        list_height = min(len(self.body.rows) + 2, max(3, int(self.size.height * _LIST_SHARE)))
        self.body.styles.height = list_height if line else "1fr"
        self._summary.update()
        self._gantt.styles.margin = (1, 0, 0, 0) if self.size.height >= _TALL_PAGE else 0
        promise = self.baseline_view
        query = query_for(promise, self.console.poller.overview.today) if promise else None
        query_changed = query != self._chart_query
        self._chart_query = query
        if query_changed:
            self._move_selection(into_chart=False)
            self._gantt.show_message(forecasting_notice() if query else Text())
            self.advice.clear()
            self.console.selected_baseline = query
        if promise and query:
            room = self.size.height - list_height - _ABOVE_CHART
            whole = promise.total <= (room * 2 if self.size.height >= _TALL_PAGE else room)
            self._chart_reader.read(
                partial(read_chart, self.workspace, replace(query, whole=whole)), query_changed=query_changed
            )
        elif line:
            self._gantt.show_message(Text())
        if chart := self._gantt.chart:
            self._draw(chart)
        self._show_instance()

    def _show_instance(self) -> None:
        self._show_facts()
        self._follow_instance()

    def _follow_instance(self) -> None:
        if self._pane.display:
            self._pane.follow(self.instance)

    def _show_chart(self, chart: Chart) -> None:
        """Draw the chart. Room is short, so instances that take no time are left out."""
        if self._chart_query is None:
            return
        rows = [row for row in chart.rows if row.bar.timing.usual != 0 or row.bar.blocking]
        # Blockers that are off the key path come first, then the key path, and then the rest.
        rows.sort(key=lambda row: (not row.bar.blocking or row.bar.on_path, not row.bar.on_path))
        had_rows = bool(self._gantt.rows)
        self._draw(chart._replace(rows=rows))
        if not rows:
            self._move_selection(into_chart=False)
        if not (self._is_in_chart and had_rows):
            self._gantt.go_to_key_instance()
        self._show_facts()

    def _draw(self, chart: Chart) -> None:
        """Draw the chart with the list's range. The chart is forecast later, so its own may differ."""
        if promise := self.baseline_view:
            shown = replace(chart.key_path.baseline_view, finish_range=promise.finish_range)
            chart = chart._replace(key_path=replace(chart.key_path, baseline_view=shown))
        self._gantt.draw(chart, Text())

    def _show_chart_failure(self, error: DawnlineError) -> None:
        self._move_selection(into_chart=False)
        self._gantt.show_message(error_notice(error))

    def _show_facts(self) -> None:
        line = self.body.selected
        if isinstance(line, FailureLine):
            ended = "was lost" if line.instance.state is State.LOST else "has failed"
            words = f"{short_name(line.instance)} {ended}, outside every baseline"
            self._headline.show(Text(one_line(words), "bold red"))
            self._facts.show(failure_facts(line, self.console.now))
        elif line:
            promise = line.row.baseline_view
            is_tall = self.size.height >= _TALL_PAGE
            self._headline.show(headline(promise))
            content = baseline_facts(
                line,
                self._gantt.chart,
                [bad_copy_fact(self.instance, self.advice.all), *self.advice_facts(in_full=is_tall)],
                simulated=self.console.demo,
                with_history=is_tall or not self.advice.all,  # On a short page, the advice takes its line.
            )
            self._facts.show(content)

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.poller.overview.today)
        counts = board_counts(self.body.all_rows)
        age = self.age_text if counts else Text()
        return day_with_counts(day, counts, room - age.cell_len - 2), age
