"""Instances and their holdups as text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from dawnline.core.dispatch.states import SKIPPED, ShownState, State
from dawnline.core.project.durations import format_duration
from dawnline.core.project.wall_clock import day_of
from dawnline.tui.cli.output import Cell, clock_time, say, table
from dawnline.tui.states import SKIP_REASONS, WORST_FIRST, glyph, style

if TYPE_CHECKING:
    from dawnline.core.dispatch.holdups import Holdup
    from dawnline.core.workspace.views import InstanceView


def badge(state: ShownState) -> Cell:
    return f"{glyph(state)} {state}", style(state)


def remark(view: "InstanceView") -> str:
    exited = f"exit code {view.exit_code}" if view.state is State.FAILED and view.exit_code else None
    dry_run = view.dry_run and SKIP_REASONS[view.dry_run]
    if dry_run and view.shown_state is not SKIPPED:
        dry_run = f"will be skipped: {dry_run}"
    remarks = (view.frozen and "frozen", view.imported and "imported", dry_run, view.reason or exited)
    return "; ".join(each for each in remarks if each)


def print_instances(views: Sequence["InstanceView"], now: float) -> None:
    def row(view: "InstanceView") -> list[Cell]:
        took = view.duration(now)
        return [
            badge(view.shown_state),
            view.id,
            clock_time(view.started if view.attempts else None, view.zone, day_of(now, view.zone)),
            "" if took is None else format_duration(took),
            str(view.attempts) if view.attempts > 1 else "",
            remark(view),
        ]

    table(map(row, views), ("state", "instance", "started", "took", "tries", "note"))


def tally(counts: Mapping[ShownState, int]) -> list[Cell]:
    cells: list[Cell] = []
    for state in WORST_FIRST:
        if counts.get(state):
            cells += [(f"{glyph(state)} {counts[state]} {state}", style(state)), "  "]
    return cells[:-1]


def print_tally(views: Sequence["InstanceView"]) -> None:
    say(*tally(Counter(view.shown_state for view in views)))


def print_holdups(holdups: Sequence["Holdup"], stream: TextIO | None = None) -> None:
    rows: list[list[Cell]] = [
        [(each.kind, "bold red" if each.needs_person else "dim"), f"{each.id} {each.text}"]
        for each in holdups
    ]
    table(rows, indent=2, stream=stream)
