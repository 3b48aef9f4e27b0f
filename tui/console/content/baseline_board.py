"""Builds the lines of the board, which is the list on the Baselines tab, and the facts about one line."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.baselines.forecast.assessment import BaselineStatus
from dawnline.core.common.plain_text import one_line
from dawnline.core.common.wording import count
from dawnline.core.workspace.advice import is_in_trouble
from dawnline.core.workspace.board import Board, BoardRow
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.console.content.baseline_cells import (
    DOT,
    estimate,
    finish_range,
    history_bars,
    named_times,
    proviso,
    restatement,
    slowdowns,
)
from dawnline.tui.console.content.chart_rows import Chart, ChartRow, notes
from dawnline.tui.console.content.instance_cells import end_reason, short_name, time_text
from dawnline.tui.console.widgets.sheet import Fact, facts
from dawnline.tui.formatting.states import glyph, style

BaselineDay = tuple[str, date]  # a baseline's name and a day
_MOST_BLOCKERS = 2
_MOST_UNKNOWN = 4
_MOST_FAILURES = 3


class BoardForecast(NamedTuple):
    """Holds the board, and the stored state of its key instances."""

    board: Board
    stored: dict[int, InstanceView]  # by instance key


class BoardLine(NamedTuple):
    """Holds one line of the board. An hourly baseline shows only its worst cycle until it is expanded."""

    row: BoardRow
    cycles: Sequence[BoardRow]  # all cycles of this baseline on that day, in order
    nested: bool = False  # whether this is one cycle, listed under its expanded baseline

    @property
    def group(self) -> BaselineDay:
        return self.row.baseline_view.name, self.row.baseline_view.day

    @property
    def identity(self) -> tuple[BaselineDay, int | None]:
        return self.group, self.row.baseline_view.cycle if self.nested else None


class FailureLine(NamedTuple):
    """Holds a line of the board for a failure that no baseline depends on."""

    instance: InstanceView
    unlisted: int  # how many such failures have no line

    @property
    def identity(self) -> int:
        return self.instance.key


AnyLine = BoardLine | FailureLine


def read_board(workspace: Workspace, day: date | None, *, accept_stored: bool) -> BoardForecast:
    """Read the board. With `accept_stored`, use the engine's last forecast if it has stored one."""
    stored = workspace.baselines.last_board() if accept_stored and day is None else None
    board = stored or workspace.baselines.board(day, pessimistic=False)
    keys = {row.key_instance.key for row in board.rows if row.key_instance}
    return BoardForecast(board, {view.key: view for view in workspace.instances.get(keys)})


def board_lines(board: Board, expanded: Collection[BaselineDay]) -> list[AnyLine]:
    """Return the promises that are in trouble, then the other failures, and then the other promises."""
    groups: dict[BaselineDay, list[BoardRow]] = {}
    for row in board.rows:
        groups.setdefault((row.baseline_view.name, row.baseline_view.day), []).append(row)
    troubled: list[AnyLine] = []
    calm: list[AnyLine] = []
    for group, rows in groups.items():
        lines = troubled if is_in_trouble(rows[0].baseline_view) else calm
        cycles = sorted(rows, key=lambda row: row.baseline_view.cycle)
        lines.append(BoardLine(rows[0], cycles))
        if group in expanded:
            lines += [BoardLine(row, cycles, nested=True) for row in cycles]
    unlisted = len(board.other_failures[_MOST_FAILURES:])
    failures = [FailureLine(each, unlisted) for each in board.other_failures[:_MOST_FAILURES]]
    return [*troubled, *failures, *calm]


def failure_facts(line: FailureLine, now: float) -> RenderableType:
    instance = line.instance
    ended = time_text(instance.finished or now, instance.zone, now)
    others = f"{line.unlisted:,} more are not listed here. Press 2 to list the day's instances."
    return facts(
        [
            ("Instance", instance.id),
            ("Ended", DOT.join(Text(part) for part in (ended, end_reason(instance)) if part)),
            ("Owner", instance.owner),
            ("Others", others if line.unlisted else None),
        ]
    )


def baseline_facts(
    line: BoardLine, chart: Chart | None, advice: Sequence[Fact], *, simulated: bool, with_history: bool
) -> RenderableType:
    """Return the facts about a line. `chart` is the line's chart, or None if it is not read yet."""
    row = line.row
    baseline_view = row.baseline_view
    coming = Text(one_line(row.coming.text), "bold yellow") if row.coming else None
    if baseline_view.estimate is None:
        is_purged = chart and chart.is_purged
        why = "retention has deleted this day" if is_purged else "none of its nodes runs on this day"
        return facts([("Scope", why), ("Coming", coming), _history(row, simulated)])
    chart_rows = {each.key: each for each in chart.rows} if chart else {}

    def describe(key: int, name: str) -> Text:
        if chart and key in chart.items:
            return _item_line(chart.items[key])
        return _instance_line(chart_rows[key], chart) if chart and key in chart_rows else Text(one_line(name))

    blockers = [describe(*each) for each in baseline_view.blocked_by[:_MOST_BLOCKERS]]
    if more := len(baseline_view.blocked_by[_MOST_BLOCKERS:]):
        blockers.append(Text(f"and {more:,} more", "dim"))
    unknown = ", ".join(baseline_view.unknown[:_MOST_UNKNOWN])
    if more := len(baseline_view.unknown[_MOST_UNKNOWN:]):
        unknown += f" and {more:,} more"
    remedy = "let it run once, or set `expected`"
    if len(baseline_view.without_list) == len(baseline_view.unknown):
        remedy = "the list to loop over is not known yet"
    time = estimate(baseline_view)
    time.stylize("bold")
    caveat = proviso(baseline_view)
    finish = [Text.assemble(time, " ", caveat) if caveat else time, finish_range(baseline_view)]
    if not caveat:  # The line has room for either.
        finish += named_times(baseline_view, usually=row.usual_finish, alert_time=baseline_view.alert_time)
    watched = baseline_view.instance_to_watch
    is_restatement_held = baseline_view.restating is not None and bool(baseline_view.restating.blocked_by)
    # A reason that is about the key instance is shown on that instance's own line.
    reasons = [
        Text(one_line(each))
        for each in baseline_view.reasons
        if not (watched and each.startswith(watched.id))
    ]
    cycle_statuses = [_final_status(each) for each in line.cycles]
    pairs: list[Fact] = [
        ("Held by", Text("\n").join(blockers)),
        ("Waits on", describe(*watched) if watched and not (blockers or is_restatement_held) else None),
        ("Risk", Text("\n").join(reasons[:_MOST_BLOCKERS]) if not blockers else None),
        ("Unknown", f"duration of {unknown}: {remedy}" if unknown else None),
        ("Finished" if baseline_view.finished else "Estimate", DOT.join(filter(None, finish))),
        ("Coming", coming),
        ("Tonight", slowdowns(baseline_view)),
        ("Rerun", restatement(baseline_view)),
        ("Cycles", _kept_summary(cycle_statuses) if len(cycle_statuses) > 1 else None),
    ]
    if with_history:
        pairs.append(_history(row, simulated))
    return facts([*pairs, *advice])


def _instance_line(chart_row: ChartRow, chart: Chart) -> Text:
    shown_notes = 2 if chart_row.bar.has_own_fault and chart_row.bar.hazard else 1
    owner = Text(one_line(chart_row.view.owner or ""), "dim")
    parts = [*notes(chart_row, chart.key_path.at)[:shown_notes], owner]
    return Text.assemble(chart_row.label("bold"), "  ", DOT.join(part for part in parts if part))


def _item_line(item: InstanceView) -> Text:
    state = item.shown_state
    what = DOT.join(
        Text(part) for part in ("frozen" if item.frozen else state.value, end_reason(item)) if part
    )
    return Text.assemble((f"{glyph(state)} ", style(state)), (short_name(item), "bold"), "  ", what)


def _final_status(row: BoardRow) -> BaselineStatus:
    return row.baseline_view.status if row.baseline_view.finished else BaselineStatus.EMPTY


def _history(row: BoardRow, simulated: bool) -> Fact:
    statuses = [day.status for day in row.past]
    if not statuses:
        return "", None
    summary = _kept_summary(statuses)
    if simulated:
        summary.append(" · simulated history", "magenta")
    return count(len(statuses), "day"), summary


def _kept_summary(statuses: Sequence[BaselineStatus]) -> Text:
    """Return a bar for each promise, and how many of the promises were kept."""
    kept = sum(status in (BaselineStatus.SAFE, BaselineStatus.ALERT) for status in statuses)
    known = kept + statuses.count(BaselineStatus.OVERTIME)
    return Text.assemble(
        history_bars(statuses), (f"  {kept} of {known} kept" if known else "  none so far", "dim")
    )
