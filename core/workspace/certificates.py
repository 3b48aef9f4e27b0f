"""Warns, as an engine or a worker starts, of servers whose certificates are not verified.

`validate` warns too, but it cannot see a URL that is only in this machine's environment.
"""

import logging
import os
from contextlib import suppress

from dawnline.core.errors import DawnlineError
from dawnline.core.project.secrets import Secrets
from dawnline.core.project.tls_warnings import certificate_warning
from dawnline.core.store.location import shared_setting
from dawnline.core.workspace.state import ProjectState

_log = logging.getLogger("dawnline.core.engine")


def log_unverified_certificates(state: ProjectState) -> None:
    secrets = Secrets(state.folder.root, os.environ)

    def check(subject: str, url: str, kind: str) -> None:
        with suppress(DawnlineError):  # a missing secret is reported where it is needed
            if warning := certificate_warning(secrets.reveal(url), kind):
                _log.warning("%s: %s", subject, warning)

    with suppress(DawnlineError):  # the engine or the worker reports trouble with the state
        if state.database.is_shared and (database := shared_setting(state.folder)):
            check("database", database.url, "postgres")
        with state.look() as look:
            settings = look.catalog.settings
        if settings.broker:
            check("executor.broker", settings.broker, "broker")
        for name, connection in settings.connections.items():
            if connection.type in ("postgres", "mysql") and "url" in connection.settings:
                check(f"connection {name!r}", connection.settings["url"], connection.type)
