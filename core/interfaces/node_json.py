"""Converts nodes to and from the JSON that a deploy stores. Each task kind gives the class of its task."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from dawnline.core.interfaces.task_kind import task_kind
from dawnline.core.model.definitions import Node


def task_class(kind: str) -> type[Any]:
    """Return the dataclass of a kind's tasks. Pass this as the `context` to parse JSON that holds nodes."""
    return task_kind(kind).definition


def node_to_json(node: Node) -> str:
    return _node_adapter().dump_json(node).decode()


def node_from_json(text: str) -> Node:
    return _node_adapter().validate_json(text, context=task_class)


def nodes_from_json(text: str) -> list[Node]:
    return TypeAdapter(list[Node]).validate_json(text, context=task_class)


@cache
def _node_adapter() -> TypeAdapter[Node]:
    return TypeAdapter(Node)
