"""The board: whether each promise will be kept, and for the selected one, why."""

from collections import Counter
from dataclasses import replace
from functools import partial

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dawnline.core.baselines.standing import Status
from dawnline.core.dispatch.states import FINISHED
from dawnline.core.errors import DawnlineError
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.backfill_progress import meter
from dawnline.tui.background import Reader
from dawnline.tui.board import Forecast, Group, Line, account, lines_of, read_board
from dawnline.tui.cells import Count, day_title, day_with_counts, next_steps
from dawnline.tui.keys import Scope, screen_named
from dawnline.tui.lanes import Chart, Question, question_about, read_chart, why_not_stored
from dawnline.tui.outlooks import estimate, forecasting, margin, no_baselines, record, standing
from dawnline.tui.screens.details import InstancePane
from dawnline.tui.screens.forecast_page import ForecastPage
from dawnline.tui.screens.log import LogPage
from dawnline.tui.screens.page import WIDE, Hints, Page
from dawnline.tui.states import glyph, style
from dawnline.tui.statuses import LOOKS
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.gantt import Gantt
from dawnline.tui.widgets.lines import abridged, unreadable
from dawnline.tui.widgets.sheet import Sheet
from dawnline.tui.widgets.virtual_list import Column, VirtualList, fitting

_LIST_SHARE = 0.4  # of the page's height, at most
_HINTED_NAME = 20  # cells
_ABOVE_LANES = 12  # lines; if the whole scope fits beneath them, it follows the key path


class BaselinesPage(ForecastPage[Line]):
    scopes = Page.scopes | {Scope.BASELINES}
    reader: Reader[Forecast]

    def __init__(self) -> None:
        super().__init__()
        self._forecast: Forecast | None = None
        self._expanded: set[Group] = set()
        self._charted: Question | None = None
        self._summary, self._verdict = Bar(self._summary_sides), Divider()
        self._account, self._gantt = Sheet(classes="snug"), Gantt(steerable=False)
        self._pane = InstancePane(self)
        self._lower = Horizontal(Vertical(self._account, self._gantt), self._pane)
        self._lower.display = self._verdict.display = False
        self.body = VirtualList([], lambda line: line.identity, on_select=self._selected)
        self.body.empty = forecasting()
        self.reader = Reader(self, self._show, self.fail)
        self._charter = Reader(self, self._show_chart, lambda error: self._gantt.blank(unreadable(error)))

    def compose(self) -> ComposeResult:
        yield from (self._summary, self.body, self._verdict, self._lower)

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= WIDE
        self._list()

    def instance_of(self, row: Line) -> InstanceView | None:
        key = row.row.key_instance
        return self._forecast.stored.get(key.key) if self._forecast and key else None

    @property
    def _hung(self) -> InstanceView | None:
        """What `x` is for while the key instance has ended, and so cannot be killed."""
        if not (self.instance and self.instance.state in FINISHED and not self.body.marks):
            return None
        return next((lane.stored for lane in self._gantt.rows if lane.is_hung), None)

    def why_no_instance(self) -> str:
        if (line := self.body.selected) is None:
            return "No baseline is selected."
        outlook = line.row.outlook
        if line.row.key_instance:
            return why_not_stored(line.row.key_instance, blocking=bool(outlook.blocked_by))
        return f"{outlook.title} waits for nothing, so it has no key instance."

    def footer_hints(self) -> Hints:
        if (line := self.body.selected) is None:
            return [("deploy", None), ("palette", None), ("quit", None)]
        names = ["key_path"]
        if line.cycles[1:]:
            names.append("fold_cycles" if line.group in self._expanded else "list_cycles")
        names += ["previous_day", "next_day", "palette", "quit"]
        kill = [("kill", f"kill {abridged(hung.node, _HINTED_NAME)}")] if (hung := self._hung) else []
        return [*next_steps(self.instance)[:2], *kill, *((name, None) for name in names)]

    def reload(self, *, anew: bool = False) -> None:
        if not self.too_early:
            in_haste = self._forecast is None
            self.reader.read(
                partial(read_board, self.workspace, self.chosen_day, in_haste=in_haste), anew=anew
            )

    def tick(self) -> None:
        self._summary.update()
        self._pane.tick()

    def fail(self, error: DawnlineError) -> None:
        if self._forecast and self._forecast.board.day == self.day:
            self.keep_last(error)
        else:
            self._forecast = self.forecast_at = None
            super().fail(error)

    def do_operate(self, name: str) -> None:
        if name == "kill" and (hung := self._hung):
            self.console.open(LogPage(hung))  # so that the preview, and a rerun after it, are of that one
        self.console.commands.do_operate(name)

    def do_key_path(self) -> None:
        self.console.baseline = self._charted
        self.console.switch(screen_named("Key path"))

    def do_list_cycles(self) -> None:
        if (line := self.body.selected) and line.cycles[1:]:
            self._expanded.add(line.group)
            self._list()
        else:
            self.console.say("Only an hourly baseline has cycles to list.")

    def do_fold_cycles(self) -> None:
        if line := self.body.selected:
            self.body.select((line.group, None))
            self._expanded.discard(line.group)
            self._list()

    def _show(self, forecast: Forecast) -> None:
        before, line = self._forecast, self.body.selected
        self._forecast, self.forecast_at = forecast, forecast.board.at
        self._list()
        if line and before and before.board.day != forecast.board.day:
            self.body.select(((line.group[0], forecast.board.day), None))
        if forecast.board.is_sketch:
            self.call_after_refresh(self.reload)

    def _list(self) -> None:
        if self._forecast:
            lines = lines_of(self._forecast.board, self._expanded)
            self.body.columns = self._columns(lines)
            self.body.show(lines, no_baselines(), from_top=not self.steered)

    def _selected(self) -> None:
        line = self.body.selected
        self._lower.display = self._verdict.display = line is not None
        listed = min(len(self.body.rows) + 2, max(3, int(self.size.height * _LIST_SHARE)))
        self.body.styles.height = listed if line else "1fr"
        self._summary.update()
        if line is None:
            return
        outlook = line.row.outlook
        question = question_about(outlook, self.console.lookout.overview.today)
        anew, self._charted = question != self._charted, question
        if anew:
            self._gantt.blank(forecasting())
            self.console.baseline = question
        roomy = outlook.total <= self.size.height - listed - _ABOVE_LANES
        self._charter.read(partial(read_chart, self.workspace, replace(question, whole=roomy)), anew=anew)
        self._explain(line)
        if self._pane.display:
            self._pane.follow(self.instance)

    def _show_chart(self, chart: Chart) -> None:
        """Room is short, so what takes no time is left out."""
        lanes = [lane for lane in chart.lanes if lane.bar.timing.usual != 0 or lane.bar.blocking]
        lanes.sort(key=lambda lane: (not lane.bar.blocking or lane.bar.on_path, not lane.bar.on_path))
        self._gantt.draw(chart._replace(lanes=lanes), Text())
        self._gantt.go_to_key_instance()
        if line := self.body.selected:
            self._explain(line)

    def _explain(self, line: Line) -> None:
        outlook = line.row.outlook
        self._verdict.show(Text(one_line(outlook.headline), f"bold {LOOKS[outlook.status][1]}"))
        self._account.show(account(line, self._gantt.chart, simulated=self.console.demo))

    def _columns(self, lines: list[Line]) -> list[Column[Line]]:
        wide, column = self.size.width >= WIDE, partial(fitting, rows=lines)
        days = "SIMULATED DAYS" if self.console.demo else "LAST 14 DAYS"
        return [
            column("STATUS", lambda line: standing(line.row.outlook)),
            column("BASELINE", self._title, least=16, holds_cursor=True, is_name=True),
            column("DUE", lambda line: _clock(line, line.row.outlook.committed)),
            column("ESTIMATE", lambda line: estimate(line.row.outlook, worded=wide)),
            column("MARGIN", lambda line: margin(line.row.outlook)),
            column("USUALLY", lambda line: _clock(line, line.row.usual_finish, "dim"), drop=3),
            column("DONE", partial(_progress, width=10 * wide), drop=1),
            column("KEY INSTANCE", _key_instance, least=14, is_name=True),
            column(days, lambda line: record(day.status for day in line.row.past), drop=2),
        ]

    def _title(self, line: Line) -> Text:
        outlook = line.row.outlook
        name = one_line(outlook.title)
        if line.nested:
            return Text(f"  {name.rpartition(' ')[2]}")
        sign = (" ▾" if line.group in self._expanded else " ▸") * bool(line.cycles[1:])
        day = f"{outlook.day:%m-%d} " * bool(self._forecast and outlook.day != self._forecast.board.day)
        return Text.assemble((day, "magenta"), name, (sign, "dim"))

    def _summary_sides(self, room: int) -> Sides:
        day = day_title(self.day, self.console.lookout.overview.today)
        statuses = Counter(line.row.outlook.status for line in self.body.rows if not line.nested)
        counts = [Count(statuses[each], each, *LOOKS[each]) for each in Status if statuses[each]]
        age = self.age if counts else Text()
        return day_with_counts(day, counts, room - age.cell_len - 2), age


def _clock(line: Line, instant: float | None, look: str = "") -> Text:
    return Text("" if instant is None else line.row.outlook.clock(instant), look)


def _progress(line: Line, *, width: int) -> Text:
    outlook = line.row.outlook
    if not outlook.total:
        return Text()
    drawn = meter(outlook.done, outlook.total, width, "green")
    return drawn if width else drawn[1:]


def _key_instance(line: Line) -> Text:
    key, outlook = line.row.key_instance, line.row.outlook
    if key is None:
        return Text(
            "" if outlook.restated is None else f"restated {outlook.clock(outlook.restated)}", "magenta"
        )
    label = Text.assemble((f"{glyph(key.shown_state)} ", style(key.shown_state)), one_line(key.node))
    return label + Text(" (rerun)", "magenta") if outlook.restating else label
