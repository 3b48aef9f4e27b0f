"""Prints instances, their counts and their reasons for waiting."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.time_zones import day_of
from dawnline.core.common.wording import count
from dawnline.core.model.states import SKIPPED, ShownState, State
from dawnline.tui.cli.output import Cell, clock_time, say, table
from dawnline.tui.cli.paragraphs import wrapped_note
from dawnline.tui.formatting.flow_text import loop_progress
from dawnline.tui.formatting.states import WARNING_LOOK, WORST_FIRST, glyph, look_of, shown_reason, style

if TYPE_CHECKING:
    from dawnline.core.scheduling.wait_reasons import WaitReason
    from dawnline.core.workspace.views import AttemptView, InstanceView
    from dawnline.core.workspace.workspace import Workspace

_MOST_REMEDIES = 5


def badge(state: ShownState) -> Cell:
    """Return the state with its sign and colour, such as `✗ failed` in red."""
    return f"{glyph(state)} {state}", style(state)


def badge_of(view: "InstanceView | AttemptView") -> Cell:
    """Return the badge of an instance or an attempt. Unlike a state alone, these may have a warning."""
    sign, colour = look_of(view)
    return f"{sign} {view.shown_state}", colour


def note_style(view: "InstanceView | AttemptView") -> str:
    return WARNING_LOOK[1] if view.has_warning else ""


def remark(view: "InstanceView") -> str:
    """Return what else a reader should know about an instance, such as why it failed or was skipped."""
    remarks = []
    if view.frozen:
        remarks.append("frozen")
    if view.wants_full_refresh:
        remarks.append("full refresh")
    if view.imported:
        remarks.append("imported")
    if skip_reason := view.skip_reason:
        remarks.append(skip_reason if view.shown_state is SKIPPED else f"will be skipped: {skip_reason}")
    if view.reason and view.reason != skip_reason:
        remarks.append(shown_reason(view.state, view.reason))
    elif view.state is State.FAILED and view.exit_code:
        remarks.append(f"exit code {view.exit_code}")
    elif view.items is not None and view.state is State.SUCCEEDED:
        remarks.append(count(view.items, "item") if view.items else "its list was empty")
    return "; ".join(remarks)


def print_instances(
    views: Sequence["InstanceView"],
    now: float,
    item_counts: Mapping[int, Mapping[State, int]] | None = None,
    notes: Mapping[int, str] | None = None,
) -> None:
    """Print a table of instances. A loop that is in `item_counts` shows its progress. `notes` are by key."""

    def row(view: "InstanceView") -> list[Cell]:
        took = view.duration(now)
        remarks = [remark(view), notes.get(view.key, "") if notes else ""]
        if item_counts and view.key in item_counts:
            remarks.append(loop_progress(item_counts[view.key]))
        return [
            badge_of(view),
            view.id,
            clock_time(view.started if view.attempts else None, view.zone, day_of(now, view.zone)),
            "" if took is None else format_duration(took),
            str(view.attempts) if view.attempts > 1 else "",
            ("; ".join(filter(None, remarks)), note_style(view)),
        ]

    table(map(row, views), ("state", "instance", "started", "took", "tries", "note"))


def note_pauses(workspace: "Workspace", views: Sequence["InstanceView"]) -> None:
    """Say which pauses and windows keep these instances from starting, if any do."""
    for pause, number in Counter(workspace.instances.pauses_of(views).values()).items():
        overview = workspace.overview()
        wrapped_note(f"{count(number)} cannot start yet: {pause.describe(overview.zone, overview.now)}.")


def tally(counts: Mapping[ShownState, int]) -> list[Cell]:
    """Return the count of each state, the worst first, such as `✗ 1 failed  ✓ 4 succeeded`."""
    cells: list[Cell] = []
    for state in WORST_FIRST:
        if counts.get(state):
            cells += [(f"{glyph(state)} {counts[state]} {state}", style(state)), "  "]
    return cells[:-1]  # without the last separator


def print_tally(views: Sequence["InstanceView"]) -> None:
    cells = tally(Counter(view.shown_state for view in views))
    if warned := sum(view.has_warning for view in views):
        sign, colour = WARNING_LOOK
        cells += ["  ", (f"{sign} {warned} with a warning", colour)]
    say(*cells)


def print_wait_reasons(wait_reasons: Sequence["WaitReason"], stream: TextIO | None = None) -> None:
    rows: list[list[Cell]] = [
        [(each.kind, "bold red" if each.needs_person else "dim"), f"{literal_text(each.id)} {each.text}"]
        for each in wait_reasons
    ]
    table(rows, indent=2, stream=stream)


def print_remedies(wait_reasons: Sequence["WaitReason"]) -> None:
    """Print the first few commands that would help. Each has a line of its own, so that it can be copied."""
    remedies = dict.fromkeys(each.remedy for each in wait_reasons if each.remedy)
    by_effect: dict[str, list[str]] = {}
    for remedy in remedies:
        by_effect.setdefault(remedy.effect, []).append(remedy.command)
    for effect, commands in by_effect.items():
        say(f"\n{'This command' if len(commands) == 1 else 'Each of these commands'} {effect}:")
        for command in commands[:_MOST_REMEDIES]:
            say("  ", (command, "cyan"))
        if len(commands) > _MOST_REMEDIES:
            say((f"  and {len(commands) - _MOST_REMEDIES:,} more, which --json lists", "dim"))
