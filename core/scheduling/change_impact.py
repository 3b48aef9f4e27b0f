"""Finds the nodes and the baselines that a change reaches."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from dawnline.core.model.definitions import Node, Project
from dawnline.core.scheduling.project_changes import ProjectChanges
from dawnline.core.scheduling.task_diffs import flat_fields

_NAME_IN_TEXT = re.compile(
    r"\$\{?\s*(\w+)"  # ${name} or $name
    r"""|(?:environ|getenv|ENVIRON)[\w.]*[\[(]\s*['"](\w+)"""  # os.environ["name"] or os.getenv("name")
)


def downstream_nodes(
    old: Project | None, new: Project, changes: ProjectChanges, also: Iterable[str]
) -> list[str]:
    """Return the nodes that the change reaches, apart from those that it adds or changes itself.

    They are in `also`, use a changed setting, gain or lose a parent, or wait for an affected node.
    An edge to the previous cycle counts too.
    """
    reached = {name for name in (*changes.nodes, *also) if name in new.nodes}
    if old:
        reached |= _users_of_changed_settings(old, new)
    children = defaultdict(list)
    for node in new.nodes.values():
        for parent in (*(edge.node for edge in node.after), *node.previous):
            children[parent].append(node.name)
    pending = list(reached)
    while pending:
        found = set(children[pending.pop()]) - reached
        reached |= found
        pending += found
    reached -= {*changes.added, *changes.changed}
    return [name for name in new.nodes if name in reached]


def affected_baselines(old: Project | None, new: Project, nodes: Iterable[str]) -> list[str]:
    """Return the baselines that are redefined, or that have one of these nodes."""
    affected = set(nodes)
    before = old.settings.baselines if old else {}
    after = new.settings.baselines
    has_new_zone = old is not None and old.settings.timezone != new.settings.timezone
    return [
        name
        for name in {**before, **after}
        if has_new_zone or before.get(name) != after.get(name) or not affected.isdisjoint(after[name].nodes)
    ]


def _users_of_changed_settings(old: Project, new: Project) -> set[str]:
    pools = _changed_keys(old.settings.pools, new.settings.pools)
    connections = _changed_keys(old.settings.connections, new.settings.connections)
    connections |= _changed_keys(old.settings.maintenance, new.settings.maintenance)
    variables = _changed_keys(old.settings.variables, new.settings.variables)
    variables = _with_derived_names(variables, new.settings.variables)
    return {
        name
        for name, node in new.nodes.items()
        if (node.takes_slot and node.pool in pools)
        or not connections.isdisjoint((*node.connections, *node.uses))
        or (variables and _uses_variable(node, variables))
    }


def _changed_keys(old: Mapping[str, object], new: Mapping[str, object]) -> set[str]:
    return {key for key in {**old, **new} if old.get(key) != new.get(key)}


def _with_derived_names(names: Collection[str], expressions: Mapping[str, str]) -> set[str]:
    """Return the names, and those whose expression refers to one. An expression uses only earlier names."""
    found = set(names)
    for name, text in expressions.items():
        if not found.isdisjoint(_names_in(text)):
            found.add(name)
    return found


def _uses_variable(node: Node, variables: set[str]) -> bool:
    """Return whether one of the node's texts names a variable that none of its params replaces."""
    if any(not variables.isdisjoint(_names_in(text)) for text in node.params.values()):
        return True
    texts = [*node.expressions_outside_params, *(text for _, text in flat_fields(node.task))]
    return any((variables & _names_in(text)) - node.params.keys() for text in texts)


def _names_in(text: str) -> set[str]:
    return {found[1] or found[2] for found in _NAME_IN_TEXT.finditer(text)}
