"""Holds the settings, time limits and session checks that the connectors of database servers share."""

import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from dawnline.core.common.errors import UsageError
from dawnline.core.common.urls import parse_url
from dawnline.core.interfaces.session import DatabaseError

CONNECT_SECONDS = 10
CANCEL_SECONDS = 2  # the limit for one try to cancel a statement; a whole kill may take five seconds
UNIDENTIFIED_SESSION = "the session cannot be identified, as happens behind a connection pooler"
_CONFIRM_SECONDS = 10  # how long to wait for the server to show that a session has ended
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
    dialect: str | None = None

    def _merged_options(self, schemes: tuple[str, ...], port: int | str | None) -> dict[str, str]:
        """Return the parts and the options of `url`. A separate setting, such as `user`, overrides them."""
        options = {"hosts": "", "connect_timeout": str(CONNECT_SECONDS)}
        if self.url is not None:
            try:
                options |= parse_url(self.url, schemes)
            except UsageError as error:
                raise DatabaseError(f"url: {error}") from None
        overrides = {
            "host": self.host,
            "port": port,
            "user": self.user,
            "password": self.password,
            "database": self.database,
        }
        return options | {key: str(value) for key, value in overrides.items() if value is not None}


def server_target(settings: Mapping[str, str], schemes: tuple[str, ...], default_port: str) -> object:
    """Return the host, the port and the database that a connection's settings name."""
    url = settings.get("url")
    try:
        options = {**(parse_url(url, schemes) if url else {}), **settings}
    except UsageError:  # The URL is in a variable that is not set here, so compare it as it is written.
        return url, settings.get("host"), settings.get("port"), settings.get("database")
    address = re.fullmatch(r"(.*?)(?::([0-9]*))?", options.get("hosts", ""))
    assert address
    host = options.get("host", address[1]).lower().strip("[]")
    if host in ("127.0.0.1", "::1"):
        host = "localhost"
    database = options.get("database") or options.get("dbname")
    return host, options.get("port") or address[2] or default_port, database


def instance_tag() -> str:
    """Return the id of this process's instance, or "". It is percent-encoded, so it can end no comment."""
    return quote(os.environ.get("DAWNLINE_INSTANCE", ""), safe="@:+[]#", errors="replace")


def refuse_backslashes(statement: str, mode: str) -> None:
    """Raise DatabaseError if the statement has a backslash.

    Call this when a server setting, named by `mode`, changes what a backslash in a string means. Dawnline
    has already split the script and escaped its values for the default meaning.
    """
    if "\\" in statement:
        raise DatabaseError(f"a backslash would be misread under {mode}: set another SQL mode first")


def wait_for_end_of_session(is_listed: Callable[[], bool], noun: str = "session") -> None:
    """Ask the server until it no longer lists a session. Raise DatabaseError if that takes too long."""
    deadline = time.monotonic() + _CONFIRM_SECONDS
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            if not is_listed():
                return
            reason = f"the server still lists the {noun}"
        except DatabaseError as error:
            reason = f"cannot ask the server: {error}"
        if time.monotonic() > deadline:
            raise DatabaseError(reason)
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
