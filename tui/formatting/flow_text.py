"""Describes a node's conditions, its loop and the results that it reads."""

from collections.abc import Mapping

from dawnline.core.common.expressions import ResultReference, all_parts
from dawnline.core.common.names import fold
from dawnline.core.common.plain_text import literal_text
from dawnline.core.common.wording import count, first_names
from dawnline.core.model.definitions import Node, RunIf
from dawnline.core.model.states import State
from dawnline.tui.formatting.states import WORST_FIRST

RUN_IF_MEANINGS = {
    RunIf.ALL_SUCCEEDED: "it runs when every parent has succeeded",
    RunIf.ALL_RAN: "it runs only if no parent was skipped",
    RunIf.NONE_FAILED: "it runs if no parent failed, and at least one ran",
    RunIf.ALL_DONE: "it runs at the end, even after a failure",
    RunIf.ANY_FAILED: "it runs only after a failure above it",
}


def flow_rules(node: Node) -> dict[str, str]:
    """Return the text of each of the keys `when`, `run_if` and `for_each` that the node has."""
    rules = {}
    if node.when:
        rules["when"] = f"{literal_text(node.when.value)} {node.when.requirement}"
    if node.run_if is not RunIf.ALL_SUCCEEDED:
        rules["run_if"] = node.run_if.value
    if node.for_each is not None:
        rules["for_each"] = literal_text(first_names(node.for_each)) or "an empty list"
    return rules


def flow_summary(node: Node) -> str:
    """Return the node's rules on one line, such as "run_if all_done; for_each eu, us"."""
    return "; ".join(f"{key} {text}" for key, text in flow_rules(node).items())


def results_read(node: Node) -> dict[str, list[str]]:
    """Return the names of the results that the node reads, by the parent that returns them."""
    if not node.reads_results:
        return {}
    texts = [*node.params.values(), *node.expressions_outside_params]
    parts = (part for text in texts if "result:" in text for part in all_parts(text))
    parents = {fold(edge.node): edge.node for edge in node.after}
    names: dict[str, list[str]] = {}
    for part in parts:
        if isinstance(part, ResultReference) and fold(part.node) in parents:
            names.setdefault(parents[fold(part.node)], []).append(part.name)
    return {parent: list(dict.fromkeys(each)) for parent, each in names.items()}


def loop_progress(counts: Mapping[State, int]) -> str:
    """Return a text such as "7 of 40 items succeeded, 1 failed, 2 running"."""
    total = sum(counts.values())
    parts = [f"{counts.get(State.SUCCEEDED, 0):,} of {count(total, 'item')} succeeded"]
    for state in WORST_FIRST:
        if isinstance(state, State) and state is not State.SUCCEEDED and counts.get(state):
            parts.append(f"{counts[state]:,} {state}")
    return ", ".join(parts)
