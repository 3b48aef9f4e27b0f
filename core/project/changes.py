"""What differs between two versions of a project."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from dawnline.core.project.definitions import Calendar, Node, Project, Retention, Schedule, Settings
from dawnline.core.project.durations import format_duration
from dawnline.core.project.names import fold

_DURATIONS = ("retry_delay", "timeout", "expected")
_SHOWN_AS_EDGES = ("after", "previous", "inputs", "place")


class NodeEdge(NamedTuple):
    parent: str
    child: str
    origin: str


@dataclass(frozen=True, slots=True)
class Changes:
    added: list[str]
    removed: list[str]
    changed: dict[str, list[str]]  # for each node, its differences in words
    edges_added: list[NodeEdge]
    edges_removed: list[NodeEdge]
    settings: list[str]
    orphans: dict[str, list[str]]  # for each node, the tables that it reads and that have lost their producer

    @property
    def nodes(self) -> list[str]:
        """All that are touched."""
        children = (edge.child for edge in (*self.edges_added, *self.edges_removed))
        return list(dict.fromkeys([*self.added, *self.changed, *children, *self.removed]))

    def __bool__(self) -> bool:
        return bool(self.nodes or self.settings)


def compare(old: Project | None, new: Project) -> Changes:
    before = {fold(name): node for name, node in old.nodes.items()} if old else {}
    after = {fold(name): node for name, node in new.nodes.items()}
    kept = [(before[key], node) for key, node in after.items() if key in before]
    old_edges, new_edges = _edges(before), _edges(after)
    return Changes(
        added=[node.name for key, node in after.items() if key not in before],
        removed=[node.name for key, node in before.items() if key not in after],
        changed={node.name: found for was, node in kept if (found := _differences(was, node))},
        edges_added=[edge for key, edge in new_edges.items() if key not in old_edges],
        edges_removed=[edge for key, edge in old_edges.items() if key not in new_edges],
        settings=_differences(old.settings, new.settings) if old else [],
        orphans={node.name: lost for was, node in kept if (lost := _orphaned(was, node))},
    )


def _edges(nodes: dict[str, Node]) -> dict[object, NodeEdge]:
    found: dict[object, NodeEdge] = {}
    for key, node in nodes.items():
        for edge in node.after:
            how = edge.origin if edge.match == "auto" else f"{edge.origin}, {edge.match}"
            found[fold(edge.node), key, edge.match, edge.offsets] = NodeEdge(edge.node, node.name, how)
        for name in node.previous:
            found[fold(name), key] = NodeEdge(name, node.name, "previous cycle")
    return found


def _orphaned(was: Node, node: Node) -> list[str]:
    produced = set(map(fold, was.inputs))
    return [table for table in node.external if fold(table) in produced]


def _differences(old: Node | Settings, new: Node | Settings) -> list[str]:
    found = []
    for name in (field.name for field in fields(new) if field.name not in _SHOWN_AS_EDGES):
        was, now = getattr(old, name), getattr(new, name)
        if isinstance(now, dict):
            found += _differing_keys(name, was, now)
        elif was != now:
            words = _in_words(name, was), _in_words(name, now)
            found.append(f"{name}: {words[0]} → {words[1]}" if words[0] != words[1] else f"{name} changed")
    return found


def _differing_keys(name: str, was: dict[str, object], now: dict[str, object]) -> list[str]:
    """Values are left out: people put secrets in them."""
    found = [
        f"{name}.{key} {'added' if key not in was else 'removed' if key not in now else 'changed'}"
        for key in {**was, **now}
        if was.get(key) != now.get(key)
    ]
    return found or ([f"{name} reordered"] if name == "params" and list(was) != list(now) else [])


def _in_words(name: str, value: object) -> str:
    match value:
        case None | ():
            return "none"
        case Schedule():
            return value.text
        case Retention():
            kept = {each.name: getattr(value, each.name) for each in fields(value)}
            periods = (f"{what} {format_duration(seconds)}" for what, seconds in kept.items() if seconds)
            return ", ".join(periods) or "everything for good"
        case Calendar():
            return value.name
        case int() | float() if name in _DURATIONS:
            return format_duration(value)
        case bool():
            return str(value).lower()
        case tuple():
            return ", ".join(str(getattr(each, "file", each)) for each in value)
    return "" if name in ("description", "alerts") else str(getattr(value, "kind", value))
