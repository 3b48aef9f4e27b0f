"""Warns when an environment writes to a database that a protected environment uses too."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from dawnline.core.common.env_references import with_known_variables
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.mistakes import Mistakes
from dawnline.core.common.wording import count
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.config.reading.node_tasks import connection_uses
from dawnline.core.config.reading.settings_file import ProjectContext, read_settings
from dawnline.core.config.reading.workflow_file import NodeDraft
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection, Node, Settings


def warn_about_protected_connections(
    context: ProjectContext, drafts: Mapping[str, NodeDraft], nodes: Iterable[Node], report: Mistakes
) -> None:
    settings = context.settings
    others = [
        name
        for name, each in context.environments.items()
        if each.is_protected and name != settings.environment
    ]
    if not others:
        return
    writers: dict[str, list[str]] = {}  # by connection
    for node in nodes:
        named = (*node.uses, node.runs_on) if node.runs_on else node.uses
        uses = connection_uses(drafts[node.name], node.task, named, context, Mistakes())
        for name in {name for name, writes in uses if writes}:
            writers.setdefault(name, []).append(node.name)
    for other in others:
        protected = read_settings(context.root, Mistakes(), other).settings
        targets = {_target(each, context.root) for each in protected.connections.values()} - {None}
        for name, node_names in sorted(writers.items()):
            if _target(settings.connections[name], context.root) in targets:
                report.warn(context.connection_places[name], _warning(name, node_names, settings, protected))


def _target(connection: Connection, root: Path) -> object:
    """Return a value that is equal for connections to the same data, or None if the data is not shared."""
    secrets = Secrets(root, os.environ)
    with suppress(DawnlineError):
        settings = {
            key: with_known_variables(secrets.as_written(text), os.environ)
            for key, text in connection.settings.items()
        }
        target = CONNECTORS[connection.type].target(settings, root)
        return target and (connection.type, target)
    return connection.type, connection.name


def _warning(connection: str, writers: list[str], settings: Settings, protected: Settings) -> str:
    own_name = settings.environment
    nodes = writers[0] if len(writers) == 1 else f"{writers[0]} and {count(len(writers) - 1, 'other node')}"
    text = (
        f"{own_name} writes to the connection {connection!r} (in {nodes}), and the protected"
        f" environment {protected.environment} uses the same database."
    )
    differing = [name for name, value in settings.variables.items() if protected.variables.get(name) != value]
    if differing:
        text += f" Only its variables ({', '.join(differing)}) can keep their tables apart."
    return f"{text} Give {own_name} its own under environments.{own_name}.connections"
