"""Completes the names of nodes and instances in the shell. It never creates or changes state."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from dawnline.core.common.errors import DawnlineError

if TYPE_CHECKING:
    from dawnline.core.model.definitions import Project
    from dawnline.core.workspace.workspace import Workspace


def environments(context: typer.Context, incomplete: str) -> list[str]:
    from dawnline.core.config.environments import environments_in

    return [name for name in environments_in(_root(context)) if name.startswith(incomplete)]


def nodes(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(DawnlineError):
        return [name for name in _project(context).nodes if name.startswith(incomplete)]
    return []


def parameters(context: typer.Context, incomplete: str) -> list[str]:
    """Complete `NAME=` for the node that the command line names."""
    # While an option lacks its value, the parser may not have assigned the argument yet.
    name = context.params.get("node") or next(iter(context.args), "")
    with suppress(DawnlineError):
        if node := _project(context).nodes.get(name):
            return [f"{param}=" for param in node.params if param.startswith(incomplete)]
    return []


def baselines(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(DawnlineError):
        names = _project(context).settings.baselines
        return [name for name in names if name.startswith(incomplete)]
    return []


def pause_names(scope: str) -> Callable[[typer.Context, str], list[str]]:
    """Return a function that completes the name of a connection, a pool or a workflow."""

    def complete(context: typer.Context, incomplete: str) -> list[str]:
        from dawnline.core.model.pauses import PauseScope
        from dawnline.core.scheduling.pauses import known_names

        with suppress(DawnlineError):
            names = known_names(_project(context), PauseScope(scope))
            return [name for name in names if name.startswith(incomplete)]
        return []

    return complete


def instances(context: typer.Context, incomplete: str) -> list[str]:
    """Complete today's instances. A node with only one instance is offered by its name."""
    if not _has_state(context):
        return nodes(context, incomplete)
    with suppress(DawnlineError), _open(context) as workspace:
        ids_by_node: dict[str, list[str]] = {}
        triggered = set()  # A node's name alone never means a triggered instance.
        for view in workspace.instances.matching(None):
            if view.id.startswith(incomplete):
                if view.run is not None:
                    triggered.add(view.node)
                ids_by_node.setdefault(view.node, []).append(view.id)
        if "@" in incomplete:
            return [instance_id for node_ids in ids_by_node.values() for instance_id in node_ids]
        if len(ids_by_node) == 1:
            [node_ids] = ids_by_node.values()
            if (
                len(node_ids) > 1 or triggered
            ):  # the node is clear, so the user must choose among its instances
                return node_ids
        return list(ids_by_node)
    return []


def items(context: typer.Context, incomplete: str) -> list[str]:
    """Complete the items of the named loop. Values that a shell could misread are left out."""
    # While an option lacks its value, the parser leaves the arguments in `context.args`.
    ids = context.params.get("ids") or [context.params.get("id") or next(iter(context.args), None)]
    if not (ids[0] and _has_state(context)):
        return []
    with suppress(DawnlineError), _open(context) as workspace:
        values = (each.item or "" for each in workspace.instances.items(workspace.instances.find(ids[0]).key))
        return [value for value in values if value.startswith(incomplete) and shlex.quote(value) == value]
    return []


def states(incomplete: str) -> list[str]:
    from dawnline.tui.formatting.states import WORST_FIRST

    return [state.value for state in WORST_FIRST if state.startswith(incomplete)]


def _root(context: typer.Context) -> Path:
    return Path(os.path.expanduser(context.find_root().params.get("directory") or "."))


def _environment(context: typer.Context) -> str | None:
    name: str | None = context.find_root().params.get("environment")
    return name


def _project(context: typer.Context) -> "Project":
    from dawnline.core.config.loading import load_project

    return load_project(_root(context), _environment(context), may_start_programs=False)


def _has_state(context: typer.Context) -> bool:
    from dawnline.core.workspace.workspace import Workspace

    with suppress(DawnlineError):
        return Workspace.exists(_root(context), _environment(context))
    return False


def _open(context: typer.Context) -> "Workspace":
    from dawnline.core.workspace.workspace import Workspace

    return Workspace.open(_root(context), environment=_environment(context), read_only=True)
