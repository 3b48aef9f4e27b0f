"""What the databases that are reached over a network have in common."""

import os
import time
from collections.abc import Callable, Mapping

from dawnline.core.connections.database import DatabaseError
from dawnline.core.errors import UsageError
from dawnline.core.project.tls import with_postgres_ca_used
from dawnline.core.project.urls import url_settings

CONNECT_SECONDS = 10
CANCEL_SECONDS = 2  # for one try: a kill leaves five in all
_CONFIRM_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5


def server_settings(settings: Mapping[str, str], connection_type: str) -> dict[str, str]:
    """What the `url` says, with the other settings laid over it."""
    others = {key: value for key, value in settings.items() if key != "url"}
    try:
        from_url = url_settings(settings["url"], connection_type) if "url" in settings else {}
    except UsageError as error:
        raise DatabaseError(f"url: {error}") from None
    if connection_type == "postgres":
        from_url = with_postgres_ca_used(from_url, os.environ)
    return {"hosts": "", "connect_timeout": str(CONNECT_SECONDS), **from_url, **others}


def refuse_backslashes(statement: str, mode: str) -> None:
    """Statements are split and values escaped beforehand, for the server's usual reading of a backslash."""
    if "\\" in statement:
        raise DatabaseError(f"a backslash would be misread under {mode}: change that earlier in the script")


def wait_for_end_of_session(is_listed: Callable[[], bool]) -> None:
    """Ask the server until it no longer lists a session. Raises DatabaseError if that takes too long."""
    deadline = time.monotonic() + _CONFIRM_SECONDS
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            if not is_listed():
                return
            obstacle = "the server still lists the session"
        except DatabaseError as error:
            obstacle = f"cannot ask the server: {error}"
        if time.monotonic() > deadline:
            raise DatabaseError(obstacle)
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
