"""Shows one baseline's key path, or its whole scope, as a Gantt chart."""

import re
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.baseline_cells import no_baselines_notice, slowdowns
from dawnline.tui.console.content.chart_rows import (
    Chart,
    ChartQuery,
    ChartRow,
    query_for,
    read_chart,
    why_not_stored,
)
from dawnline.tui.console.content.chart_text import heading, row_facts, subheading
from dawnline.tui.console.content.instance_cells import deleted_day_notice, instance_hints
from dawnline.tui.console.content.timeline import legend
from dawnline.tui.console.screens.details import InstancePane
from dawnline.tui.console.screens.forecast_page import ForecastPage
from dawnline.tui.console.screens.gantt import Gantt
from dawnline.tui.console.screens.page import WIDE_SCREEN, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.prompt import Prompt
from dawnline.tui.console.widgets.sheet import Sheet, facts

_WHAT_IF_FORMS = "NODE=45m, NODE=skip or pool:NAME=16"
# This splits at a comma, or at the spaces before the next "NAME=": "a=1h 30m b=skip" has two parts.
_WHAT_IF_SEPARATOR = re.compile(r",|\s+(?=[^\s=]+\s*=)")
_HEADING_LINES = 4  # the two headings, the gap under them, and the legend
_FACT_LINES = 8  # the divider, the selected instance's facts, and a line each for advice and a slowdown
_MIN_LOG_LINES = 7
_WIDE_LOWER_LINES = 16  # On a wide screen, a long chart leaves this many lines for the facts and the log.
_TALL_PAGE = 30


def _read(workspace: Workspace, query: ChartQuery | None) -> Chart | None:
    """Read the chart. Without a query, read the chart of the worst baseline."""
    if query is None:
        board = workspace.baselines.board(pessimistic=False)
        if not board.rows:
            return None
        query = query_for(board.rows[0].baseline_view, board.day)
    return read_chart(workspace, query)


class KeyPathPage(ForecastPage[ChartRow]):
    """Shows the chart, with its advice, and the facts and the log of the selected instance."""

    scopes = Page.scopes | {KeyScope.KEY_PATH}
    body: Gantt
    reader: BackgroundReader[Chart | None]

    def __init__(self) -> None:
        super().__init__()
        self._query: ChartQuery | None = None
        self._heading = StatusBar(self._heading_sides)
        self._subheading = StatusBar(self._subheading_sides, classes="spaced")
        self._legend = StatusBar(self._legend_sides)
        self._divider = Divider()
        self._facts = Sheet(classes="snug")
        self._outlook = Sheet(classes="snug")  # tonight's slowdowns, and the advice
        self._facts.styles.max_height = self._outlook.styles.max_height = "100h"
        self._log = InstancePane(self, log_only=True)
        self._texts = Vertical(self._divider, self._facts, self._outlook)
        self._lower = Container(self._texts, self._log)
        self._lower.display = False
        self.body = Gantt(interactive=True, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._subheading, self.body, self._legend, self._lower)

    def on_resize(self) -> None:
        self._show_selected()

    @property
    def day(self) -> date:
        return (self._query and self._query.day) or self.console.poller.overview.today

    @property
    def baseline_view(self) -> BaselineView | None:
        return self.body.chart.key_path.baseline_view if self.body.chart else None

    @property
    def advised_chart(self) -> Chart | None:
        chart = self.body.chart
        return (
            chart if chart and chart.key_path.baseline_view.key_instance and not chart.query.what_if else None
        )

    def why_no_advice(self) -> str:
        if self._query and self._query.what_if:
            return "A what-if gets no advice. Press Esc to clear it."
        return super().why_no_advice()

    def show_advice(self) -> None:
        self._show_outlook()

    def go_to(self, day: date | None) -> None:
        self._change_query(day=day)

    def instance_of(self, row: ChartRow) -> InstanceView | None:
        return row.stored

    def why_no_instance(self) -> str:
        row = self.body.selected
        return why_not_stored(row.view, blocking=row.bar.blocking) if row else super().why_no_instance()

    def footer_hints(self) -> Hints:
        if self._query is None:
            return [("deploy", None), ("palette", None), ("quit", None)]
        if self.body.selected is None:
            return hints_for("previous_day", "next_day", "next_baseline", "back")
        hints: Hints = [*instance_hints(self.instance)[:2], *self.advice_hints(), ("what_if", None)]
        if self._query.what_if:
            hints.append(("back", "clear"))
        is_finished = self.baseline_view is not None and self.baseline_view.finished
        hints.insert(0 if is_finished else len(hints), ("explain", None))
        hints.append(("zoom_in", None))
        if self.body.zoomed:
            hints += hints_for("pan_later", "fit")
        hints.append(("whole_scope", "key path only" if self._query.whole else None))
        if len(self.console.poller.overview.baselines) > 1:
            hints.append(("next_baseline", None))
        return hints + hints_for("previous_day", "next_day")

    def reload(self, *, query_changed: bool = False) -> None:
        old_query = self._query
        if self.console.selected_baseline:  # Another page has asked to show this baseline.
            self._query = self.console.selected_baseline
            self.console.selected_baseline = None
            self.user_pressed_key = False  # The cursor follows the key instance until the next key press.
        if self._query and self._query.name not in self.console.poller.overview.baselines:
            self._query = None
        # While this console's engine is starting, a forecast would show every baseline as blocked.
        if not self.waits_for_engine:
            # Drop the result of an earlier read if it is for another query, or if this page is hidden.
            query_changed |= old_query != self._query or not self.display
            self.reader.read(partial(_read, self.workspace, self._query), query_changed=query_changed)

    def tick(self) -> None:
        super().tick()
        self._update_headings()
        self._log.tick()

    def _update_headings(self) -> None:
        self._heading.update()
        self._subheading.update()

    def fail(self, error: DawnlineError) -> None:
        chart = self.body.chart
        asked = self._query
        if chart and asked == chart.query:
            self.keep_old_rows(error)
        elif chart and asked and asked.what_if != chart.query.what_if and isinstance(error, UsageError):
            # The what-if is not valid, so keep the old chart and let the user correct the text.
            self._query = chart.query
            self._ask_what_if(" ".join(asked.what_if))
            self.console.say(str(error), "bold red")
        else:
            self.forecast_at = None
            self.body.show_message(error_notice(error))

    def do_what_if(self) -> None:
        row = self.body.selected
        if not (self._query and row):
            self.console.say("There is no forecast to try a what-if on.")
            return
        parts = list(self._query.what_if)
        prefix = f"{row.view.node}="
        if not any(each.startswith(prefix) for each in parts):
            parts.append(prefix)
        self._ask_what_if(" ".join(parts))
        self.console.say(f"{_WHAT_IF_FORMS}. It changes nothing.", "dim")

    def do_whole_scope(self) -> None:
        self._change_query(whole=not (self._query and self._query.whole))

    def do_back(self) -> None:
        if self.drop_wish_for_advice():
            return
        if self.body.marks or self.filter_words:
            super().do_back()
        elif self._query and self._query.what_if:
            self._change_query(what_if=())
        else:
            self.console.switch(Tab.BASELINES)

    def pan(self, direction: int) -> None:
        if self.body.zoomed is None:
            self.console.say("The whole chart is visible. Press + to zoom in.")
        self.body.pan(direction)

    def step_baseline(self, step: int) -> None:
        names = self.console.poller.overview.baselines
        if self._query and self._query.name in names and len(names) > 1:
            name = names[(names.index(self._query.name) + step) % len(names)]
            self._change_query(name=name, hour=None)
        else:
            self.console.say("There is no other baseline.")

    def _ask_what_if(self, text: str) -> None:
        def accept(typed: str) -> None:
            self._change_query(
                what_if=tuple(part.strip() for part in _WHAT_IF_SEPARATOR.split(typed) if part.strip())
            )

        self.prompt = Prompt("What if", _WHAT_IF_FORMS, text, on_accept=accept)

    def _change_query(self, **changes: Any) -> None:
        if self._query is None:
            self.console.say("There are no baselines.")
        else:
            self._query = replace(self._query, **changes)
            self.reload(query_changed=True)

    def _show(self, chart: Chart | None) -> None:
        old_chart = self.body.chart
        selected = self.body.selected
        if chart is None:
            self.forecast_at = None
            self.body.show_message(no_baselines_notice())
            return
        self._query = chart.query
        self.forecast_at = chart.key_path.at
        baseline_view = chart.key_path.baseline_view
        hint = "Press [ or ] to change the day, or n for the next baseline."
        no_nodes = notice(f"None of its nodes runs on {baseline_view.day}", hint)
        # A chart can have no rows because retention has deleted its day, or because nothing runs that day.
        notice_if_empty = deleted_day_notice(baseline_view.day) if chart.is_purged else no_nodes
        self.body.draw(chart, notice_if_empty)
        old_view = old_chart.key_path.baseline_view if old_chart else None
        if not old_view or (old_view.title, old_view.day) != (baseline_view.title, baseline_view.day):
            self.advice.clear()
            self.body.fit()
            self.body.go_to_key_instance()
        elif not (self.user_pressed_key and selected and self.body.select(selected.key)):
            # The user has not chosen a row, or that row is gone.
            self.body.go_to_key_instance()

    def _show_selected(self) -> None:
        chart = self.body.chart
        row = self.body.selected
        self._lower.display = self._legend.display = row is not None
        self._lay_out()
        self._update_headings()
        self._legend.update()
        if chart and row:
            self._divider.show(Text(one_line(row.view.id), "bold"))
            self._facts.show(row_facts(row, chart))
        self._show_outlook()
        if self._log.display:
            self._log.follow(self.instance)

    @property
    def _has_log_beside(self) -> bool:
        return self.size.width >= WIDE_SCREEN and self.size.height >= _TALL_PAGE

    def _lay_out(self) -> None:
        """Put the log beside the facts on a large screen. On a smaller one, it goes below them if it fits."""
        room = self.size.height - _HEADING_LINES
        is_beside = self._has_log_beside
        chart_height = self.body.full_height + 1
        if is_beside:
            chart_height = min(chart_height, room - _WIDE_LOWER_LINES)
        fits = is_beside or room - chart_height - _FACT_LINES >= _MIN_LOG_LINES
        self._log.display = fits and self.body.selected is not None
        self.body.styles.height = chart_height if self._log.display else "1fr"
        self._subheading.set_class(self.size.height >= _TALL_PAGE, "spaced")
        self._lower.styles.layout = "horizontal" if is_beside else "vertical"
        self._lower.styles.height = "1fr" if self._log.display else "auto"
        self._texts.styles.height = "1fr" if is_beside else "auto"
        self._outlook.styles.margin = (1, 0, 0, 0) if is_beside else 0
        self._log.styles.width = "45%" if is_beside else "1fr"
        self._log.styles.margin = (0, 0, 0, 1) if is_beside else (1, 0, 0, 0)

    def _show_outlook(self) -> None:
        promise = self.baseline_view
        # A short screen needs its lines for the chart. The board and each row's facts show the slowdown too.
        tonight = slowdowns(promise) if promise and self.size.height >= _TALL_PAGE else None
        pairs = [("Tonight", tonight), *self.advice_facts(in_full=self._has_log_beside)]
        self._outlook.display = any(value for _, value in pairs)
        self._outlook.show(facts(pairs))

    def _heading_sides(self, room: int) -> Sides:
        chart = self.body.chart
        return heading(chart, self.console.poller.overview.today, room) if chart else (Text(), Text())

    def _subheading_sides(self, room: int) -> Sides:
        if self.body.chart is None:
            return Text(), Text()
        baseline_view = self.body.chart.key_path.baseline_view
        is_final = baseline_view.finished and not baseline_view.restating and not self.is_waiting
        return subheading(self.body.chart, Text() if is_final else self.age_text, room)

    def _legend_sides(self, room: int) -> Sides:
        position = Text(f"{self.body.cursor + 1:,}/{len(self.body.rows):,}", "dim")
        signs = legend(self.body.chart, room) if self.body.chart else Text()
        return signs, position if signs.cell_len + position.cell_len + 2 <= room else Text()
