"""Cancels the statement of a SQL task whose process has died. This runs in a recovery process."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.masking import Mask, secrets_in
from dawnline.core.config.inline_secrets import Secrets
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection
from dawnline.core.tasks.server_work import Recovery, ServerWorkRecord, WorkEnd


def recovery_on(connection: Connection) -> Recovery:
    return Recovery(f"{__name__}:cancel_work", asdict(connection))


def cancel_work(record: ServerWorkRecord, details: dict[str, Any]) -> None:
    connection = Connection(**details)
    if cause := cancel_on(connection, record.handle()):
        end = WorkEnd(reason=f"{record.reason()}; cannot cancel it: {cause}", may_still_run=True)
    else:
        end = WorkEnd(reason=f"its statement was cancelled on {connection.name}, or had already ended")
    print(f"dawnline: {end.reason}")
    record.finish(end)


def cancel_on(connection: Connection, handle: str) -> str | None:
    """Cancel a session's work. Return None if it has ended, or else the cause, without secrets."""
    stored = connection.settings
    secrets = Secrets(Path.cwd(), os.environ)
    hidden = secrets_in(list(stored.values()), os.environ)
    try:
        hidden |= secrets.values_by_reference(stored.values())
        settings = {key: secrets.reveal(text) for key, text in stored.items()}
        CONNECTORS[connection.type].cancel_work(settings, Path.cwd(), handle)
    except DawnlineError as error:
        return Mask(hidden)(str(error)) or "the server gave no reason"
    return None
