"""Recognizes the DataWorks nodes that control a workflow: assignments, branches, merges and loops."""

import json
from enum import StrEnum
from typing import Any

from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.export_layout import SpecNode


class Control(StrEnum):
    """Lists the types of control node that an import can convert. Do-while is not one of them."""

    ASSIGNMENT = "assignment"
    BRANCH = "branch"
    MERGE = "merge"
    LOOP = "for-each"


_BY_STRUCTURE = {
    "branch": Control.BRANCH,
    "join": Control.MERGE,
    **dict.fromkeys(("for-each", "foreach", "forEach"), Control.LOOP),
}
_BY_COMMAND = {
    "controllerassignment": Control.ASSIGNMENT,
    "controllerbranch": Control.BRANCH,
    "controllerjoin": Control.MERGE,
    "controllertraverse": Control.LOOP,
}


def control_of(node: SpecNode) -> Control | None:
    """Return the node's type of control. A step of a loop has none, because it cannot run by itself."""
    if node.container or node is node.workflow.as_node:
        return None
    if node.structure:
        return _BY_STRUCTURE.get(node.structure)
    return _BY_COMMAND.get(node.command)


def parse_settings(code: str) -> Any:
    """Parse the JSON that some exports keep in a control node's script. Numbers are read as text."""
    if not code.strip():
        raise UsageError("its definition is not in the export")
    try:
        return json.loads(code, parse_int=str, parse_float=str, strict=False)
    except (ValueError, RecursionError):
        raise UsageError("its definition is not valid JSON") from None
