"""Lists one day's comparisons, and shows what the selected one found."""

from collections import Counter
from datetime import date
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dawnline.core.common.errors import DawnlineError
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.actions import KeyScope
from dawnline.tui.console.background import BackgroundReader
from dawnline.tui.console.content.comparison_reports import finding_text, outcome_of
from dawnline.tui.console.content.differing_rows import LEGEND
from dawnline.tui.console.content.instance_cells import (
    SummaryCount,
    day_title,
    day_with_counts,
    deleted_day_notice,
    duration_text,
    instance_hints,
    short_name,
    time_text,
)
from dawnline.tui.console.screens.difference_list import DifferenceList
from dawnline.tui.console.screens.page import WIDE_SCREEN, DayPage, Hints, Page, hints_for
from dawnline.tui.console.screens.report_pane import ReportPane
from dawnline.tui.console.widgets.bar import Sides, StatusBar
from dawnline.tui.console.widgets.divider import Divider
from dawnline.tui.console.widgets.lines import notice
from dawnline.tui.console.widgets.sheet import inert_text
from dawnline.tui.console.widgets.virtual_list import Column, VirtualList, fitted_column

_LIST_SHARE = 0.35  # The list takes at most this share of the page's height.


class _ComparisonsOfDay(NamedTuple):
    views: list[ComparisonView]
    is_purged: bool


def _read(workspace: Workspace, day: date) -> _ComparisonsOfDay:
    views = sorted(workspace.comparisons.on_day(day), key=lambda view: outcome_of(view).rank)
    return _ComparisonsOfDay(views, not views and workspace.instances.is_purged(day))


class ComparisonsPage(DayPage[ComparisonView]):
    """Lists one day's comparisons, above the report of the selected one."""

    scopes = Page.scopes | {KeyScope.COMPARISONS}
    reader: BackgroundReader[_ComparisonsOfDay]

    def __init__(self) -> None:
        super().__init__()
        self._summary = StatusBar(self._summary_sides)
        self._divider = Divider()
        self._report = ReportPane(self)
        self._rows = DifferenceList(self, cursor=False)
        heading = StatusBar(lambda _: (Text("Differing rows", "bold"), LEGEND))
        self._pane = Vertical(heading, self._rows, classes="pane broad")
        self._lower = Horizontal(self._report, self._pane)
        self._lower.display = self._divider.display = False
        self.body = VirtualList([], lambda view: view.instance.key, on_select=self._show_selected)
        self.reader = BackgroundReader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body, self._divider, self._lower)

    def on_resize(self) -> None:
        self._show_selected()

    def instance_of(self, row: ComparisonView) -> InstanceView:
        return row.instance

    def why_no_instance(self) -> str:
        return "No comparison is selected."

    def footer_hints(self) -> Hints:
        hints = [
            ("open_report" if name == "report" else name, label)
            for name, label in instance_hints(self.instance)
        ]
        return hints + hints_for("previous_day", "next_day", "filter", "palette", "quit")

    def reload(self, *, query_changed: bool = False) -> None:
        self.reader.read(
            partial(_read, self.workspace, self.day), query_changed=query_changed or not self.display
        )

    def tick(self) -> None:
        self._report.tick()

    def fail(self, error: DawnlineError) -> None:
        if self.instance and self.instance.day == self.day:
            self.keep_old_rows(error)
        else:
            super().fail(error)

    def _show(self, day: _ComparisonsOfDay) -> None:
        self.body.columns = self._columns(day.views)
        empty = notice("No comparisons on this day", "A node with `compare:` tells whether two tables agree.")
        self.body.show(
            day.views,
            deleted_day_notice(self.day) if day.is_purged else empty,
            from_top=not self.user_pressed_key,
        )

    def _columns(self, views: list[ComparisonView]) -> list[Column[ComparisonView]]:
        column = partial(fitted_column, rows=views)
        zone = self.console.zone
        now = self.console.now
        return [
            column("RESULT", lambda view: outcome_of(view).badge),
            column(
                "COMPARISON",
                lambda view: short_name(view.instance),
                least=20,
                holds_cursor=True,
                is_name=True,
            ),
            column("AT", lambda view: time_text(view.instance.scheduled, zone, view.instance.scheduled)),
            column("TOOK", lambda view: duration_text(view.instance, now), drop=1),
            Column("FINDING", finding_text, 36, grow=200),
        ]

    def _show_selected(self) -> None:
        view = self.body.selected
        self._lower.display = self._divider.display = view is not None
        list_height = min(len(self.body.rows) + 1, max(3, int(self.size.height * _LIST_SHARE)))
        self.body.styles.height = list_height if view else "1fr"
        self._summary.update()
        if view is None:
            return
        attempt = f" · attempt {view.attempt.number}" if view.attempt else ""
        self._divider.show(inert_text(view.id + attempt, "dim"))
        self._report.show(view)
        differences = self.workspace.comparisons.differences(view) if self.size.width >= WIDE_SCREEN else None
        self._pane.display = bool(differences and differences.count())
        self._rows.switch_to(differences)

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.poller.overview.today)
        results = Counter(map(outcome_of, self.body.all_rows))
        counts = [SummaryCount(number, each.word, each.glyph, each.style) for each, number in results.items()]
        return day_with_counts(day, counts, room), Text()
