"""Applies the filter that the user types after `/`, such as "state:failed sales", to the rows of a list."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from dawnline.core.common.errors import UsageError
from dawnline.core.workspace.nodes import connections_by_node
from dawnline.core.workspace.views import InstanceView, NodeView
from dawnline.tui.formatting.states import WORST_FIRST

FILTER_HINT = "part of a name, or state:failed owner:ops workflow:sales connection:pg"
_FIELDS = ("state", "owner", "workflow", "connection", "kind", "node", "item")

Connections = Mapping[str, Sequence[str]]  # the connections of each node, which an instance does not name
NO_CONNECTIONS: Connections = MappingProxyType({})


class _NodeFields(NamedTuple):
    node: str
    workflow: str
    owner: str | None
    kind: str
    item: None = None


_Row = TypeVar("_Row", InstanceView, _NodeFields)


def needs_connections(words: str) -> bool:
    """Return whether the filter can be applied only with the nodes' connections, which are slow to read."""
    return any(word.startswith("connection:") for word in words.casefold().split())


def matching_instances(rows: list[InstanceView], words: str, connections: Connections) -> list[InstanceView]:
    """Return the instances that match every word. Raise UsageError if a word is not a filter."""
    for word in words.casefold().split():
        if _is_id(word):
            node = word.partition("@")[0]
            rows = [
                row
                for row in rows
                if (node in row.node.casefold() and word in row.id.casefold()) or _is_in_item(word, row)
            ]
        elif word.startswith("state:"):
            rows = _with_state(rows, word)
        else:
            rows = _with_field(rows, word, connections)
    return rows


def matching_nodes(nodes: Mapping[str, NodeView], today: Sequence[InstanceView], words: str) -> set[str]:
    """Return the nodes that match every word. A state or an id must match one of today's instances."""
    definitions = (view.definition for view in nodes.values())
    rows = [_NodeFields(each.name, each.workflow, each.owner, each.kind) for each in definitions]
    connections = connections_by_node(nodes) if needs_connections(words) else NO_CONNECTIONS
    for word in words.casefold().split():
        if _is_id(word) or word.startswith("state:"):
            names = {instance.node for instance in matching_instances(list(today), word, connections)}
            rows = [row for row in rows if row.node in names]
        else:
            rows = _with_field(rows, word, connections)
    return {row.node for row in rows}


def check_filter(words: str) -> None:
    """Raise UsageError if a word that `row_matches` reads as a field has a mistake."""
    matching_instances([], " ".join(filter(_is_field, words.casefold().split())), NO_CONNECTIONS)


def row_matches(text: str, instance: InstanceView | None, words: str, connections: Connections) -> bool:
    """Return whether a row of any list matches every word.

    A word such as "state:failed" must match the row's instance. Any other word can also be in the row's text.
    """
    for word in words.casefold().split():
        if not _is_field(word) and word in text.casefold():
            continue
        is_filter = _is_field(word) or _is_id(word) or ":" not in word
        if not (instance and is_filter and matching_instances([instance], word, connections)):
            return False
    return True


def item_values_in(word: str, loop: InstanceView) -> tuple[str, ...]:
    """Return the texts that a word of a filter looks for in the values of this loop's items."""
    if word.startswith("item:"):
        return _values(word)
    if _is_field(word):
        return ()
    loop_id, bracket, value = word.partition("[")
    if bracket and _is_id(loop_id) and loop.id.casefold().endswith(loop_id):
        return (value.removesuffix("]"),)
    return (word,)


def states_in(word: str) -> set[str]:
    """Return the states that a word such as "state:failed,lost" names."""
    values = _values(word)
    names = [*WORST_FIRST, "frozen", "dry-run"]
    for value in values:
        if not any(name.startswith(value) for name in names):
            raise UsageError(f"There is no state {value}: use {', '.join(names)}")
    return {name for name in names if name.startswith(values)}


def _is_in_item(word: str, row: _Row) -> bool:
    return row.item is not None and word in row.item.casefold()


def _is_field(word: str) -> bool:
    field, colon, _ = word.partition(":")
    return bool(colon) and field in _FIELDS


def _is_id(word: str) -> bool:
    return "@" in word and not word.startswith(("owner:", "item:"))


def _values(word: str) -> tuple[str, ...]:
    """Return the values of a word such as "state:failed,lost"."""
    return tuple(value for value in word.partition(":")[2].split(",") if value) or ("",)


def _with_field(rows: list[_Row], word: str, connections: Connections) -> list[_Row]:
    """Keep the rows that match a word such as "sales" or "owner:ops"."""
    field, colon, _ = word.partition(":")
    if not colon:
        return [
            row
            for row in rows
            if word in row.node.casefold() or word in row.workflow.casefold() or _is_in_item(word, row)
        ]
    if field not in _FIELDS:
        raise UsageError(f"There is no field {field}: use {', '.join(f'{name}:' for name in _FIELDS)}")
    values = _values(word)
    if field == "connection":
        names = _connections_named(values, connections)
        return [row for row in rows if not names.isdisjoint(connections.get(row.node, ()))]
    field_of = attrgetter(field)
    wanted = {each for each in set(map(field_of, rows)) if any(v in (each or "").casefold() for v in values)}
    return [row for row in rows if field_of(row) in wanted]


def _connections_named(values: Sequence[str], connections: Connections) -> set[str]:
    """Return the connections that these texts name. `pg` means `pg_old` only if no connection is `pg`."""
    known = {name for names in connections.values() for name in names}
    named: set[str] = set()
    for value in values:
        exact = {name for name in known if name.casefold() == value}
        named |= exact or {name for name in known if value in name.casefold()}
    return named


def _with_state(rows: list[InstanceView], word: str) -> list[InstanceView]:
    chosen = states_in(word)
    frozen = "frozen" in chosen
    dry = "dry-run" in chosen
    return [
        row for row in rows if row.shown_state in chosen or (frozen and row.frozen) or (dry and row.dry_run)
    ]
