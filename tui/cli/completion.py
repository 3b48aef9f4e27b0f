"""What the shell offers for nodes and instances. It never creates or changes state."""

from contextlib import suppress
from pathlib import Path

import typer

from dawnline.core.errors import DawnlineError


def nodes(context: typer.Context, incomplete: str) -> list[str]:
    from dawnline.core.project.loading import load_project

    with suppress(DawnlineError):
        return [name for name in load_project(_root(context)).nodes if name.startswith(incomplete)]
    return []


def baselines(context: typer.Context, incomplete: str) -> list[str]:
    from dawnline.core.project.loading import load_project

    with suppress(DawnlineError):
        return [
            name for name in load_project(_root(context)).settings.baselines if name.startswith(incomplete)
        ]
    return []


def instances(context: typer.Context, incomplete: str) -> list[str]:
    """Today's. A node with one instance is offered by its name alone."""
    from dawnline.core.workspace.workspace import Workspace

    if not Workspace.exists(_root(context)):
        return nodes(context, incomplete)
    with suppress(DawnlineError), Workspace.open(_root(context), read_only=True) as workspace:
        ids: dict[str, list[str]] = {}
        for view in workspace.instances.matching(None):
            if view.id.startswith(incomplete):
                ids.setdefault(view.node, []).append(view.id)
        if "@" not in incomplete and len(ids) > 1:
            return list(ids)
        return [
            each for name, its in ids.items() for each in (its if "@" in incomplete or its[1:] else [name])
        ]
    return []


def states(incomplete: str) -> list[str]:
    from dawnline.tui.states import WORST_FIRST

    return [state.value for state in WORST_FIRST if state.startswith(incomplete)]


def _root(context: typer.Context) -> Path:
    return Path(context.find_root().params.get("directory") or ".").expanduser()
