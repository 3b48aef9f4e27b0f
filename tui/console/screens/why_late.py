"""Shows why a promise finished later than usual, above the baseline's record of kept and missed days."""

from datetime import date
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.time_zones import local_time
from dawnline.core.workspace.explanations import Explanation, explain_promise
from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult, read_records
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.actions import KeyScope, Tab
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content import cause_cells
from dawnline.tui.console.content.instance_cells import CHANGE_DAY_HINT, instance_hints, title
from dawnline.tui.console.content.record_chart import record_chart
from dawnline.tui.console.content.waterfall import WaterfallRow, waterfall_rows
from dawnline.tui.console.screens.details import DetailsPage
from dawnline.tui.console.screens.page import WIDE_SCREEN, DayPage, Hints, Page, hints_for
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import error_notice, notice
from dawnline.tui.console.widgets.sheet import Sheet
from dawnline.tui.console.widgets.virtual_list import VirtualList

_FACT_LINES = 2
_FIXED_LINES = 8  # The headings, the two dividers, the facts and the chart's dates take this many lines.
_TALL_SCREEN = 30  # From this many lines on, the causes and the missed days are both shown.
_TALL_CHART_LINES = 9
_SHORT_CHART_LINES = 3
_LEAST_CAUSE_LINES = 5
_MOST_CAUSE_LINES = 11
_MISS_LINES = 8  # A tall screen keeps this many lines for the missed days and the gaps.


class WhyLatePage(DayPage[Any]):
    """Has two lists, and `body` is the one with the cursor. The instance keys act on the selected cause."""

    scopes = Page.scopes | {KeyScope.WHY_LATE}
    breadcrumb = "why late"
    reader: BackgroundReader[Explanation]

    def __init__(self, name: str, day: date | None, hour: int | None, estimate: float | None) -> None:
        """`estimate` is shown until this page's own forecast is ready, which is slow in a large project."""
        super().__init__()
        self._first_estimate = estimate
        self.chosen_day = day
        self._baseline = name
        self._hour = hour
        self._explanation: Explanation | None = None
        self._has_new_causes = False  # The next draw moves the cursor to the largest cause.
        self._record: BaselineRecord | None = None
        self._heading = StatusBar(self._heading_sides)
        self._summary = StatusBar(self._summary_sides)
        self._note = StatusBar(self._note_sides)
        self._causes = VirtualList[WaterfallRow]([], lambda row: row.identity, on_select=self._show_selected)
        self._cause_title = Divider()
        self._facts = Sheet()
        self._facts.styles.height = _FACT_LINES
        self._record_title = Divider()
        self._chart = Sheet(classes="snug")
        self._misses = VirtualList[PromiseResult]([], lambda miss: (miss.day, miss.cycle))
        self._misses.shows_cursor = False
        self.body = self._causes
        self.reader = BackgroundReader(self, self._show, self.fail)
        self._record_reader = BackgroundReader(self, self._show_first_record, self._fail_record)
        self._record_causes_reader = BackgroundReader(self, self._show_record, self._fail_record)

    def compose(self) -> ComposeResult:
        """Yield only the upper part, so that it appears sooner. `_read_record` mounts the rest."""
        yield from (self._heading, self._summary, self._note, self._causes)

    def on_resize(self) -> None:
        self._draw()

    @property
    def is_waiting(self) -> bool:
        if self._explanation and (self._explanation.is_partial or self._has_new_causes):
            return True
        return self.reader.is_pending or self._record_reader.is_pending

    def accepts_key_early(self, key: str) -> bool:
        """Let the user switch tabs without waiting for a slow forecast."""
        return super().accepts_key_early(key) or any(key == tab.key for tab in Tab)

    def instance_of(self, row: WaterfallRow | PromiseResult) -> InstanceView | None:
        view = row.view if isinstance(row, WaterfallRow) else None
        return view.instance if view and view.is_stored else None

    def why_no_instance(self) -> str:
        if self.body is self._misses:
            return "Press Enter to open this day, and then select a cause."
        row = self._causes.selected
        return f"{row.view.instance.id} is not stored." if row and row.view else "No cause is selected."

    def footer_hints(self) -> Hints:
        if self.body is self._misses:
            return [("open_cause", "open this day"), ("other_list", "causes"), ("back", None)]
        hints = instance_hints(self.instance)[:2]
        if self._misses.rows:
            hints += hints_for("other_list", "previous_miss")
        return hints + hints_for("previous_day", "next_day", "back")

    def reload(self, *, query_changed: bool = False) -> None:
        workspace = self.workspace
        query = partial(explain_promise, workspace.state, workspace.baselines, self._baseline)
        self.reader.read(
            partial(query, self.day, self._hour, known_estimate=self._first_estimate),
            query_changed=query_changed,
        )

    def fail(self, error: DawnlineError) -> None:
        self._first_estimate = None
        shown = self._explanation
        if shown and not shown.is_partial and shown.day == self.day and self._hour in (None, shown.hour):
            self.keep_old_rows(error)
            return
        self._explanation = None
        self._causes.show([], error_notice(error))
        self._draw()
        if self._record is None:
            self.call_after_refresh(self._read_record)

    def do_open(self) -> None:
        if self.body is self._causes:
            self.open_for_instance(DetailsPage)
        elif miss := self._misses.selected:
            self._open_miss(miss)

    def do_other_list(self) -> None:
        if self.body is self._misses:
            self._focus_list(self._causes)
        elif self._misses.rows:
            self._focus_list(self._misses)
        else:
            self.console.say("This baseline has no missed day.")

    def step_miss(self, *, earlier: bool) -> None:
        """Open the nearest miss before or after the promise that is shown."""
        here = self.day, self._explanation.cycle if self._explanation else 0
        misses = self._record.misses if self._record else []
        if earlier:
            found = [miss for miss in reversed(misses) if (miss.day, miss.cycle) < here]
        else:
            found = [miss for miss in misses if (miss.day, miss.cycle) > here]
        if found:
            self._open_miss(found[0])
        else:
            self.console.say(f"There is no {'earlier' if earlier else 'later'} missed day.")

    def _open_miss(self, miss: PromiseResult) -> None:
        self._hour = local_time(miss.cycle, self.console.zone).hour if miss.cycle else None
        self._misses.select((miss.day, miss.cycle))
        self._focus_list(self._causes)
        self.go_to(miss.day)

    def _focus_list(self, chosen: VirtualList[Any]) -> None:
        self.body = chosen
        for each in (self._causes, self._misses):
            each.shows_cursor = each is chosen
            each.refresh()
        self._draw()

    def _show(self, explanation: Explanation) -> None:
        old = self._explanation
        self._explanation = explanation
        self._first_estimate = None
        if explanation.is_partial:
            self.call_after_refresh(self.reload)
        is_same_promise = old is not None and (old.day, old.cycle) == (explanation.day, explanation.cycle)
        if not is_same_promise or (old and old.is_partial):
            self._has_new_causes = True
        self._draw()
        has_just_finished = is_same_promise and old and explanation.is_finished and not old.is_finished
        if self._record is None or has_just_finished:
            self.call_after_refresh(self._read_record)  # Reading now would delay the first rows.

    def _read_record(self) -> None:
        """Read the record. The causes of its misses take longer, so they are read after it is shown."""
        if self._misses.parent is None:
            self.mount(self._cause_title, self._facts, self._record_title, self._chart, self._misses)
        self._record_reader.read(partial(self._record_query, with_causes=False))

    def _record_query(self, *, with_causes: bool) -> BaselineRecord:
        return read_records(self.workspace.state, name=self._baseline, with_causes=with_causes)[0]

    def _show_first_record(self, record: BaselineRecord) -> None:
        self._show_record(record)
        if record.misses:
            self._record_causes_reader.read(partial(self._record_query, with_causes=True))

    def _show_record(self, record: BaselineRecord) -> None:
        self._record = record
        self._misses.show(
            record.misses[::-1], Text("No promise was missed." if record.results else "", "dim")
        )
        self._draw()

    def _fail_record(self, error: DawnlineError) -> None:
        self._record = None
        self._misses.show([])
        self._record_title.show(Text(one_line(f"The record cannot be read: {error}"), "bold red"))
        self._focus_list(self._causes)

    def _draw(self) -> None:
        width, height = self.size
        if not width:
            return
        is_tall = height >= _TALL_SCREEN
        shows_causes = is_tall or self.body is self._causes
        for widget in (self._causes, self._cause_title, self._facts):
            widget.display = shows_causes
        self._misses.display = is_tall or not shows_causes
        self._facts.styles.height = _FACT_LINES + 1 if is_tall else _FACT_LINES
        self._chart.set_class(is_tall, "spaced")
        chart_lines = _TALL_CHART_LINES if is_tall else _SHORT_CHART_LINES
        # The waterfall keeps its height from day to day, so that the record below it does not move.
        room = height - _FIXED_LINES - chart_lines - (_MISS_LINES if is_tall else 0)
        cause_lines = max(_LEAST_CAUSE_LINES, min(room, _MOST_CAUSE_LINES))
        self._causes.styles.height = cause_lines
        if explanation := self._explanation:
            rows = waterfall_rows(explanation, cause_lines - 1)
            if rows:
                with_text = width >= WIDE_SCREEN
                self._causes.columns = cause_cells.waterfall_columns(
                    explanation, rows, width, with_text=with_text
                )
            message = explanation.note or "Nothing is known of this day."
            self._causes.show(rows, notice(message, CHANGE_DAY_HINT), from_top=self._has_new_causes)
            if self._has_new_causes:
                self._causes.move(1)  # The largest cause follows the usual finish.
                self._has_new_causes = False
        self._chart.display = bool(self._record and self._record.results)
        if self._record:
            self._record_title.show(cause_cells.record_title(self._record))
            self._misses.columns = cause_cells.miss_columns(self._record, self.day)
            self._misses.refresh()
            if self._record.results:
                self._chart.show(record_chart(self._record, self.day, width - 3, chart_lines))
        self._heading.update()
        self._summary.update()
        self._note.update()
        self._show_selected()

    def _show_selected(self) -> None:
        row = self._causes.selected
        if self._explanation is None or row is None:
            self._cause_title.visible = False
            self._facts.show(Text())
            return
        self._cause_title.visible = True
        room = max(20, self.size.width - 4)
        self._cause_title.show(title(row.view.instance, room) if row.view else Text(row.label, "bold"))
        self._facts.show(cause_cells.row_facts(self._explanation, row))

    def _heading_sides(self, room: int) -> Sides:
        shown = self._explanation or Explanation(self._baseline, self.day, self.console.zone)
        return cause_cells.heading(shown, self.console.poller.overview.today, room), Text()

    def _summary_sides(self, room: int) -> Sides:
        return cause_cells.summary(self._explanation, room) if self._explanation else Text(), Text()

    def _note_sides(self, room: int) -> Sides:
        """Return the note. If there are no causes, it is shown in their place instead."""
        note = self._explanation.note if self._explanation and self._causes.rows else ""
        return Text(one_line(note), "magenta"), Text()
