"""Finds the secrets that a node's log may hold, for alert messages and for searches in logs."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dawnline.core.common.env_references import ENV_REFERENCE, default_of
from dawnline.core.common.errors import UsageError
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.common.secret_parts import SECRET_NAME
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.model.definitions import Node, Settings


class LogMasks:
    """Builds the mask for each node's logs, from this process's environment and the project's file."""

    def __init__(self, settings: Settings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._masks: dict[frozenset[str], Mask] = {}  # by the environment variables that a node uses

    def knows_all_secrets_of(self, node: Node) -> bool:
        # A variable with a default is often not set, so it is needed only if its name is a secret's.
        references = (found for text in self._texts_of(node) for found in ENV_REFERENCE.finditer(text))
        return all(
            found[1] in os.environ or (default_of(found[0]) is not None and not SECRET_NAME.search(found[1]))
            for found in references
        )

    def of_node(self, node: Node) -> Mask:
        texts = self._texts_of(node)
        env_names = _env_names(texts)
        if env_names not in self._masks:
            self._masks[env_names] = Mask(self._project_secrets | secrets_in(texts, os.environ))
        return self._masks[env_names]

    def _texts_of(self, node: Node) -> list[str]:
        """Return the texts in which a node may refer to the environment."""
        variables = self._settings.variables
        return [*variables.values(), *node.params.values(), *node.env.values(), repr(node.task)]

    @cached_property
    def _project_secrets(self) -> dict[str, str]:
        """Return the project's secrets.

        Any task can print them, because it has the engine's environment and files.
        """
        settings = self._settings
        texts = [channel.url for channel in settings.channels.values()]
        texts += filter(None, (settings.heartbeat, settings.broker))
        for connection in settings.connections.values():
            texts += [
                text for key, text in connection.settings.items() if key == "url" or SECRET_NAME.search(key)
            ]
        secrets = secrets_in(texts, os.environ)
        project_file = Secrets(self._root, os.environ)
        for text in texts:
            with suppress(UsageError):  # The file has changed since the deploy.
                secrets |= project_file.values_by_reference([text])
        return secrets


def _env_names(texts: list[str]) -> frozenset[str]:
    return frozenset(name for text in texts for name in ENV_REFERENCE.findall(text))
