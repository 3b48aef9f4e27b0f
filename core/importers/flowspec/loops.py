"""Reads a for-each node. It becomes a node with `for_each` if it has one step that does any work."""

import ast
import warnings
from collections.abc import Sequence
from dataclasses import replace

from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields
from dawnline.core.importers.flowspec.node_types import VIRTUAL, type_of, why_not_runnable
from dawnline.core.importers.flowspec.passed_values import passed_variables
from dawnline.core.importers.flowspec.triggers import recurrence_of

LIST_VARIABLE = "loopDataArray"
_MARKER_COMMANDS = ("controllertraversestart", "controllertraverseend")


def only_step(loop: SpecNode, steps_in_files: Sequence[SpecNode]) -> SpecNode:
    """Return the step that does the loop's work. Raise UsageError if that is not exactly one task."""
    steps = [replace(step, container=None) for step in steps_in_files] or [
        SpecNode(loop.document, fields, fields.text("name", "id"), loop.workflow)
        for fields in _structure(loop).parts("nodes")
    ]
    working = [step for step in steps if step.command not in _MARKER_COMMANDS and type_of(step) != VIRTUAL]
    if not working:
        raise UsageError("its steps are not in the export")
    if len(working) > 1:
        raise UsageError(f"it has {len(working)} steps, but `for_each` repeats one task")
    (step,) = working
    if type_of(step).task_kind not in ("shell", "python", "sql"):
        raise UsageError(f"its step {step.name!r} cannot be a loop's task: {why_not_runnable(step)}")
    if any(recurrence_of(each) in ("pause", "skip") for each in steps if each.fields.raw.get("recurrence")):
        raise UsageError("one of its steps is paused or skipped")
    return step


def list_variable(loop: SpecNode) -> Fields:
    """Return the variable that holds the loop's list."""
    array = _structure(loop).part("array", "variable")
    if array.raw.get("referenceVariable"):
        return array
    parameters = loop.fields.part("script").parts("parameters", "variable")
    declared = next((each for each in parameters if each.text("name") == LIST_VARIABLE), Fields())
    return passed_variables(loop).get(LIST_VARIABLE) or array or declared


def constant_items(variable: Fields) -> list[str]:
    """Return the items of a list that the export writes out, such as ['eu', 'us']."""
    written = variable.raw.get("value")
    try:
        with warnings.catch_warnings(action="ignore"):
            values = ast.literal_eval(written.strip()) if isinstance(written, str) else written
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        values = None
    if not (values and isinstance(values, list) and all(type(each) in (str, int) for each in values)):
        raise UsageError("its list is neither written out, nor the value of an assignment in the export")
    texts = [str(each) for each in values]
    if len(set(texts)) < len(texts) or "" in texts:
        raise UsageError("its list has an empty or a repeated value, which `for_each` would leave out")
    if any("$" in text or "＄" in text or not text.isprintable() for text in texts):
        raise UsageError("its list has a value with a $ or a control character")
    return texts


def _structure(loop: SpecNode) -> Fields:
    return loop.fields.part(loop.structure or "for-each")
