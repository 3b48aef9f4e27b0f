"""Holds what the databases that are reached over a network have in common."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from dawnline.core.common.errors import UsageError
from dawnline.core.common.urls import parse_url
from dawnline.core.interfaces.session import DatabaseError

CONNECT_SECONDS = 10
CANCEL_SECONDS = 2  # This is for one try. A kill allows five seconds in all.
_CONFIRM_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5


@dataclass(frozen=True, repr=False)
class ServerSettings:
    """Holds the address and the login of a database server. A subclass adds the port."""

    url: str | None = None
    host: str | None = None
    user: str | None = None
    password: str | None = None
    database: str | None = None

    def _merged_options(self, schemes: tuple[str, ...], port: int | str | None) -> dict[str, str]:
        """Return the parts and the options of the `url`. The other settings override them."""
        options = {"hosts": "", "connect_timeout": str(CONNECT_SECONDS)}
        if self.url is not None:
            try:
                options |= parse_url(self.url, schemes)
            except UsageError as error:
                raise DatabaseError(f"url: {error}") from None
        others = {
            "host": self.host,
            "port": port,
            "user": self.user,
            "password": self.password,
            "database": self.database,
        }
        return options | {key: str(value) for key, value in others.items() if value is not None}


def refuse_backslashes(statement: str, mode: str) -> None:
    """Raise DatabaseError if the statement has a backslash. Call this if the server is in an unusual `mode`.

    The script was split, and its values were escaped, for the server's usual reading of a backslash.
    """
    if "\\" in statement:
        raise DatabaseError(f"a backslash would be misread under {mode}: change that earlier in the script")


def wait_for_end_of_session(is_listed: Callable[[], bool]) -> None:
    """Ask the server until it no longer lists a session. Raise DatabaseError if that takes too long."""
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
