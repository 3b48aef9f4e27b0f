"""Prints the preview of an operation, such as a rerun."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, TextIO

from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count
from dawnline.tui.cli.listings import badge, badge_of
from dawnline.tui.cli.output import Cell, say, table
from dawnline.tui.formatting.full_refresh_text import full_refresh_warning

if TYPE_CHECKING:
    from dawnline.core.workspace.operations import OperationPreview, PreviewStep

_MOST_ITEMS = 10
_MOST_CHANGED = 50  # rows for each sort of change
_MOST_UNCHANGED = 5  # rows for each reason


def print_preview(preview: "OperationPreview", stream: TextIO) -> None:
    say((f"{preview.operation.verb.capitalize()} {literal_text(preview.subject)}", "bold"), stream=stream)
    if preview.is_selected:
        _print_selected(preview.steps, stream)
    else:
        _print_named(preview.steps, stream)
    if refreshed := preview.full_refreshes:
        say((f"  ! {full_refresh_warning(view.node for view in refreshed)}", "magenta"), stream=stream)


def _print_named(steps: Sequence["PreviewStep"], stream: TextIO) -> None:
    """Print every step. Of the items that the command does not name, print only the first few."""
    reached_items = [step.instance.key for step in steps if step.instance.loop and not step.named]
    hidden = set(reached_items[_MOST_ITEMS:])
    table((_row(step) for step in steps if step.instance.key not in hidden), indent=2, stream=stream)
    if hidden:
        say(f"  and {count(len(hidden), 'more item')}", stream=stream)


def _print_selected(steps: Sequence["PreviewStep"], stream: TextIO) -> None:
    """Print what changes, and then what does not. A selector can match thousands, so lists are cut short."""
    changed = [step for step in steps if step.changes]
    left_out = [step for step in steps if step.is_refused]
    waiting = [step for step in steps if not step.changes and not step.is_refused]
    is_cut = _print_first_of_each_sort(changed, _MOST_CHANGED, stream)
    is_cut |= _print_first_of_each_sort(waiting, _MOST_UNCHANGED, stream)
    if left_out:
        say(("Left out", "bold"), stream=stream)
        is_cut |= _print_first_of_each_sort(left_out, _MOST_UNCHANGED, stream)
    total = f"This changes {count(len(changed))}"
    if left_out:
        total += f", and leaves out {len(left_out):,}"
    say(f"{total}.", " --dry-run --json lists them all." if is_cut else "", stream=stream)


def _print_first_of_each_sort(steps: Sequence["PreviewStep"], most: int, stream: TextIO) -> bool:
    """Group the steps by their state and text, and print up to `most` of each group.

    So a rare sort of step is never hidden. Return whether any step was not printed.
    """
    sorts: dict[tuple[str, str], list[PreviewStep]] = {}
    for step in steps:
        # Each loop describes its own items, which does not make its step another sort.
        text = re.sub(r", with .*", "", step.text) if step.items else step.text
        sorts.setdefault((step.instance.shown_state, text), []).append(step)
    rows: list[list[Cell]] = []
    for (_, text), of_sort in sorts.items():
        rows += map(_row, of_sort[:most])
        if more := of_sort[most:]:
            rows.append([badge(more[0].instance.shown_state), f"and {len(more):,} more", (text, "dim")])
    table(rows, indent=2, stream=stream)
    return any(len(of_sort) > most for of_sort in sorts.values())


def _row(step: "PreviewStep") -> list[Cell]:
    style = "" if step.changes else "dim"
    return [badge_of(step.instance), literal_text(step.instance.id), (step.text, style)]
