"""Decides which callers of the webhook may reach a node. It always reads the live version."""

import hmac
import os

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.common.errors import RefusedError
from dawnline.core.common.names import fold
from dawnline.core.store import triggered_runs
from dawnline.core.store.catalog import Catalog
from dawnline.core.workspace.state import ProjectState


class NoWebhookError(RefusedError):
    """Reports that a node or a run does not exist, or that its node has no webhook."""


class WrongTokenError(RefusedError):
    """Reports that the caller did not send the node's token."""


class WebhookAccess:
    """Checks tokens. Any thread may call it."""

    def __init__(self, state: ProjectState) -> None:
        self._state = state
        self._numbers: tuple[Catalog, dict[str, int]] | None = None  # by folded name, for that catalog

    def check_node(self, name: str, token: bytes) -> str:
        """Return the node's name as the project spells it, if the token is the node's."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
        number = self._numbers_by_folded_name(catalog).get(fold(name))
        return _check_token(catalog, number, token, "no node with this name has a `webhook`")

    def check_run(self, run: int, token: bytes) -> str:
        """Return the name of the run's node, if the token is that node's."""
        with self._state.snapshot() as snapshot:
            number = triggered_runs.node_of(snapshot.connection, run)
        return _check_token(snapshot.catalog, number, token, f"no node with a `webhook` has a run {run}")

    def unset_variables(self) -> list[str]:
        """Return the variables that should hold a token, but are not set or are empty in this process."""
        with self._state.snapshot() as snapshot:
            catalog = snapshot.catalog
        references = (catalog.nodes[number].webhook_token for number in catalog.numbers.values())
        return sorted({_variable_of(each) for each in references if each and not _token_in(each)})

    def _numbers_by_folded_name(self, catalog: Catalog) -> dict[str, int]:
        cached = self._numbers
        if cached is None or cached[0] is not catalog:
            cached = self._numbers = catalog, {fold(name): number for name, number in catalog.numbers.items()}
        return cached[1]


def _check_token(catalog: Catalog, number: int | None, token: bytes, not_found: str) -> str:
    node = catalog.nodes[number] if number is not None and catalog.entries[number].live else None
    if node is None or node.webhook_token is None:
        raise NoWebhookError(not_found)
    expected = _token_in(node.webhook_token)
    if not (expected and hmac.compare_digest(token, expected)):
        raise WrongTokenError("the token is missing or wrong; send the header `Authorization: Bearer TOKEN`")
    return node.name


def _variable_of(reference: str) -> str:
    return ENV_REFERENCE.sub(r"\1", reference)


def _token_in(reference: str) -> bytes:
    """Return the token, or nothing if its variable is not set. A header cannot end in white space."""
    return os.fsencode(os.environ.get(_variable_of(reference), "")).strip()
