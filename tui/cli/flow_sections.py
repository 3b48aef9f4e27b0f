"""Prints the results and the items of an instance, for `show`. Both stay short, however many there are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dawnline.core.common.durations import format_duration
from dawnline.core.common.plain_text import literal_text, shortened
from dawnline.core.common.wording import count
from dawnline.core.model.states import UNSUCCESSFUL
from dawnline.tui.cli.listings import badge_of, remark
from dawnline.tui.cli.output import Cell, say, table
from dawnline.tui.formatting.flow_text import loop_progress
from dawnline.tui.formatting.states import WORST_FIRST

if TYPE_CHECKING:
    from dawnline.core.workspace.views import InstanceView

_MOST_ROWS = 20
_MOST_ORDINARY_ITEMS = 4  # in each state that needs no person
_MOST_VALUES = 10
_LONGEST_VALUE = 200


def print_results(results: Mapping[str, Sequence[str]]) -> None:
    if not results:
        return
    rows: list[list[Cell]] = []
    is_cut = len(results) > _MOST_ROWS
    for name, values in list(results.items())[:_MOST_ROWS]:
        whole = [_value_text(value, in_list=len(values) > 1) for value in values[:_MOST_VALUES]]
        shown = [shortened(value, _LONGEST_VALUE) for value in whole]
        more = f" and {len(values) - len(shown):,} more" if len(values) > len(shown) else ""
        is_cut = is_cut or bool(more) or shown != whole
        rows.append([literal_text(name), ", ".join(shown) + more])
    say(("\nResults", "bold"))
    table(rows, indent=2)
    if is_cut:
        total = sum(map(len, results.values()))
        say((f"  Not everything is shown; --json has {count(total, 'value')} in full.", "dim"))


def print_items(items: Sequence["InstanceView"], now: float) -> None:
    """Print the items in the order of the list. Of a long list, print only the first in each state."""
    if not items:
        return
    say(("\nItems", "bold"), "  ", loop_progress(Counter(item.state for item in items)))
    shown = list(items)
    if len(items) > _MOST_ROWS:
        shown = []
        for state in WORST_FIRST:
            most = _MOST_ROWS if state in UNSUCCESSFUL else _MOST_ORDINARY_ITEMS
            shown += [item for item in items if item.state is state][:most]
    table((_item_row(item, now) for item in shown), indent=2)
    if len(items) > len(shown):
        say((f"  and {len(items) - len(shown):,} more, which --json lists", "dim"))


def _value_text(value: str, *, in_list: bool) -> str:
    """Put a value in quotes if a reader could not tell where it begins or ends."""
    is_unclear = not value or value != value.strip() or (in_list and "," in value)
    return f'"{literal_text(value)}"' if is_unclear else literal_text(value)


def _item_row(item: "InstanceView", now: float) -> list[Cell]:
    took = item.duration(now)
    return [
        badge_of(item),
        shortened(literal_text(item.item or ""), _LONGEST_VALUE),
        "" if took is None else format_duration(took),
        f"{item.attempts} tries" if item.attempts > 1 else "",
        remark(item),
    ]
