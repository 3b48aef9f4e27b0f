"""Draws a baseline's record: one bar for each day, which rises above a line if the promise was missed."""

from datetime import date

from rich.text import Text

from dawnline.core.scheduling.horizon import DAY, days_between
from dawnline.core.workspace.kept_promises import BaselineRecord, PromiseResult

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_LABEL_WIDTH = 5
_LEAST_SHARE = 0.2  # The earliest finish still fills this share of the room below the line.
_DATE_CELLS = 12  # Two dates under the chart are at least this many cells apart.


def record_chart(record: BaselineRecord, selected: date, width: int, height: int) -> Text:
    """Return `height` lines of bars, and a line of dates. An hourly baseline shows each day's worst hour."""
    worst: dict[date, PromiseResult] = {}
    for result in record.results:
        worst[result.day] = max(worst.get(result.day, result), result, key=lambda each: each.late_by)
    room = max(1, width - _LABEL_WIDTH)
    first = min(worst)
    last = max(worst)
    day_width = 2 if ((last - first).days + 1) * 2 <= room else 1
    fitting = room // day_width * DAY
    # Show the latest days, unless the selected day is earlier than those.
    first = max(first, min(last - fitting + DAY, selected - room // 4 * DAY))
    days = list(days_between(first, min(last, first + fitting - DAY)))
    shown = [worst.get(day) for day in days]
    above = max(1, height // 3)
    heights = _heights(shown, height - above, above)
    lines = []
    for level in reversed(range(height)):
        is_due_line = level == height - above
        line = Text.assemble((("due" if is_due_line else "").ljust(_LABEL_WIDTH), "dim"))
        empty = ("_" if is_due_line else " ", "dim")
        for each, eighths in zip(shown, heights, strict=True):
            sign = _EIGHTHS[max(0, min(8, eighths - 8 * level))]
            style = "red" if each and each.is_missed else "green"
            line.append(*(empty if sign == " " else (sign, style)))
            line.append(empty[0] * (day_width - 1), "dim")
        lines.append(line)
    return Text("\n").join([*lines, _dates(days, selected, day_width, room)])


def _heights(results: list[PromiseResult | None], below: int, above: int) -> list[int]:
    """Return each bar's height in eighths of a line. Kept and missed promises each have their own scale."""
    finished = [each.late_by for each in results if each and each.finished]
    most_spare = -min([-1, *finished])
    latest = max([1, *finished])
    heights = []
    for each in results:
        if each is None:
            heights.append(0)
        elif each.is_missed:
            heights.append(8 * below + max(2, round(8 * above * min(1, each.late_by / latest))))
        else:
            heights.append(round(8 * below * (1 + (1 - _LEAST_SHARE) * each.late_by / most_spare)))
    return heights


def _dates(days: list[date], selected: date, day_width: int, room: int) -> Text:
    """Return the line that marks the selected day, and dates some Mondays."""
    cells = [(" ", "")] * room

    def write(first: int, label: str, style: str) -> None:
        around = cells[max(0, first - 2) : first + len(label) + 2]
        if first + len(label) <= room and all(character == " " for character, _ in around):
            cells[first : first + len(label)] = [(character, style) for character in label]

    if selected in days:
        cell = days.index(selected) * day_width
        label = f"▲ {selected:%m-%d}"
        if cell + len(label) > room:
            label = f"{selected:%m-%d} ▲"
            cell = max(0, cell - len(label) + 1)
        write(cell, label, "bold cyan")
    next_free = 0
    for index, day in enumerate(days):
        if (day.weekday() == 0 or len(days) < 7) and index * day_width >= next_free:
            write(index * day_width, f"{day:%m-%d}", "dim")
            next_free = index * day_width + _DATE_CELLS
    return Text.assemble(" " * _LABEL_WIDTH, *cells)
