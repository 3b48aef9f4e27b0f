"""Draws the cells of the History screen's grid, which has one row for each node and one cell for each day."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from functools import cache
from itertools import groupby
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from rich.text import Text

from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.model.states import SKIPPED, UNSUCCESSFUL, ShownState, State
from dawnline.core.workspace.node_history import StateCount
from dawnline.tui.console.screens.page import WIDE_SCREEN
from dawnline.tui.formatting import trend_text
from dawnline.tui.formatting.states import WORST_FIRST, glyph, style

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend

_FEWEST_DAYS = 7
_DAYS_BEFORE_NAMES_GROW = 21
_DAYS_BEFORE_TRENDS_GROW = 30
_SHORT_TREND_WIDTH = 5
_LONG_TREND_WIDTH = 26
_LOWEST_PANE = 9
_HIGHEST_PANE = 20
_SPACING = 8  # the margins, the gaps between the columns, the grid's last cell and the scrollbar


class CellLook(NamedTuple):
    """Holds the sign and the style of one cell."""

    sign: str
    style: str


_BLANK = CellLook(" ", "")
_DELETED = CellLook("~", "dim")
_FROZEN = CellLook("=", "bold blue")
_REPEATED = CellLook("↻", "yellow")
# Each look applies below its ratio to the usual duration.
_SPEEDS = (
    (0.75, CellLook("▁", "cyan")),
    (1.25, CellLook("▂", "green")),
    (1.5, CellLook("▃", "yellow")),
    (2.0, CellLook("▅", "yellow")),
    (float("inf"), CellLook("▇", "red")),
)


class GridLayout(NamedTuple):
    """Says how the width of the screen is shared. The chart uses it too, so its bars are under their days."""

    name_width: int
    cell_width: int
    day_count: int
    trend_width: int

    @property
    def grid_width(self) -> int:
        return self.cell_width * self.day_count + 1


class NodeCells(NamedTuple):
    """Holds what has been read of one row."""

    states: Mapping[date, Sequence[StateCount]]
    runs: Sequence[DayOfRuns] | None  # None unless durations are shown


def layout_for(width: int, longest_name: int) -> GridLayout:
    is_wide = width >= WIDE_SCREEN
    cell_width = 3 if is_wide else 2
    room = width - _SPACING - _SHORT_TREND_WIDTH
    name_width = max(12, min(longest_name, 36, room - cell_width * _DAYS_BEFORE_NAMES_GROW))
    room -= name_width
    trend_extra = 0
    if is_wide:
        trend_extra = max(0, min(_LONG_TREND_WIDTH, room - cell_width * _DAYS_BEFORE_TRENDS_GROW))
    day_count = max(_FEWEST_DAYS, (room - trend_extra) // cell_width)
    return GridLayout(name_width, cell_width, day_count, _SHORT_TREND_WIDTH + trend_extra)


def pane_height(page_height: int, node_count: int) -> int:
    """Return the height of the pane below the grid: two fifths of the page, and more if there is room."""
    unused = page_height - node_count - 3
    return max(_LOWEST_PANE, min(_HIGHEST_PANE, max(page_height * 2 // 5, unused)))


def day_heading(days: Sequence[date], layout: GridLayout) -> str:
    """Label the first day and each Monday, such as "Mar 9". A label begins above its day."""
    heading = ""
    for index, day in enumerate(days):
        label = f"{day:%b} {day.day}"
        column = index * layout.cell_width + 1
        has_room_before_monday = (7 - day.weekday()) * layout.cell_width > len(label)
        if day.weekday() == 0 or (index == 0 and has_room_before_monday):
            fits = column + len(label) <= layout.grid_width
            heading = heading.ljust(column) + (label if fits else str(day.day))
    return heading


def usual_seconds(runs: Sequence[DayOfRuns], trend: "Trend | None") -> float | None:
    """Return the duration to compare with: the one before the node slowed, or else the median."""
    if trend and trend.slower:
        return trend.slower.before
    seconds = [each.seconds for each in runs if each.seconds is not None]
    return median(seconds) if seconds else None


def speed_look(seconds: float, usual: float) -> CellLook:
    ratio = 1 if abs(seconds - usual) < 1 else seconds / max(usual, 0.1)  # Less than a second is noise.
    return next(look for limit, look in _SPEEDS if ratio < limit)


def row_cells(
    cells: NodeCells,
    days: Sequence[date],
    layout: GridLayout,
    trend: "Trend | None",
    purged: Collection[date],
) -> Text:
    """Return a row of the grid. It shows durations if `cells` has them, and otherwise states."""
    seconds = {each.day: each.seconds for each in cells.runs or ()}
    usual = usual_seconds(cells.runs or (), trend)
    looks = []
    for day in days:
        states = cells.states.get(day, ())
        look = _DELETED if day in purged and not states else _state_look(states)
        unsuccessful = sum(each.instances for each in states if each.state in UNSUCCESSFUL)
        if cells.runs is not None and not unsuccessful:
            took = seconds.get(day)
            if took is not None and usual is not None:
                look = speed_look(took, usual)
                look = look._replace(sign=look.sign * (layout.cell_width - 1))
        elif unsuccessful > 1 and layout.cell_width > 2:
            look = look._replace(sign=look.sign + (str(unsuccessful) if unsuccessful < 10 else "+"))
        looks.append(look)
    row = Text(" ")
    for look, alike in groupby(looks):  # A few long spans are drawn much sooner than one for each cell.
        row.append(look.sign.ljust(layout.cell_width) * len(list(alike)), look.style)
    return row


def highlight(row: Text, first: int, last: int, layout: GridLayout) -> None:
    """Show the cells from position `first` to `last` as selected. They lose their colours, to stand out."""
    row.stylize("default reverse not dim", first * layout.cell_width, last * layout.cell_width + 3)


def trend_cell(trend: "Trend | None", width: int) -> Text:
    if trend is None:
        return Text()
    cell = Text.assemble((f"{trend_text.size_of(trend):{_SHORT_TREND_WIDTH}}", trend_text.style_of(trend)))
    change = trend_text.short_change(trend)
    for words in (f"{change} since {trend.since:%b} {trend.since.day}", change):
        if cell.cell_len + 1 + len(words) <= width:
            return cell.append(f" {words}")
    return cell


@cache
def legends(*, shows_durations: bool) -> list[Text]:
    """Return ways to explain the cells, from longest to shortest."""
    if shows_durations:
        words = ["quick", "usual", "1.25×", "1.5×", "2×"]
        entries = list(zip((look for _, look in _SPEEDS), words, strict=True))
        entries = entries[1:] + entries[:1]
    else:
        entries = [(_look_of(state), str(state)) for state in (State.FAILED, State.RUNNING, State.WAITING)]
        entries.insert(1, (_REPEATED, "retried"))
        entries += [(_look_of(SKIPPED), "skipped"), (_FROZEN, "frozen")]
    parts = [Text.assemble((look.sign, look.style), (f" {word}", "dim")) for look, word in entries]
    return [Text("  ").join(parts[:length]) for length in range(len(parts), -1, -1)]


def _state_look(states: Sequence[StateCount]) -> CellLook:
    """Return the look of the worst of a day's instances."""
    if not states:
        return _BLANK
    worst = min((each.state for each in states), key=WORST_FIRST.index)
    if worst not in UNSUCCESSFUL and any(each.frozen and each.state is State.WAITING for each in states):
        return _FROZEN
    if worst is State.SUCCEEDED and any(each.most_attempts > 1 for each in states):
        return _REPEATED
    return _look_of(worst)


def _look_of(state: ShownState) -> CellLook:
    return CellLook(glyph(state), style(state))
