"""Finds the differences between two versions of a project."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from dawnline.core.common.durations import format_duration
from dawnline.core.common.names import fold
from dawnline.core.model.definitions import (
    Calendar,
    Node,
    Project,
    Retention,
    Schedule,
    Settings,
    WhenCondition,
)

_DURATION_FIELDS = ("retry_delay", "max_retry_delay", "timeout", "expected")
# The first four are listed as edges instead. `place` is only the node's position in its file.
_UNLISTED_FIELDS = ("after", "previous", "inputs", "reads_results", "place", "records_uses")
_LISTED_ITEMS = 8
_KEY_IN_FILES = {"webhook_token": "webhook.token"}


class NodeEdge(NamedTuple):
    """Describes an edge between two nodes, and where it comes from."""

    parent: str
    child: str
    origin: str


@dataclass(frozen=True, slots=True)
class ProjectChanges:
    """Lists what a deploy would add, remove and change."""

    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]  # for each node, its differences in words
    edges_added: list[NodeEdge]
    edges_removed: list[NodeEdge]
    settings: list[str]
    orphans: dict[str, list[str]]  # for each node, the tables that it reads and that have lost their producer

    @property
    def nodes(self) -> list[str]:
        """Return the names of all the nodes that the changes affect."""
        children = (edge.child for edge in (*self.edges_added, *self.edges_removed))
        return list(dict.fromkeys([*self.added, *self.changed, *children, *self.removed]))

    def __bool__(self) -> bool:
        return bool(self.nodes or self.settings)


def compare(old: Project | None, new: Project) -> ProjectChanges:
    before = {fold(name): node for name, node in old.nodes.items()} if old else {}
    after = {fold(name): node for name, node in new.nodes.items()}
    changed = {}
    orphans = {}
    for key, node in after.items():
        if key not in before:
            continue
        if differences := _differences(before[key], node):
            changed[node.name] = differences
        if tables := _tables_without_producer(before[key], node):
            orphans[node.name] = tables
    old_edges = _edges(before)
    new_edges = _edges(after)
    return ProjectChanges(
        added=[node.name for key, node in after.items() if key not in before],
        removed=[node.name for key, node in before.items() if key not in after],
        changed=changed,
        edges_added=[edge for key, edge in new_edges.items() if key not in old_edges],
        edges_removed=[edge for key, edge in old_edges.items() if key not in new_edges],
        settings=_differences(old.settings, new.settings) if old else [],
        orphans=orphans,
    )


def _edges(nodes: dict[str, Node]) -> dict[object, NodeEdge]:
    """Return all the edges. An edge has the same key in two versions unless its meaning has changed."""
    found: dict[object, NodeEdge] = {}
    for key, node in nodes.items():
        for edge in node.after:
            origin = edge.origin if edge.match == "auto" else f"{edge.origin}, {edge.match}"
            found[fold(edge.node), key, edge.match, edge.offsets] = NodeEdge(edge.node, node.name, origin)
        for name in node.previous:
            found[fold(name), key] = NodeEdge(name, node.name, "previous cycle")
    return found


def _tables_without_producer(old_node: Node, node: Node) -> list[str]:
    """Return the tables that the node reads, and that had a producer only in the old version."""
    produced = set(map(fold, old_node.inputs))
    return [table for table in node.external if fold(table) in produced]


def _differences(old: Node | Settings, new: Node | Settings) -> list[str]:
    differences = []
    for name in (field.name for field in fields(new) if field.name not in _UNLISTED_FIELDS):
        old_value = getattr(old, name)
        new_value = getattr(new, name)
        if isinstance(new_value, dict):
            differences += differing_keys(name, old_value, new_value)
        elif old_value != new_value:
            before = _in_words(name, old_value)
            after = _in_words(name, new_value)
            key = _KEY_IN_FILES.get(name, name)
            differences.append(f"{key}: {before} → {after}" if before != after else f"{key} changed")
    return differences


def differing_keys(name: str, old: dict[str, object], new: dict[str, object]) -> list[str]:
    """Describe the keys that differ. Values are left out, because people put secrets in them."""
    differences = []
    for key in {**old, **new}:
        if old.get(key) == new.get(key):
            continue
        if key not in old:
            differences.append(f"{name}.{key} added")
        elif key not in new:
            differences.append(f"{name}.{key} removed")
        else:
            differences.append(f"{name}.{key} changed")
    if not differences and name == "params" and list(old) != list(new):
        return [f"{name} reordered"]
    return differences


def _in_words(name: str, value: object) -> str:
    """Return a short text for a field's value. If two values give one text, the caller says "changed"."""
    match value:
        case tuple() if name == "for_each":
            more = f" and {len(value) - _LISTED_ITEMS:,} more" if len(value) > _LISTED_ITEMS else ""
            return f"[{', '.join(value[:_LISTED_ITEMS])}{more}]"
        case WhenCondition():
            return f"{value.value} {value.requirement}"
        case None | ():
            return "none"
        case Schedule():
            return value.text
        case Retention():
            kept = {each.name: getattr(value, each.name) for each in fields(value)}
            periods = (f"{what} {format_duration(seconds)}" for what, seconds in kept.items() if seconds)
            return ", ".join(periods) or "everything permanently"
        case Calendar():
            return value.name
        case int() | float() if name in _DURATION_FIELDS:
            return format_duration(value)
        case bool():
            return str(value).lower()
        case tuple():  # A lock is shown as its file.
            return ", ".join(str(getattr(each, "file", each)) for each in value)
    if name in ("description", "alerts"):
        return ""
    return str(getattr(value, "kind", value))  # A task is shown as its kind.
