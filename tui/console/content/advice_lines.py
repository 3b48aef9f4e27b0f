"""Writes the advice for a promise, as one line or as a list."""

from collections.abc import Sequence

from rich.text import Text

from dawnline.core.common.plain_text import one_line
from dawnline.core.workspace.advice import AdviceView
from dawnline.core.workspace.baselines import BaselineView
from dawnline.core.workspace.views import InstanceView
from dawnline.tui.console.content.instance_cells import found_differences
from dawnline.tui.console.widgets.sheet import Fact
from dawnline.tui.formatting.advice_text import gain_text


def advice_fact(all_advice: Sequence[AdviceView], chosen: AdviceView | None, promise: BaselineView) -> Fact:
    """Return the chosen advice. Its label says how many others there are."""
    if chosen is None:
        return "", None
    place = f" {all_advice.index(chosen) + 1}/{len(all_advice)}" if len(all_advice) > 1 else ""
    line = _line(chosen, promise, is_chosen=True)
    line.no_wrap = True
    line.overflow = "ellipsis"
    return f"Advice{place}", line


def advice_list(
    all_advice: Sequence[AdviceView], chosen: AdviceView | None, promise: BaselineView
) -> list[Fact]:
    """Return every advice. The chosen one is marked, and has its caution."""
    pairs: list[Fact] = []
    for advice in all_advice:
        mark = "›" if advice is chosen else " "
        pairs.append(
            (f"{'' if pairs else 'Advice':9}{mark}", _line(advice, promise, is_chosen=advice is chosen))
        )
        if advice is chosen:
            remarks = filter(None, (advice.file_change, advice.caution))
            pairs += [("", Text(one_line(text), "dim")) for text in remarks]
    return pairs


def bad_copy_fact(selected: InstanceView | None, all_advice: Sequence[AdviceView]) -> Fact:
    """Say how to fix a comparison that found differences. It gets no advice until its data has changed."""
    if selected is None or not found_differences(selected):
        return "", None
    if any(each.key == selected.key for advice in all_advice for each in advice.instances):
        return "", None
    return "To fix", "Press u to list what wrote its data, and then R to rerun that."


def _line(advice: AdviceView, promise: BaselineView, *, is_chosen: bool) -> Text:
    gain_style = "magenta" if advice.kind.unblocks else "green"
    return Text.assemble(
        (one_line(advice.text), "bold" if is_chosen else ""), "  ", (gain_text(advice, promise), gain_style)
    )
