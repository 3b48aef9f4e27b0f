"""Draws the causes of a delay as a waterfall: each bar begins where the one above it ends."""

from collections.abc import Hashable, Sequence
from math import ceil
from typing import NamedTuple

from rich.text import Text

from dawnline.core.common.time_zones import local_time, utc_offset
from dawnline.core.common.wording import count
from dawnline.core.workspace.explanations import CauseView, Explanation
from dawnline.tui.formatting.cause_text import KIND_STYLES, split_small, verdict

_TICK_STEPS = [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)]
_TICK_CELLS = 8  # Two labels on the axis are at least this many cells apart.
_SHORTEST_SECONDS = 120  # The axis covers at least this much time.
_FURTHEST_DUE = 2  # The committed time is drawn if it is within this many times the bars' range.


class WaterfallRow(NamedTuple):
    """Holds one line: a cause, the small causes together, or the finish at either end."""

    label: str
    start: float
    end: float
    style: str
    view: CauseView | None = None
    small: Sequence[CauseView] = ()

    @property
    def is_finish(self) -> bool:
        return self.view is None and not self.small

    @property
    def identity(self) -> Hashable:
        if self.view:
            return self.view.cause.key, self.view.cause.kind
        return "small" if self.small else self.label


def waterfall_rows(explanation: Explanation, most_lines: int) -> list[WaterfallRow]:
    """Return the lines from the usual finish to the real one. There are none if nothing is known."""
    if explanation.finish is None or not (explanation.usual_finish or explanation.causes):
        return []
    at = explanation.finish - sum(view.cause.seconds for view in explanation.causes)
    if explanation.usual_finish:
        at = explanation.usual_finish
    rows = [WaterfallRow("usual finish" if explanation.usual_finish else "with no delay", at, at, "bold")]
    large, small = split_small(explanation.causes, most_lines - 2)
    for view in large:
        style = KIND_STYLES[view.cause.kind]
        rows.append(WaterfallRow(view.instance.node, at, at + view.cause.seconds, style, view))
        at += view.cause.seconds
    if small:
        rows.append(
            WaterfallRow(count(len(small), "smaller cause"), at, explanation.finish, "dim", small=small)
        )
    label = "finished" if explanation.is_finished else "estimate"
    return [*rows, WaterfallRow(label, explanation.finish, explanation.finish, verdict(explanation)[1])]


class Waterfall:
    """Maps the times of the rows to `width` cells."""

    def __init__(self, explanation: Explanation, rows: Sequence[WaterfallRow], width: int) -> None:
        times = [row.end for row in rows]
        seconds = max(_SHORTEST_SECONDS, max(times) - min(times))
        self._due = explanation.committed
        if self._due and min(abs(self._due - time) for time in times) <= _FURTHEST_DUE * seconds:
            times.append(self._due)
            seconds = max(seconds, max(times) - min(times))
        else:
            self._due = None
        self._zone = explanation.zone
        self._width = width
        self._usual = rows[0].end
        self._cell_seconds = seconds / max(1, width - 3)
        self._start = (min(times) + max(times) - seconds) / 2 - self._cell_seconds

    def axis(self) -> str:
        """Return the labels above the bars. Each begins at its time, and "due" stands over its line."""
        labels = []
        if self._due:
            labels.append((min(max(0, self._cell(self._due) - 1), self._width - 3), "due"))
        least = self._cell_seconds * _TICK_CELLS
        step = next((each for each in _TICK_STEPS if each >= least), ceil(least / 86400) * 86400)
        offset = utc_offset(self._start, self._zone)
        tick = ceil((self._start + offset) / step) * step - offset
        while self._cell(tick) + 5 <= self._width:
            moment = local_time(tick, self._zone)
            labels.append((self._cell(tick), f"{moment:%m-%d}" if step >= 86400 else f"{moment:%H:%M}"))
            tick += step
        cells = [" "] * self._width
        for first, label in labels:
            if not "".join(cells[max(0, first - 1) : first + len(label) + 1]).strip():
                cells[first : first + len(label)] = label
        return "".join(cells)

    def bar(self, row: WaterfallRow) -> Text:
        cells = [(" ", "")] * self._width
        cells[self._cell(self._usual)] = "┆", "dim"
        if self._due:
            cells[self._cell(self._due)] = "┃", "red"
        first, last = sorted((self._cell(row.start), self._cell(row.end)))
        if row.is_finish:
            cells[first] = "◆", row.style
        elif abs(row.end - row.start) < self._cell_seconds / 2:
            cells[self._cell(row.end)] = "▎", row.style
        else:
            # As on the key path, a lighter bar is a forecast.
            sign = "▒" if row.view and row.view.is_unfinished else "▇"
            cells[first : last + 1] = [(sign, row.style)] * (last + 1 - first)
        return Text.assemble(*cells)

    def _cell(self, instant: float) -> int:
        return round((instant - self._start) / self._cell_seconds)
