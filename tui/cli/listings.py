"""Prints instances, their counts and their reasons for waiting."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from dawnline.core.common.durations import format_duration
from dawnline.core.common.time_zones import day_of
from dawnline.core.model.states import SKIPPED, ShownState, State
from dawnline.tui.cli.output import Cell, clock_time, say, table
from dawnline.tui.formatting.states import SKIP_REASONS, WORST_FIRST, glyph, style

if TYPE_CHECKING:
    from dawnline.core.scheduling.wait_reasons import WaitReason
    from dawnline.core.workspace.views import InstanceView


def badge(state: ShownState) -> Cell:
    """Return the state with its sign and colour, such as `✗ failed` in red."""
    return f"{glyph(state)} {state}", style(state)


def remark(view: "InstanceView") -> str:
    """Return what else a reader should know about an instance, such as why it failed or was skipped."""
    remarks = []
    if view.frozen:
        remarks.append("frozen")
    if view.imported:
        remarks.append("imported")
    if view.dry_run:
        skip_reason = SKIP_REASONS[view.dry_run]
        remarks.append(skip_reason if view.shown_state is SKIPPED else f"will be skipped: {skip_reason}")
    if view.reason:
        remarks.append(view.reason)
    elif view.state is State.FAILED and view.exit_code:
        remarks.append(f"exit code {view.exit_code}")
    return "; ".join(remarks)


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
    """Return the count of each state, the worst first, such as `✗ 1 failed  ✓ 4 succeeded`."""
    cells: list[Cell] = []
    for state in WORST_FIRST:
        if counts.get(state):
            cells += [(f"{glyph(state)} {counts[state]} {state}", style(state)), "  "]
    return cells[:-1]  # without the last separator


def print_tally(views: Sequence["InstanceView"]) -> None:
    say(*tally(Counter(view.shown_state for view in views)))


def print_wait_reasons(wait_reasons: Sequence["WaitReason"], stream: TextIO | None = None) -> None:
    rows: list[list[Cell]] = [
        [(each.kind, "bold red" if each.needs_person else "dim"), f"{each.id} {each.text}"]
        for each in wait_reasons
    ]
    table(rows, indent=2, stream=stream)
