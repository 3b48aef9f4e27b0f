"""One day's comparisons, and what the selected one found."""

from collections import Counter
from datetime import date
from functools import partial
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dawnline.core.errors import DawnlineError
from dawnline.core.workspace.comparisons import ComparisonView
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import Count, day_title, day_with_counts, moment, next_steps, purged, took
from dawnline.tui.differing_rows import LEGEND
from dawnline.tui.keys import Scope
from dawnline.tui.reports import gist, result_of
from dawnline.tui.screens.page import WIDE, DayPage, Hints, Page
from dawnline.tui.screens.report_pane import ReportPane
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.difference_list import DifferenceList
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.lines import notice
from dawnline.tui.widgets.sheet import inert_text
from dawnline.tui.widgets.virtual_list import Column, VirtualList, fitting

_LIST_SHARE = 0.35  # of the page's height, at most


class _Day(NamedTuple):
    views: list[ComparisonView]
    is_purged: bool


def _read(workspace: Workspace, day: date) -> _Day:
    views = sorted(workspace.comparisons.on_day(day), key=lambda view: result_of(view).rank)
    return _Day(views, not views and workspace.instances.is_purged(day))


class ComparisonsPage(DayPage[ComparisonView]):
    scopes = Page.scopes | {Scope.COMPARISONS}
    reader: Reader[_Day]

    def __init__(self) -> None:
        super().__init__()
        self._summary, self._divider = Bar(self._summary_sides), Divider()
        self._report, self._rows = ReportPane(), DifferenceList(self, cursor=False)
        heading = Bar(lambda _: (Text("Differing rows", "bold"), LEGEND))
        self._pane = Vertical(heading, self._rows, classes="pane broad")
        self._lower = Horizontal(self._report, self._pane)
        self._lower.display = self._divider.display = False
        self.body = VirtualList([], lambda view: view.instance.key, on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body, self._divider, self._lower)

    def on_resize(self) -> None:
        self._selected()

    def instance_of(self, row: ComparisonView) -> InstanceView:
        return row.instance

    def why_no_instance(self) -> str:
        return "No comparison is selected."

    def footer_hints(self) -> Hints:
        steps = [
            ("open_report" if name == "report" else name, label) for name, label in next_steps(self.instance)
        ]
        return [*steps, *((name, None) for name in ("previous_day", "next_day", "palette", "quit"))]

    def reload(self, *, anew: bool = False) -> None:
        self.reader.read(partial(_read, self.workspace, self.day), anew=anew or not self.display)

    def tick(self) -> None:
        self._report.tick()

    def fail(self, error: DawnlineError) -> None:
        if self.instance and self.instance.day == self.day:
            self.keep_last(error)
        else:
            super().fail(error)

    def do_open_report(self) -> None:
        self.console.commands.do_report()

    def _show(self, day: _Day) -> None:
        self.body.columns = self._columns(day.views)
        empty = notice("No comparisons on this day", "A node with `compare:` tells whether two tables agree.")
        self.body.show(day.views, purged(self.day) if day.is_purged else empty, from_top=not self.steered)

    def _columns(self, views: list[ComparisonView]) -> list[Column[ComparisonView]]:
        column, zone, now = partial(fitting, rows=views), self.console.zone, self.console.now
        return [
            column("RESULT", lambda view: result_of(view).badge),
            column("COMPARISON", lambda view: view.instance.node, least=20, holds_cursor=True, is_name=True),
            column("AT", lambda view: moment(view.instance.scheduled, zone, view.instance.scheduled)),
            column("TOOK", lambda view: took(view.instance, now), drop=1),
            Column("FINDING", gist, 36, grow=200),
        ]

    def _selected(self) -> None:
        view = self.body.selected
        self._lower.display = self._divider.display = view is not None
        listed = min(len(self.body.rows) + 1, max(3, int(self.size.height * _LIST_SHARE)))
        self.body.styles.height = listed if view else "1fr"
        self._summary.update()
        if view is None:
            return
        attempt = f" · attempt {view.attempt.number}" if view.attempt else ""
        self._divider.show(inert_text(view.id + attempt, "dim"))
        self._report.show(view)
        differences = self.workspace.comparisons.differences(view) if self.size.width >= WIDE else None
        self._pane.display = bool(differences and differences.count())
        self._rows.turn_to(differences)

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.lookout.overview.today)
        results = Counter(map(result_of, self.body.rows))
        counts = [Count(number, each.word, each.glyph, each.style) for each, number in results.items()]
        return day_with_counts(day, counts, room), Text()
