"""One baseline's key path, or its whole scope, as a Gantt chart."""

import re
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from rich.text import Text
from textual.app import ComposeResult

from dawnline.core.errors import DawnlineError, UsageError
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.background import Reader
from dawnline.tui.cells import next_steps, purged
from dawnline.tui.chart_text import heading, lane_facts, subheading
from dawnline.tui.keys import Scope, screen_named
from dawnline.tui.lanes import Chart, Lane, Question, question_about, read_chart, why_not_stored
from dawnline.tui.outlooks import no_baselines
from dawnline.tui.screens.details import InstancePane
from dawnline.tui.screens.forecast_page import ForecastPage
from dawnline.tui.screens.page import Hints, Page
from dawnline.tui.timeline import legend
from dawnline.tui.widgets.bar import Bar, Sides
from dawnline.tui.widgets.divider import Divider
from dawnline.tui.widgets.gantt import AROUND, Gantt
from dawnline.tui.widgets.lines import notice, unreadable
from dawnline.tui.widgets.prompt import Prompt
from dawnline.tui.widgets.sheet import Sheet

_SUPPOSITIONS = "NODE=45m, NODE=skip or pool:NAME=16"
_BETWEEN = re.compile(r",|\s+(?=[^\s=]+\s*=)")
_BESIDE_CHART = 11  # lines of headings, legend, facts and gaps
_LEAST_LOG = 6


def _read(workspace: Workspace, question: Question | None) -> Chart | None:
    """With no question, the worst baseline's."""
    if question is None:
        board = workspace.baselines.board()
        if not board.rows:
            return None
        question = question_about(board.rows[0].outlook, board.day)
    return read_chart(workspace, question)


class KeyPathPage(ForecastPage[Lane]):
    scopes = Page.scopes | {Scope.KEY_PATH}
    body: Gantt
    reader: Reader[Chart | None]

    def __init__(self) -> None:
        super().__init__()
        self._question: Question | None = None
        self._heading, self._subheading = (
            Bar(self._heading_sides),
            Bar(self._subheading_sides, classes="spaced"),
        )
        self._legend, self._divider, self._facts = Bar(self._legend_sides), Divider(), Sheet(classes="snug")
        self._log = InstancePane(self, log_only=True)
        self._divider.display = self._facts.display = False
        self.body = Gantt(steerable=True, on_select=self._selected)
        self.reader = Reader(self, self._show, self.fail)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._subheading, self.body, self._legend)
        yield from (self._divider, self._facts, self._log)

    def on_resize(self) -> None:
        self._selected()

    @property
    def day(self) -> date:
        return (self._question and self._question.day) or self.console.lookout.overview.today

    def go_to(self, day: date | None) -> None:
        self._ask(day=day)

    def instance_of(self, row: Lane) -> InstanceView | None:
        return row.stored

    def why_no_instance(self) -> str:
        lane = self.body.selected
        return why_not_stored(lane.view, blocking=lane.bar.blocking) if lane else super().why_no_instance()

    def footer_hints(self) -> Hints:
        if self._question is None:
            return [("deploy", None), ("palette", None), ("quit", None)]
        if self.body.selected is None:
            return [(name, None) for name in ("previous_day", "next_day", "next_baseline", "back")]
        hints: Hints = [*next_steps(self.instance)[:2], ("what_if", None)]
        hints += [("back", "clear")] * bool(self._question.what_if)
        hints += [("zoom_in", None), *[("pan_later", None), ("fit", None)] * bool(self.body.zoomed)]
        hints.append(("whole_scope", "key path only" if self._question.whole else None))
        hints += [("next_baseline", None)] * bool(self.console.lookout.overview.baselines[1:])
        return [*hints, ("previous_day", None), ("next_day", None)]

    def reload(self, *, anew: bool = False) -> None:
        before = self._question
        if self.console.baseline:
            self._question, self.console.baseline, self.steered = self.console.baseline, None, False
        if self._question and self._question.name not in self.console.lookout.overview.baselines:
            self._question = None
        if not self.too_early:
            anew |= before != self._question or not self.display
            self.reader.read(partial(_read, self.workspace, self._question), anew=anew)

    def tick(self) -> None:
        self._heading.update()
        self._subheading.update()
        self._log.tick()

    def fail(self, error: DawnlineError) -> None:
        chart, asked = self.body.chart, self._question
        if chart and asked == chart.question:
            self.keep_last(error)
        elif chart and asked and asked.what_if != chart.question.what_if and isinstance(error, UsageError):
            self._question = chart.question
            self._suppose(" ".join(asked.what_if))
            self.console.say(str(error), "bold red")
        else:
            self.forecast_at = None
            self.body.blank(unreadable(error))

    def do_what_if(self) -> None:
        if not (self._question and (lane := self.body.selected)):
            self.console.say("There is no forecast to try a what-if on.")
            return
        supposed = self._question.what_if
        fresh = (
            [] if any(each.startswith(f"{lane.view.node}=") for each in supposed) else [f"{lane.view.node}="]
        )
        self._suppose(" ".join([*supposed, *fresh]))
        self.console.say(f"{_SUPPOSITIONS}. It changes nothing.", "dim")

    def do_whole_scope(self) -> None:
        self._ask(whole=not (self._question and self._question.whole))

    def do_next_baseline(self) -> None:
        self._turn(1)

    def do_previous_baseline(self) -> None:
        self._turn(-1)

    def do_zoom_in(self) -> None:
        self.body.zoom(0.5)

    def do_zoom_out(self) -> None:
        self.body.zoom(2)

    def do_fit(self) -> None:
        self.body.fit()

    def do_pan_earlier(self) -> None:
        self._pan(-1)

    def do_pan_later(self) -> None:
        self._pan(1)

    def do_back(self) -> None:
        if self.body.marks:
            super().do_back()
        elif self._question and self._question.what_if:
            self._ask(what_if=())
        else:
            self.console.switch(screen_named("Baselines"))

    def _pan(self, direction: int) -> None:
        if self.body.zoomed is None:
            self.console.say("All of it is in view. + zooms in.")
        self.body.pan(direction)

    def _turn(self, step: int) -> None:
        names = self.console.lookout.overview.baselines
        if self._question and self._question.name in names and names[1:]:
            name = names[(names.index(self._question.name) + step) % len(names)]
            self._ask(name=name, hour=None)
        else:
            self.console.say("There is no other baseline.")

    def _suppose(self, text: str) -> None:
        def accept(typed: str) -> None:
            self._ask(what_if=tuple(part.strip() for part in _BETWEEN.split(typed) if part.strip()))

        self.prompt = Prompt("What if", _SUPPOSITIONS, text, on_accept=accept)

    def _ask(self, **changes: Any) -> None:
        if self._question is None:
            self.console.say("There are no baselines.")
        else:
            self._question = replace(self._question, **changes)
            self.reload(anew=True)

    def _show(self, chart: Chart | None) -> None:
        before, selected = self.body.chart, self.body.selected
        if chart is None:
            self.forecast_at = None
            self.body.blank(no_baselines())
            return
        self._question, self.forecast_at, outlook = chart.question, chart.found.at, chart.found.outlook
        hint = "[ and ] change the day, and n goes to the next baseline."
        idle = notice(f"None of its nodes really runs on {outlook.day}", hint)
        self.body.draw(chart, purged(outlook.day) if chart.is_purged else idle)
        shown = before.found.outlook if before else None
        if not shown or (shown.title, shown.day) != (outlook.title, outlook.day):
            self.body.fit()
            self.body.go_to_key_instance()
        elif not (self.steered and selected and self.body.select(selected.key)):
            self.body.go_to_key_instance()

    def _selected(self) -> None:
        chart, lane, rows = self.body.chart, self.body.selected, len(self.body.rows)
        self._divider.display = self._facts.display = self._legend.display = lane is not None
        spare = self.size.height - _BESIDE_CHART - rows - AROUND
        self._log.display = lane is not None and spare >= _LEAST_LOG
        self.body.styles.height = rows + AROUND + 1 if self._log.display else "1fr"
        self.tick()
        self._legend.update()
        if chart and lane:
            self._divider.show(Text(one_line(lane.view.id), "bold"))
            self._facts.show(lane_facts(lane, chart))
        if self._log.display:
            self._log.follow(self.instance)

    def _heading_sides(self, room: int) -> Sides:
        chart = self.body.chart
        return heading(chart, self.console.lookout.overview.today, room) if chart else (Text(), Text())

    def _subheading_sides(self, room: int) -> Sides:
        if self.body.chart is None:
            return Text(), Text()
        outlook = self.body.chart.found.outlook
        settled = outlook.finished and not outlook.restating and not self.behind
        return subheading(self.body.chart, Text() if settled else self.age, room)

    def _legend_sides(self, room: int) -> Sides:
        place = Text(f"{self.body.cursor + 1:,}/{len(self.body.rows):,}", "dim")
        signs = legend(self.body.chart, room) if self.body.chart else Text()
        return signs, place if signs.cell_len + place.cell_len + 2 <= room else Text()
