"""Reads a FlowSpec node's outputs and parents, with the names that the export uses for them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.common.env_references import fill_parameters
from dawnline.core.common.errors import UsageError
from dawnline.core.importers.flowspec.export_layout import SpecNode
from dawnline.core.importers.flowspec.fields import Fields, is_reference

_GUID_PREFIX = re.compile(r"^\w+\.(?=.+\.)")  # odps. in odps.shop.orders


class EdgeType(StrEnum):
    """Lists FlowSpec's types of dependency, each with the key that it becomes."""

    NORMAL = "normal"  # after: PARENT
    SELF = "crosscycledependsonself"  # previous: self
    CHILDREN = "crosscycledependsonchildren"  # previous: children
    OTHER = "crosscycledependsonothernode"  # previous: PARENT


@dataclass(frozen=True, slots=True)
class SpecEdge:
    """Describes one dependency as the export states it."""

    type: EdgeType
    node: str = ""  # the parent's id
    output: str = ""  # one of the parent's outputs
    label: str = ""  # the name that DataWorks shows for that output


def edges_of(node: SpecNode, project: str) -> list[SpecEdge]:
    """Return the node's dependencies. `project` is the default value of ${projectIdentifier}."""
    edges = []
    for entry in node.depends:
        try:
            kind = EdgeType(entry.word("type").replace("nodes", "node") or "normal")
        except ValueError:
            raise UsageError(f"unknown type of dependency {entry.text('type')!r}") from None
        output = _output(entry, "output")
        label = entry.text("refTableName") or output.text("refTableName")
        edge = SpecEdge(kind, entry.target("nodeId"), _output_name(node, output.text("data"), project), label)
        if kind in (EdgeType.NORMAL, EdgeType.OTHER) and not (edge.node or edge.output):
            raise UsageError("a dependency has neither an 'output' nor a 'nodeId'")
        edges.append(edge)
    # The inputs repeat the dependencies without their types. Some exports have only the inputs.
    listed = {edge.output for edge in edges}
    for each in _artifacts(node, "inputs"):
        name = _output_name(node, each.text("data"), project)
        if name and name not in listed:
            edges.append(SpecEdge(EdgeType.NORMAL, output=name, label=each.text("refTableName")))
    return edges


def outputs_of(node: SpecNode, project: str) -> list[str]:
    """Return the node's outputs. A table with the guid odps.shop.orders gives the output shop.orders."""
    artifacts = list(_artifacts(node, "outputs"))
    texts = [each.text("data") or _GUID_PREFIX.sub("", each.text("guid")) for each in artifacts]
    texts += [_output(each, "output").text("data") for each in node.fields.part("branch").parts("branches")]
    return list(dict.fromkeys(_output_name(node, text, project) for text in texts if text))


def referred_output(node: SpecNode, project: str) -> str:
    """If the node only refers to a node that is defined elsewhere, return the output that it names."""
    written = node.fields.raw.get("reference")
    if not written or node.fields.raw.get("script"):
        return ""
    if isinstance(written, dict):
        output = _output(node.fields.part("reference"), "output")
    else:
        output = _output(node.fields, "reference")
    return _output_name(node, output.text("data"), project)


def output_under(node: SpecNode, holder: Fields, key: str, project: str) -> str:
    """Return the name of the output that a part of the node gives under this key."""
    return _output_name(node, _output(holder, key).text("data"), project)


def _output(holder: Fields, key: str) -> Fields:
    """Return the output under the key. An export gives an object, a reference or only the output's name."""
    value = holder.raw.get(key)
    if isinstance(value, str) and not is_reference(value.strip()):
        return Fields({"data": value})
    return holder.part(key, "artifact")


def _artifacts(node: SpecNode, side: str) -> Iterator[Fields]:
    """Yield the node's "inputs" or "outputs", as `side` says. FlowSpec calls both artifacts."""
    if isinstance(node.fields.raw.get(side), list):
        lists = [node.fields.raw[side]]
    else:
        lists = [node.fields.part(side).raw.get(key) for key in ("nodeOutputs", "outputs", "tables")]
    for items in lists:
        for item in items if isinstance(items, list) else [items]:
            yield _output(Fields({side: item}, node.fields.declared), side)


def _output_name(node: SpecNode, text: str, project: str) -> str:
    """Fill in the placeholders, and replace the spaces, commas and brackets that an output cannot have."""
    filled = fill_parameters(text, {"projectIdentifier": project, **node.document.properties})
    return re.sub(r"[\s,，、【［\0]+", "_", filled)
