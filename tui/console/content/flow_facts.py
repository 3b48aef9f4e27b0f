"""Describes loops, conditions and results, for the instance list and the details."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.text import Text

from dawnline.core.common.expressions import RESULT_PREFIX
from dawnline.core.common.plain_text import literal_text, shortened
from dawnline.core.common.wording import count
from dawnline.core.model.definitions import Node
from dawnline.core.model.states import FINISHED, PENDING, State
from dawnline.core.workspace.views import InstanceDetail
from dawnline.tui.console.widgets.sheet import Fact
from dawnline.tui.formatting.flow_text import RUN_IF_MEANINGS, flow_rules
from dawnline.tui.formatting.states import style

_MOST_VALUES = 8
_MOST_CHARACTERS = 120  # of one value


def short_progress(counts: Counter[State]) -> Text:
    """Return a text such as "2 failed · 38/40 done". An item is done when it has succeeded."""
    parts = [
        Text(f"{counts[state]:,} {state}", style(state))
        for state in (State.FAILED, State.LOST, State.KILLED)
        if counts[state]
    ]
    has_ended = FINISHED.issuperset(counts)
    parts.append(Text(f"{counts[State.SUCCEEDED]:,}/{counts.total():,} done", "dim" if has_ended else ""))
    return Text(" · ").join(parts)


def short_value(value: str) -> str:
    return shortened(literal_text(value[: _MOST_CHARACTERS + 1]), _MOST_CHARACTERS) or "''"


def value_list(values: Sequence[str]) -> Text:
    """Return the first values of a list, and how many it has."""
    if not values:
        return Text("no values", "dim")
    text = Text(", ", "dim").join(Text(short_value(value), "not dim") for value in values[:_MOST_VALUES])
    if len(values) > _MOST_VALUES:
        text.append(f", … ({count(len(values), 'value')})", "dim")
    return text


def result_lines(results: Mapping[str, Sequence[str]], most: int) -> Text:
    """Return a line for each of the first `most` names. If anything is left out, say how to see it."""
    shown = list(results.items())[:most]
    lines = [Text.assemble(f"{short_value(name)} = ", value_list(values)) for name, values in shown]
    is_cut = len(results) > most or any(
        len(values) > _MOST_VALUES or any(len(value) > _MOST_CHARACTERS for value in values)
        for _, values in shown
    )
    if is_cut:
        lines.append(Text("Press v to see them all.", "dim"))
    return Text("\n").join(lines)


def values_read(detail: InstanceDetail) -> str:
    """Return the results that the last attempt read from other instances, one on each line."""
    if not detail.attempts or detail.instance.state in PENDING or detail.instance.dry_run:
        return ""
    values = detail.attempts[-1].values or {}
    return "\n".join(
        f"{name.removeprefix(RESULT_PREFIX)} = {short_value(value)}"
        for name, value in values.items()
        if name.startswith(RESULT_PREFIX)
    )


def flow_settings(node: Node) -> list[Fact]:
    """Return the settings that decide whether the node's task runs, and how often."""
    rules = flow_rules(node)
    run_if = Text.assemble(node.run_if.value, (f": {RUN_IF_MEANINGS[node.run_if]}", "dim"))
    return [
        ("For each", rules.get("for_each")),
        ("When", rules.get("when")),
        ("Run if", run_if if "run_if" in rules else None),
    ]
