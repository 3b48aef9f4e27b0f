"""Defines the columns of the board, and the counts in the line above it."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import date
from functools import partial

from rich.text import Text

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.baseline_board import AnyLine, BaselineDay, BoardLine, FailureLine
from dawnline.tui.console.content.baseline_cells import chance, estimate, history_bars, margin, status_text
from dawnline.tui.console.content.instance_cells import SummaryCount, short_name
from dawnline.tui.console.content.progress_bar import progress_bar
from dawnline.tui.console.widgets.virtual_list import Column, fitted_column
from dawnline.tui.formatting.states import badge, glyph, style
from dawnline.tui.formatting.statuses import UNCERTAIN_BADGE, promise_badge, range_text, status_badge

_WORDED_MARGIN_WIDTH = 100  # From this many columns on, the spare time is written with its words.
_WORDED_ESTIMATE_WIDTH = 128


def board_columns(
    lines: Sequence[AnyLine], day: date, expanded: Collection[BaselineDay], width: int, *, simulated: bool
) -> list[Column[AnyLine]]:
    is_wide = width >= _WORDED_ESTIMATE_WIDTH
    has_words = width >= _WORDED_MARGIN_WIDTH
    column = partial(fitted_column, rows=lines)
    return [
        column(
            "STATUS", _cell(lambda line: status_text(line.row.baseline_view), lambda view: badge(view.state))
        ),
        column(
            "BASELINE",
            _cell(partial(_title, day=day, expanded=expanded), lambda _: Text("no baseline", "dim")),
            least=16,
            holds_cursor=True,
            is_name=True,
        ),
        column("DUE", _cell(lambda line: _clock(line, line.row.baseline_view.committed))),
        column("ESTIMATE", _cell(lambda line: estimate(line.row.baseline_view, worded=is_wide))),
        column("RANGE", _cell(lambda line: Text(range_text(line.row.baseline_view), "dim")), drop=4),
        column(
            "SPARE TIME" if has_words else "TO SPARE",
            _cell(lambda line: margin(line.row.baseline_view, worded=has_words)),
        ),
        column("LATE?", _cell(lambda line: chance(line.row.baseline_view))),
        column("USUALLY", _cell(lambda line: _clock(line, line.row.usual_finish, "dim")), drop=3),
        column("DONE", _cell(partial(_progress, width=10 if is_wide else 0)), drop=1),
        column("KEY INSTANCE", _cell(_key_instance, _instance_label), least=14, is_name=True),
        column(
            "SIMULATED DAYS" if simulated else "LAST 14 DAYS",
            _cell(lambda line: history_bars(each.status for each in line.row.past)),
            drop=2,
        ),
    ]


def board_counts(lines: Sequence[AnyLine]) -> list[SummaryCount]:
    """Count the promises by their status, the worst first, and then the failures outside every baseline."""
    promises = [line.row.baseline_view for line in lines if isinstance(line, BoardLine) and not line.nested]
    numbers = Counter(map(promise_badge, promises))
    badges = list(map(status_badge, BaselineStatus))
    badges.insert(BaselineStatus.SAFE.sort_order, UNCERTAIN_BADGE)
    counts = []
    for text, text_style in filter(numbers.get, badges):
        sign, word = text.split()
        counts.append(SummaryCount(numbers[text, text_style], word, sign, text_style))
    if failures := [line for line in lines if isinstance(line, FailureLine)]:
        counts.append(SummaryCount(len(failures) + failures[0].unlisted, "failed elsewhere", "✗", "red"))
    return counts


def _cell(
    of_promise: Callable[[BoardLine], Text], of_failure: Callable[[InstanceView], Text] = lambda _: Text()
) -> Callable[[AnyLine], Text]:
    """Return a function that fills a cell for either sort of line."""
    return lambda line: of_promise(line) if isinstance(line, BoardLine) else of_failure(line.instance)


def _title(line: BoardLine, day: date, expanded: Collection[BaselineDay]) -> Text:
    baseline_view = line.row.baseline_view
    name = one_line(baseline_view.title)
    if line.nested:
        # Under its baseline, a cycle shows only its hour, which is the last word of its title.
        return Text(f"  {name.rpartition(' ')[2]}")
    sign = ""
    if len(line.cycles) > 1:
        sign = " ▾" if line.group in expanded else " ▸"
    other_day = "" if baseline_view.day == day else f"{baseline_view.day:%m-%d} "
    return Text.assemble((other_day, "magenta"), name, (sign, "dim"))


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
    label = _instance_label(instance)
    return label + Text(" (rerun)", "magenta") if baseline_view.restating else label


def _instance_label(instance: InstanceView) -> Text:
    state = instance.shown_state
    return Text.assemble((f"{glyph(state)} ", style(state)), one_line(short_name(instance)))
