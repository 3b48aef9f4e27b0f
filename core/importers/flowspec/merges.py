"""Reads a merge node, and finds the `run_if` that fits its logic."""

from dataclasses import dataclass

from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.control_nodes import parse_settings
from dawnline.core.importers.flowspec.edges import EdgeType, SpecEdge, output_under
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.model.definitions import RunIf

_STATES = {
    **dict.fromkeys(("1", "success", "successful", "succeeded"), "succeeded"),
    **dict.fromkeys(("0", "failure", "failed"), "failed"),
    **dict.fromkeys(("2", "skip", "skipped"), "skipped"),
}
_OPERATORS = {"0": "or", "1": "and"}  # as the JSON in a script spells them

# Each rule is close to its merge node, but not equal in every case. The import says so.
DIFFERENCES = {
    RunIf.ALL_SUCCEEDED: "unlike in DataWorks, these merges are skipped if a parent was not chosen",
    RunIf.NONE_FAILED: (
        "unlike in DataWorks, these merges wait if any parent fails, and are skipped if no parent has run"
    ),
    RunIf.ALL_DONE: "unlike in DataWorks, these merges also run if a parent waits behind a failure",
}


@dataclass(frozen=True, slots=True)
class SpecMerge:
    """Holds the parents that a merge node lists, the states that it accepts, and its operators."""

    edges: list[SpecEdge]
    accepted: set[frozenset[str]]  # It has one member if all parents have the same accepted states.
    operators: set[str]
    ends_as: str

    def run_if(self, *, follows_branch: bool) -> RunIf:
        """Return the rule. Raise UsageError if none fits."""
        if self.ends_as != "succeeded":
            raise UsageError("it does not end as succeeded when its condition holds")
        if len(self.accepted) > 1 or self.operators not in (set(), {"and"}, {"or"}):
            raise UsageError("no `run_if` treats its parents differently, or mixes `and` with `or`")
        (states,) = self.accepted
        if states == {"succeeded", "failed", "skipped"}:
            return RunIf.ALL_DONE
        if states not in ({"succeeded"}, {"succeeded", "skipped"}):
            raise UsageError(f"no `run_if` accepts exactly these states: {', '.join(sorted(states))}")
        if self.operators == {"or"} and not follows_branch:
            raise UsageError("it goes on if one parent succeeds and another fails, which no `run_if` does")
        if self.operators == {"or"} or "skipped" in states:
            return RunIf.NONE_FAILED
        return RunIf.ALL_SUCCEEDED


def read_merge(node: SpecNode, code: str, project: str) -> SpecMerge:
    """Return the merge, from the key `join` or else from the JSON in the script."""
    merge = _from_structure(node, project) if node.structure else _from_script(node, code, project)
    if not merge.edges or not all(edge.node or edge.output for edge in merge.edges):
        raise UsageError("the export does not name the nodes that it merges")
    return merge


def _from_structure(node: SpecNode, project: str) -> SpecMerge:
    join = node.fields.part("join")
    entries = join.parts("branches")
    edges = [
        SpecEdge(EdgeType.NORMAL, each.target("nodeId"), output_under(node, each, "output", project))
        for each in entries
    ]
    assertions = [each.part("assertion") for each in entries]
    if any(each.word("field") not in ("", "status") for each in assertions):
        raise UsageError("it tests something other than the states of its parents")
    # The expression is such as `b1 or b2`. Brackets change nothing, unless the operators differ.
    words = join.part("logic").text("expression").replace("(", " ").replace(")", " ").split()
    if sorted(words[::2]) != sorted(each.text("name") for each in entries):
        raise UsageError("its logic does not name each of its parents once")
    operators = {word.lower() for word in words[1::2]}
    return SpecMerge(edges, {_states(each.raw.get("in")) for each in assertions}, operators, _ending(join))


def _from_script(node: SpecNode, code: str, project: str) -> SpecMerge:
    join = Fields({"script": parse_settings(code)}).part("script")
    listed = join.raw.get("branchList")
    if isinstance(listed, str):  # The list may be JSON inside a string.
        listed = parse_settings(listed)
    entries = Fields({"branchList": listed}).parts("branchList")
    edges = [
        SpecEdge(EdgeType.NORMAL, each.text("nodeUuid"), output_under(node, each, "node", project))
        for each in entries
    ]
    # An entry's operator joins it to the entry before it, so the first one means nothing.
    operators = {_OPERATORS.get(each.text("logic"), each.word("logic")) for each in entries[1:]}
    return SpecMerge(
        edges, {_states(each.raw.get("runStatus")) for each in entries}, operators, _ending(join)
    )


def _states(written: object) -> frozenset[str]:
    if isinstance(written, dict):
        written = written.get("value")
    words = [str(each).lower() for each in (written if isinstance(written, list) else [written])]
    return frozenset(_STATES.get(word, word) for word in words)


def _ending(join: Fields) -> str:
    return _STATES.get(join.word("resultStatus") or "1", "")
