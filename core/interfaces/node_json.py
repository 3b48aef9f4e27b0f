"""Converts nodes to and from the JSON that a deploy stores. Each task kind gives the type of its task."""

import json
from functools import cache

from pydantic import TypeAdapter

from dawnline.core.common.errors import RefusedError
from dawnline.core.interfaces.task_kind import UnavailableKind, task_kind
from dawnline.core.model.definitions import Node
from dawnline.core.model.task import VIRTUAL


def node_to_json(node: Node) -> str:
    kind = task_kind(node.kind)
    if isinstance(kind, UnavailableKind):  # Its task was not read, so writing it would lose its fields.
        raise RefusedError(f"cannot store {node.name}: {kind.cause}")
    return _adapter(node.kind).dump_json(node).decode()


def node_from_json(text: str, kind: str) -> Node:
    """Parse one definition. `kind` is the name that is stored beside it."""
    return _adapter(kind).validate_json(text)


def nodes_from_json(text: str) -> list[Node]:
    """Parse a JSON array of definitions."""
    nodes = []
    for fields in json.loads(text):
        kind = fields["task"]["kind"] if fields.get("task") else VIRTUAL
        nodes.append(_adapter(kind).validate_python(fields))
    return nodes


@cache
def _adapter(kind: str) -> TypeAdapter[Node]:
    definition = task_kind(kind).definition
    return TypeAdapter(Node[definition])  # type: ignore[valid-type]


def task_class(kind: str) -> type[Any]:
    """Return the dataclass of a kind's tasks. Pass this as the `context` to parse JSON that holds nodes."""
    return task_kind(kind).definition
