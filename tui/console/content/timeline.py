"""Draws a Gantt chart: the time axis, each instance's bar, and the "now", "alert" and "due" lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import ceil, floor
from typing import NamedTuple

from rich.text import Text

from dawnline.core.baselines.forecast.events import EventKind
from dawnline.core.baselines.forecast.spans import SpanKind
from dawnline.core.common.time_zones import local_time
from dawnline.core.model.states import SKIPPED, State
from dawnline.core.workspace.baselines import BaselineView
from dawnline.tui.console.content.chart_rows import Chart, ChartRow, notes, overran
from dawnline.tui.console.widgets.bar import first_fitting
from dawnline.tui.console.widgets.lines import fit_to_width
from dawnline.tui.formatting.states import glyph, style
from dawnline.tui.formatting.statuses import range_text

Cell = tuple[str, str]  # a character, and its style
_BLANK: Cell = (" ", "")
# The signs differ in shape, so that they can be read without colour.
_RAN = "█"
_FORECAST = "▒"
_WAITS: dict[SpanKind, tuple[str, Cell]] = {  # the words in the legend, and the sign
    SpanKind.PERSON: ("needs a person", ("━", "red")),
    SpanKind.FROZEN: ("frozen", ("═", "blue")),
    SpanKind.PAUSED: ("paused", ("≡", "blue")),
    SpanKind.RETRY: ("retry delay", ("╌", "yellow")),
    SpanKind.NO_ENGINE: ("no engine", ("~", "magenta")),
    SpanKind.QUEUED: ("queued", ("░", "magenta")),
    SpanKind.CLOCK: ("not due", ("·", "dim")),
}
_EVENT_SIGNS = {EventKind.ERROR: ("✗", "bold red"), EventKind.SLOW: ("▲", "bold yellow")}
_TICK_STEPS = [60 * minutes for minutes in (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)]
_TICK_CELLS = 8  # Two labels on the axis are at least this many cells apart.
_LEAST_SPAN = 120.0  # Zooming in stops at this many seconds.
_LONGEST_SHOWN_WAIT = 12 * 3600


class TimeWindow(NamedTuple):
    """Holds the range of time that a chart shows."""

    start: float
    end: float

    @property
    def span(self) -> float:
        return self.end - self.start

    def zoomed(self, factor: float, around: float) -> "TimeWindow":
        half = max(_LEAST_SPAN, self.span * factor) / 2
        return TimeWindow(around - half, around + half)

    def within(self, whole: "TimeWindow") -> "TimeWindow":
        """Return this window, shifted so that it lies inside `whole`."""
        start = max(whole.start, min(self.start, whole.end - self.span))
        return TimeWindow(start, start + self.span)


def legend(chart: Chart, room: int) -> Text:
    """Explain the signs that the chart uses. All of them together would not fit a narrow screen."""
    kinds = {span.kind for row in chart.rows for span in row.bar.timing.spans}
    events = {event.kind for row in chart.rows for event in row.events}
    entries = {"ran": Text(_RAN * 2, "green"), "forecast": Text(_FORECAST * 2, "cyan")}
    if SpanKind.FAILED in kinds:
        entries["failed"] = Text.assemble((_RAN, "red"), _EVENT_SIGNS[EventKind.ERROR])
    elif EventKind.ERROR in events:
        entries["error"] = Text(*_EVENT_SIGNS[EventKind.ERROR])
    for kind, (meaning, (character, text_style)) in _WAITS.items():
        if kind in kinds:
            entries[meaning] = Text(character * 2, text_style)
    if EventKind.SLOW in events:
        entries["slow"] = Text(*_EVENT_SIGNS[EventKind.SLOW])
    parts = [Text.assemble(sign, (f" {meaning}", "dim")) for meaning, sign in entries.items()]
    # "ran" and "forecast" are the easiest to guess, so they are left out first.
    return first_fitting(room, *(Text("  ").join(parts[first:]) for first in range(3)))


def window_of(chart: Chart) -> TimeWindow:
    """Return the range from the first real work to the committed time.

    Its ends are rounded, so that the chart does not move with each forecast.
    """
    baseline_view = chart.key_path.baseline_view
    now = chart.key_path.at
    timings = [row.bar.timing for row in chart.rows]
    starts = [each.start for each in timings if each.finish > each.start or each.usual is None]
    starts += [span.start for each in timings for span in each.spans if span.kind is SpanKind.FAILED]
    # A wait of days, as before a backfill, would leave no room for the bars.
    waits = (span for each in timings for span in each.spans if span.kind is not SpanKind.CLOCK)
    starts += [span.start for span in waits if span.end - span.start < _LONGEST_SHOWN_WAIT]
    start = min([*(starts or (each.start for each in timings)), baseline_view.alert_time])
    end = max(baseline_view.committed, baseline_view.estimate or 0, *(each.finish for each in timings))
    if baseline_view.finish_range:
        end = max(end, baseline_view.finish_range.p90)
    if now > start - (end - start):  # Include the current time, unless that would double the range.
        start = min(start, now)
    step = next((each for each in _TICK_STEPS if each * 24 >= end - start), _TICK_STEPS[-1])
    return TimeWindow((ceil(start / step - 0.5) - 1) * step, (floor(end / step + 0.5) + 1) * step)


@dataclass(frozen=True, slots=True)
class Timeline:
    """Maps a range of time to `width` cells, and draws the lines of a chart in them."""

    window: TimeWindow
    width: int
    baseline_view: BaselineView
    now: float

    def axis(self) -> Text:
        min_step = self.window.span / self.width * _TICK_CELLS
        step = next(
            (each for each in _TICK_STEPS if each >= min_step),
            ceil(min_step / _TICK_STEPS[-1]) * _TICK_STEPS[-1],
        )
        zone = self.baseline_view.zone
        cells = [_BLANK] * self.width
        offset = (local_time(self.window.start, zone).utcoffset() or timedelta()).total_seconds()
        for tick in range(ceil((self.window.start + offset) / step), ceil((self.window.end + offset) / step)):
            instant = tick * step - offset
            local = local_time(instant, zone)
            label = f"{local:%H:%M}" if local.hour or local.minute else f"{local:%m-%d}"
            _write_label(cells, self._column(instant) - 2, label, "dim")
        return _text(cells)

    def captions(self) -> Text:
        """Return the names of the vertical lines. A line that is out of view is named at the nearest edge."""
        cells = [_BLANK] * self.width
        for name, instant, (_, text_style) in sorted(
            self._vertical_lines(), key=lambda line: line[0] == "alert"
        ):
            column = self._column(instant)
            labels = [name] if name == "now" else [f"{name} {self.baseline_view.clock(instant)}", name]
            if not 0 <= column < self.width:
                if self.baseline_view.finished:
                    continue
                labels = [f"‹ {name}" if column < 0 else f"{name} ›"]
            for label in labels:
                # Try the label centred on the line, then to its left, then to its right.
                starts = (column - len(label) // 2, column - len(label) + 1, column)
                places = (max(0, min(place, self.width - len(label))) for place in starts)
                if any(_write_label(cells, place, label, text_style) for place in places):
                    break
        return _text(cells)

    def finish_range(self) -> Text:
        """Return the line that shows when 8 nights in 10 finish. Its dot is the estimate."""
        baseline_view = self.baseline_view
        cells = [_BLANK] * self.width
        if baseline_view.finish_range is None:
            return _text(cells)
        first, middle, last = map(self._column, baseline_view.finish_range)
        signs = dict.fromkeys(range(max(0, first), min(last, self.width)), "─")
        signs |= {first: "├", last: "┤"} if first < last else {}
        self._draw_vertical_lines(cells)
        for column, sign in (signs | {middle: "●"}).items():
            if 0 <= column < self.width:
                start = self.window.start + (column + 0.5) * self.window.span / self.width
                instant = max(baseline_view.finish_range.p10, min(start, baseline_view.finish_range.p90))
                cells[column] = (
                    sign,
                    self._style_at(baseline_view.finish_range.p50 if sign == "●" else instant),
                )
        note = Text.assemble(range_text(baseline_view), (", 8 nights in 10", "dim"))
        first = max(0, min(first, self.width))
        return _with_note(cells, [note], first, first, max(0, min(last + 1, self.width)))

    def row(self, row: ChartRow) -> Text:
        cells = [_BLANK] * self.width
        timing = row.bar.timing
        for span in timing.spans:
            if span.kind in _WAITS:
                self._fill(cells, span.start, span.end, _WAITS[span.kind][1])
        self._draw_vertical_lines(cells)
        ends = []
        for start, end, (character, text_style) in self._pieces(row):
            first = self._column(start)
            last = max(first + 1, self._column(end))
            faint = "" if row.bar.on_path or row.bar.blocking else " dim"
            for column in range(max(0, first), min(last, self.width)):
                cells[column] = character, text_style + faint
            ends += [first, last]
        first = min(ends)
        last = max(ends)
        if last <= 0 or first >= self.width:  # The bar is out of view, so an arrow points to it.
            edge = 0 if last <= 0 else self.width - 1
            cells[edge] = ("›" if edge else "‹", "dim")
            first = edge
            last = edge + 1
        wait_start = self._column(min([timing.start, *(span.start for span in timing.spans)]))
        return _with_note(cells, notes(row, self.now), wait_start, max(0, first), min(last, self.width))

    def _style_at(self, instant: float) -> str:
        """Return the colour of a finish at this time."""
        if instant > self.baseline_view.committed:
            return "bold red"
        return "bold yellow" if instant > self.baseline_view.alert_time else "bold cyan"

    def _draw_vertical_lines(self, cells: list[Cell]) -> None:
        for _, instant, cell in reversed(self._vertical_lines()):
            column = self._column(instant)
            if 0 <= column < self.width:
                cells[column] = cell

    def _vertical_lines(self) -> list[tuple[str, float, Cell]]:
        return [
            ("due", self.baseline_view.committed, ("┃", "red")),
            ("alert", self.baseline_view.alert_time, ("┆", "yellow")),
            ("now", self.now, ("│", "cyan")),
        ]

    def _pieces(self, row: ChartRow) -> Iterator[tuple[float, float, Cell]]:
        """Yield the start time, the end time and the sign of each piece of a bar.

        Later pieces are drawn over earlier ones, and each gets at least one cell.
        """
        timing = row.bar.timing
        baseline_view = self.baseline_view
        done = row.bar.instance.state is State.SUCCEEDED
        has_run_to_end = any(s.kind is SpanKind.RUNNING and s.end == timing.finish for s in timing.spans)
        takes_no_time = timing.finish == timing.start or not has_run_to_end
        if timing.usual is None and not row.begun:
            yield timing.start, timing.start, ("?", "bold magenta")
        elif takes_no_time and (done or not row.begun):
            yield timing.finish, timing.finish, _instant_sign(row)
        elif not done:
            start = max(timing.start, self.now)
            yield start, timing.finish, (_FORECAST, "cyan")
            for limit, text_style in ((baseline_view.alert_time, "yellow"), (baseline_view.committed, "red")):
                if timing.finish > limit:
                    yield max(start, limit), timing.finish, (_FORECAST, text_style)
        failures = [span for span in timing.spans if span.kind is SpanKind.FAILED]
        for span in failures:
            yield span.start, span.end, (_RAN, "red")
        for span in timing.spans:
            is_running = row.begun and not done and span.start == timing.start
            has_ended = span.start < span.end <= self.now
            if span.kind is SpanKind.RUNNING and (is_running or has_ended):
                end = self.now if is_running else span.end
                yield span.start, end, (_RAN, "cyan" if is_running else "green")
                usual_end = span.start + (timing.usual or 0)
                if overran(row, end - span.start) and self._column(usual_end) < self._column(end):
                    yield usual_end, end, (_RAN, "yellow")
        for event in row.events:
            is_probe_error = event.kind is EventKind.ERROR and not failures
            if (event.kind is EventKind.SLOW or is_probe_error) and event.opened <= timing.finish:
                yield event.opened, event.opened, _EVENT_SIGNS[event.kind]
        for span in failures:
            # Put the mark in the failed attempt's last cell, so that it does not hide the wait after it.
            last = max(span.start, span.end - self.window.span / self.width)
            yield last, last, _EVENT_SIGNS[EventKind.ERROR]

    def _column(self, instant: float) -> int:
        return floor((instant - self.window.start) * self.width / self.window.span)

    def _fill(self, cells: list[Cell], start: float, end: float, cell: Cell) -> None:
        for column in range(max(0, self._column(start)), min(self._column(end), self.width)):
            cells[column] = cell


def _instant_sign(row: ChartRow) -> Cell:
    """Return the sign of an instance that takes no time."""
    state = row.bar.instance.shown_state
    if state is SKIPPED:
        return glyph(state), style(state)
    return ("◆", "green") if state is State.SUCCEEDED else ("◇", "cyan")


def _write_label(cells: list[Cell], column: int, label: str, text_style: str) -> bool:
    """Write a label if it fits with a space on each side, and return whether it did."""
    end = column + len(label)
    free = column >= 0 and end <= len(cells) and set(cells[max(0, column - 1) : end + 1]) == {_BLANK}
    if free:
        cells[column:end] = [(character, text_style) for character in label]
    return free


def _with_note(cells: Sequence[Cell], notes: Sequence[Text], wait_start: int, first: int, last: int) -> Text:
    """Add the first note where it hides the least: after the bar, before it, or before its wait.

    The bar covers the cells from `first` to `last`. A note that does not fit is shortened.
    """
    if not notes:
        return _text(cells)
    full_note = notes[0]
    width = len(cells)
    for note in (
        full_note,
        full_note.split(",")[0],
        fit_to_width(full_note, max(1, first - 2, width - last - 2)),
    ):
        size = note.cell_len + 2
        places = [
            place
            for place in (last, first - size, min(wait_start, first) - size)
            if 0 <= place <= width - size
        ]
        if places and size > 5:
            place = min(places, key=lambda at: sum(cell != _BLANK for cell in cells[at : at + size]))
            return Text.assemble(_text(cells[:place]), " ", note, " ", _text(cells[place + size :]))
    return _text(cells)


def _text(cells: Sequence[Cell]) -> Text:
    return Text.assemble(*cells)
