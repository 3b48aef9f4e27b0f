"""The board's lines, and what is told of the selected one."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from dawnline.core.baselines.standing import Status
from dawnline.core.plain_text import one_line
from dawnline.core.workspace.baselines import Board, Row
from dawnline.core.workspace.views import InstanceView
from dawnline.core.workspace.workspace import Workspace
from dawnline.tui.lanes import Chart, Lane, notes
from dawnline.tui.outlooks import DOT, estimate, figures, pessimistic, proviso, record, restatement
from dawnline.tui.widgets.sheet import Fact, facts

Group = tuple[str, date]
_MOST_BLOCKERS, _MOST_UNKNOWN = 2, 4


class Forecast(NamedTuple):
    board: Board
    stored: dict[int, InstanceView]  # of the key instances


class Line(NamedTuple):
    """An hourly baseline has one line, for its worst cycle, until it is expanded."""

    row: Row
    cycles: Sequence[Row]  # all of its baseline's on that day, in order
    nested: bool = False

    @property
    def group(self) -> Group:
        return self.row.outlook.name, self.row.outlook.day

    @property
    def identity(self) -> tuple[Group, int | None]:
        return self.group, self.row.outlook.cycle if self.nested else None


def read_board(workspace: Workspace, day: date | None, *, in_haste: bool) -> Forecast:
    board = (in_haste and day is None and workspace.baselines.last_board()) or workspace.baselines.board(day)
    keys = {row.key_instance.key for row in board.rows if row.key_instance}
    return Forecast(board, {view.key: view for view in workspace.instances.get(keys)})


def lines_of(board: Board, expanded: Collection[Group]) -> list[Line]:
    groups: dict[Group, list[Row]] = {}
    for row in board.rows:
        groups.setdefault((row.outlook.name, row.outlook.day), []).append(row)
    lines = []
    for group, rows in groups.items():
        cycles = sorted(rows, key=lambda row: row.outlook.cycle)
        lines.append(Line(rows[0], cycles))
        if group in expanded:
            lines += [Line(row, cycles, nested=True) for row in cycles]
    return lines


def account(line: Line, chart: Chart | None, *, simulated: bool) -> RenderableType:
    """`chart` is the line's own, once that has been read."""
    row, outlook = line.row, line.row.outlook
    if outlook.estimate is None:
        why = (
            "retention has deleted this day"
            if chart and chart.is_purged
            else "none of its nodes really runs on this day"
        )
        return facts([("Scope", why), _history(row, simulated)])
    lanes = {lane.key: lane for lane in chart.lanes} if chart else {}

    def told(key: int, name: str) -> Text:
        return _culprit(lanes[key], chart) if chart and key in lanes else Text(one_line(name))

    blockers = [told(*each) for each in outlook.blocked_by[:_MOST_BLOCKERS]]
    if more := len(outlook.blocked_by[_MOST_BLOCKERS:]):
        blockers.append(Text(f"and {more:,} more", "dim"))
    unknown = ", ".join(outlook.unknown[:_MOST_UNKNOWN])
    if more := len(outlook.unknown[_MOST_UNKNOWN:]):
        unknown += f" and {more:,} more"
    time = estimate(outlook)
    time.stylize("bold")
    others = figures(outlook, pessimistic=pessimistic(outlook), usually=row.usual_finish)
    others += figures(outlook, alert_time=outlook.alert_time)
    caveat = proviso(outlook)
    figure = Text.assemble(time, " ", caveat, "\n") if caveat else Text.assemble(time, DOT)
    key = outlook.instance_to_watch
    is_restatement_held = outlook.restating is not None and bool(outlook.restating.blocked_by)
    # A reason that is about the key instance is told on that instance's own line.
    reasons = [Text(one_line(each)) for each in outlook.reasons if not (key and each.startswith(key.id))]
    pairs: list[Fact] = [
        ("Held by", Text("\n").join(blockers)),
        ("Waits on", told(*key) if key and not (blockers or is_restatement_held) else None),
        ("Risk", Text("\n").join(reasons[:_MOST_BLOCKERS]) if not blockers else None),
        ("Unknown", f"neither history nor `expected` for {unknown}" if unknown else None),
        ("Finished" if outlook.finished else "Estimate", figure + DOT.join(others)),
        ("Rerun", restatement(outlook)),
        ("Cycles", _kept([_settled(each) for each in line.cycles]) if line.cycles[1:] else None),
        _history(row, simulated),
    ]
    return facts(pairs)


def _culprit(lane: Lane, chart: Chart) -> Text:
    parts = [*notes(lane, chart.found.at)[:1], Text(one_line(lane.view.owner or ""), "dim")]
    return Text.assemble(lane.label("bold"), "  ", DOT.join(part for part in parts if part))


def _settled(row: Row) -> Status:
    return row.outlook.status if row.outlook.finished else Status.EMPTY


def _history(row: Row, simulated: bool) -> Fact:
    if not (statuses := [day.status for day in row.past]):
        return "", None
    return f"{len(statuses)} days", _kept(statuses) + Text(" · simulated history" * simulated, "magenta")


def _kept(statuses: Sequence[Status]) -> Text:
    kept = sum(status in (Status.SAFE, Status.ALERT) for status in statuses)
    known = kept + statuses.count(Status.OVERTIME)
    return Text.assemble(record(statuses), (f"  {kept} of {known} kept" if known else "  none so far", "dim"))
