"""What a node says of its outputs and its parents, still in the export's own words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from dawnline.core.errors import UsageError
from dawnline.core.project.importers.flowspec.fields import Fields, is_reference
from dawnline.core.project.importers.flowspec.outline import SpecNode
from dawnline.core.project.references import fill


class EdgeType(StrEnum):
    NORMAL = "normal"
    SELF = "crosscycledependsonself"
    CHILDREN = "crosscycledependsonchildren"
    OTHER = "crosscycledependsonothernode"


@dataclass(frozen=True, slots=True)
class Edge:
    type: EdgeType
    node: str = ""  # an id
    output: str = ""
    label: str = ""  # what DataWorks shows for the output


def edges_of(node: SpecNode, project: str) -> list[Edge]:
    edges = []
    for entry in node.depends:
        try:
            kind = EdgeType(entry.word("type").replace("nodes", "node") or "normal")
        except ValueError:
            raise UsageError(f"unknown type of dependency {entry.text('type')!r}") from None
        output = _output(entry, "output")
        label = entry.text("refTableName") or output.text("refTableName")
        edges.append(Edge(kind, entry.target("nodeId"), _name(node, output.text("data"), project), label))
        if kind in (EdgeType.NORMAL, EdgeType.OTHER) and not (edges[-1].node or edges[-1].output):
            raise UsageError("a dependency has neither an 'output' nor a 'nodeId'")
    # Inputs repeat the dependencies without their types, or else stand in for them.
    listed = {edge.output for edge in edges}
    for each in _artifacts(node, "inputs"):
        if (name := _name(node, each.text("data"), project)) and name not in listed:
            edges.append(Edge(EdgeType.NORMAL, output=name, label=each.text("refTableName")))
    return edges


def outputs_of(node: SpecNode, project: str) -> list[str]:
    """A table's guid, odps.shop.orders, is the output shop.orders."""
    artifacts = list(_artifacts(node, "outputs"))
    texts = [each.text("data") or re.sub(r"^\w+\.(?=.+\.)", "", each.text("guid")) for each in artifacts]
    texts += [_output(each, "output").text("data") for each in node.fields.part("branch").parts("branches")]
    return list(dict.fromkeys(_name(node, text, project) for text in texts if text))


def referred_output(node: SpecNode, project: str) -> str:
    """Of a node that only stands for one that is defined elsewhere."""
    written = node.fields.raw.get("reference")
    if not written or node.fields.raw.get("script"):
        return ""
    output = (
        _output(node.fields.part("reference"), "output")
        if isinstance(written, dict)
        else _output(node.fields, "reference")
    )
    return _name(node, output.text("data"), project)


def _output(holder: Fields, key: str) -> Fields:
    value = holder.raw.get(key)
    if isinstance(value, str) and not is_reference(value.strip()):
        return Fields({"data": value})
    return holder.part(key, "artifact")


def _artifacts(node: SpecNode, side: str) -> Iterator[Fields]:
    if isinstance(node.fields.raw.get(side), list):
        lists = [node.fields.raw[side]]
    else:
        lists = [node.fields.part(side).raw.get(key) for key in ("nodeOutputs", "outputs", "tables")]
    for items in lists:
        for item in items if isinstance(items, list) else [items]:
            yield _output(Fields({side: item}, node.fields.declared), side)


def _name(node: SpecNode, text: str, project: str) -> str:
    filled = fill(text, {"projectIdentifier": project, **node.document.properties})
    return re.sub(r"[\s,，、【［\0]+", "_", filled)
