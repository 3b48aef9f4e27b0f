"""Finds the assignment behind each value that a node gets from a parent, and writes references to it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dawnline.core.importers.flowspec.assignments import Assignment
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields

CURRENT_ITEM = "dag.foreach.current"  # the name under which the step of a loop gets its item
_INDEXES = re.compile(r"(?:\[[0-9]{1,6}\])*")  # nothing, [1] or [0][1]
_FROM_PARENT = ("nodeoutput", "passthrough")  # the types of variable whose value a parent passes


@dataclass(frozen=True, slots=True)
class ValueSource:
    """Holds an assignment, and its name in Dawnline."""

    name: str
    assignment: Assignment

    def value_at(self, indexes: str) -> str | None:
        """Return the expression for indexes such as `[1]`, or None if no result holds that part."""
        if not _INDEXES.fullmatch(indexes):
            return None
        result = self.assignment.result_at([int(each) for each in re.findall("[0-9]+", indexes)])
        return result_reference(self.name, result) if result else None

    def as_list(self) -> str | None:
        result = self.assignment.list_result
        return result_reference(self.name, result) if result else None


# This returns the expression for indexes such as `[1]`, or None if Dawnline cannot pass that value.
ValueAt = Callable[[str], str | None]
PassedValues = Mapping[str, ValueAt | None]  # by the name in the node's code; None if the source is unknown


def result_reference(node: str, result: str) -> str | None:
    """Return `${result:NODE:NAME}`, or None if the node's name cannot stand in an expression."""
    return None if re.search("[{}$]", node) else f"${{result:{node}:{result}}}"


def passed_variables(node: SpecNode) -> dict[str, Fields]:
    """Return the variables that the node gets from its parents, by the names that its code uses."""
    parameters = node.fields.part("script").parts("parameters", "variable")
    passed = {each.text("inputName", "name"): each for each in variables_of(node, "inputs")}
    for each in parameters:
        name = each.text("name", "id")
        if each.raw.get("referenceVariable"):
            passed[name] = each
        elif each.word("type") in _FROM_PARENT:
            passed.setdefault(name, each)
        else:
            passed.pop(name, None)
    return passed


def variables_of(node: SpecNode, side: str) -> list[Fields]:
    """Return the variables among the node's "inputs" or "outputs". A plain list of them has none."""
    if not isinstance(node.fields.raw.get(side), dict):
        return []
    return node.fields.part(side).parts("variables", "variable")


def split_indexes(name: str) -> tuple[str, str]:
    """Split `input[0][1]` into `input` and `[0][1]`."""
    base, bracket, rest = name.partition("[")
    return base, bracket + rest
