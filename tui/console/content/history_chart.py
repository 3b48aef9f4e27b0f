"""Draws one node's durations as a bar for each day, with the deploys between the bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from rich.text import Text

from dawnline.core.baselines.durations.node_profile import rounded_duration
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.day_of_runs import DayOfRuns
from dawnline.core.workspace.node_history import Version
from dawnline.tui.console.content.history_grid import CellLook, GridLayout, speed_look, usual_seconds

if TYPE_CHECKING:
    from dawnline.core.workspace.trends import Trend

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_TALLEST_BAR = 4  # times the usual duration; a run that hung must not flatten the other bars
_SPACE = CellLook(" ", "")


@dataclass(frozen=True, slots=True)
class DurationChart:
    """Holds what the chart shows."""

    days: Sequence[date]
    runs: Sequence[DayOfRuns]
    versions: Sequence[Version]
    trend: "Trend | None"
    zone: str

    def lines(self, layout: GridLayout, height: int, selected: date) -> list[Text]:
        """Return `height` lines: the deploys' numbers, the bars, and the axis."""
        bar_height = height - 2
        canvas = [[_SPACE] * layout.grid_width for _ in range(height - 1)]
        labels = [Text()] * (height - 1)
        usual = usual_seconds(self.runs, self.trend)
        if usual is None or all(each.seconds is None for each in self.runs):
            _write(canvas[height // 2], 2, "It has no successful run on these days.", "dim")
            top = 1.0
        else:
            longest = max((each.seconds or 0 for each in self.runs), default=0)
            latest = self.trend.now if self.trend and self.trend.now else 0
            top = max(min(longest, max(_TALLEST_BAR * usual, 1.5 * latest)), 1.5 * usual, 0.1)
            usual_line = bar_height - max(0, round(8 * bar_height * usual / top) - 1) // 8
            canvas[usual_line] = [CellLook("╌", "dim")] * layout.grid_width
            labels[1] = Text(rounded_duration(top), "dim")
            word = "was" if self.trend and self.trend.slower else "usual"
            labels[usual_line] = Text(f"{word} {rounded_duration(usual)}", "dim")
        for run in self.runs:
            if run.day in self.days:
                column = self.days.index(run.day) * layout.cell_width + 1
                _draw_bar(canvas, column, layout.cell_width - 1, run, top, usual or 0)
        self._draw_deploys(canvas, layout)
        lines = [_line(label, row, layout) for label, row in zip(labels, canvas, strict=True)]
        return [*lines, _line(Text(), self._axis(layout, selected), layout)]

    def _draw_deploys(self, canvas: list[list[CellLook]], layout: GridLayout) -> None:
        """Draw a line before the first day that ran after each deploy. The trend's deploy stands out."""
        blamed = self.trend.deploy.version if self.trend and self.trend.deploy else None
        by_position = {}
        for version in sorted(self.versions, key=lambda each: each == blamed):
            if (position := self._position_of(version)) is not None:
                by_position[position] = version
        # The labels of the trend's deploy and of later deploys get their room first.
        for position in sorted(by_position, key=lambda each: (by_position[each] != blamed, -each)):
            version = by_position[position]
            style = "bold magenta" if version == blamed else "blue"
            column = position * layout.cell_width
            for row in canvas[1:]:
                row[column] = CellLook("┆", style)
            label = f"v{version.number}"
            start = min(column, layout.grid_width - len(label))
            if all(each == _SPACE for each in canvas[0][max(0, start - 1) : start + len(label) + 1]):
                _write(canvas[0], start, label, style)

    def _position_of(self, version: Version) -> int | None:
        day = day_of(version.created, self.zone)
        if day not in self.days:
            return None
        has_run_before = any(each.day == day and each.last_start < version.created for each in self.runs)
        return self.days.index(day) + (1 if has_run_before else 0)

    def _axis(self, layout: GridLayout, selected: date) -> list[CellLook]:
        axis = [CellLook("─", "dim")] * layout.grid_width
        if selected not in self.days:
            return axis
        column = self.days.index(selected) * layout.cell_width + 1
        words = f"{selected:%a %b} {selected.day}"
        for run in self.runs:
            if run.day == selected and run.seconds is not None:
                words += f": {'typically ' if run.runs > 1 else ''}{rounded_duration(run.seconds)}"
        if column + len(words) + 3 <= layout.grid_width:
            _write(axis, column, f"▲ {words} ", "bold")
        else:
            _write(axis, max(0, column - len(words) - 2), f" {words} ▲", "bold")
        return axis


def _draw_bar(
    canvas: list[list[CellLook]], column: int, width: int, run: DayOfRuns, top: float, usual: float
) -> None:
    """Draw one day's bar from the bottom up. A failed attempt is marked above it."""
    bar_height = len(canvas) - 1
    line = bar_height
    if run.seconds is not None:
        eighths = max(1, round(8 * bar_height * min(1, run.seconds / top)))
        style = speed_look(run.seconds, usual).style
        while eighths > 0:
            sign = "▲" if line == 1 and run.seconds > top else _EIGHTHS[min(8, eighths)]
            _write(canvas[line], column, sign * width, style)
            eighths -= 8
            line -= 1
    if run.failed_attempts:
        _write(canvas[line], column, "✗", "bold red")


def _write(row: list[CellLook], column: int, text: str, style: str) -> None:
    for offset, character in enumerate(text[: len(row) - column]):
        row[column + offset] = CellLook(character, style)


def _line(label: Text, row: Sequence[CellLook], layout: GridLayout) -> Text:
    padding = " " * (layout.name_width - label.cell_len)
    return Text.assemble(padding, label, "  ", *row, no_wrap=True, overflow="crop")
