"""Logs a warning for each server whose TLS certificate is not verified, when an engine or a worker starts.

`validate` warns too, but it cannot see a URL that is only in this machine's environment.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress

from dawnline.core.common.errors import DawnlineError
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.config.tls_warnings import broker_url_warning, postgres_url_warning
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.store.location import shared_setting
from dawnline.core.workspace.state import ProjectState

_log = logging.getLogger("dawnline.core.engine")


def log_unverified_certificates(state: ProjectState) -> None:
    secrets = Secrets(state.folder.root, os.environ)

    def check(subject: str, url: str, find_warning: Callable[[str], str | None]) -> None:
        with suppress(DawnlineError):  # A missing secret is reported where it is needed.
            if warning := find_warning(secrets.reveal(url)):
                _log.warning("%s: %s", subject, warning)

    with suppress(DawnlineError):  # The engine or the worker reports trouble with the state.
        if state.database.is_shared and (database := shared_setting(state.folder)):
            check("database", database.url, postgres_url_warning)
        with state.snapshot() as snapshot:
            settings = snapshot.catalog.settings
        if settings.broker:
            check("executor.broker", settings.broker, broker_url_warning)
        for name, connection in settings.connections.items():
            if "url" in connection.settings and connection.type in CONNECTORS:
                check(
                    f"connection {name!r}",
                    connection.settings["url"],
                    CONNECTORS[connection.type].certificate_warning,
                )
