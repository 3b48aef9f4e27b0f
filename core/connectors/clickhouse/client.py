"""Opens the driver's client, makes it send each request once, and translates its errors."""

import logging
import re
from http.client import HTTPException
from pathlib import Path
from typing import Any

import clickhouse_connect
from clickhouse_connect.driver.exceptions import ClickHouseError
from urllib3 import Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from dawnline.core.connectors.clickhouse.connector import ClickHouseSettings
from dawnline.core.connectors.clickhouse.responses import Rows, ServerResponse, error_for_message
from dawnline.core.connectors.shared.warehouses.connector import existing_file
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError

DRIVER_ERRORS = (ClickHouseError, HTTPError, HTTPException)
TEXT_FORMAT = "TabSeparatedWithNamesAndTypes"

_NO_CONNECTION = "Failed to establish a new connection: "
_SERVER_ERROR = re.compile(r"Code: \d+\. DB::")
_REFUSED_BY_PROXY = re.compile(r"HTTP driver received HTTP status (3\d\d|40[013457]|41[34])\b")

# Without a handler, Python would print the driver's warnings to a task's log, where nothing masks them.
logging.getLogger("clickhouse_connect").addHandler(logging.NullHandler())


class _SingleSendPool:
    """Wraps the driver's pool of connections, and refuses to repeat a request.

    After a broken link, the driver sends a query again, even with `query_retries=0`.
    """

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self._last_url = ""

    def request(self, method: str, url: str, **options: Any) -> Any:
        if url == self._last_url:  # Each request has its own query id in its URL.
            raise NoAnswerError("the connection was closed before the server answered")
        self._last_url = url
        return self._pool.request(method, url, **options | {"retries": False, "redirect": False})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)


class ClickHouseClient:
    """Sends statements as they are written. The driver adds no FORMAT or LIMIT, and binds nothing."""

    def __init__(self, settings: ClickHouseSettings, root: Path, seconds: float) -> None:
        """Log in, or raise DatabaseError. `seconds` limits the wait for a connection and for each answer."""
        self._connect_seconds = seconds
        self.database = settings.database or settings.schema
        try:
            driver: Any = clickhouse_connect.get_client(
                host=settings.host,
                port=settings.http_port,
                interface="https" if settings.uses_tls else "http",
                verify=settings.verify,
                ca_cert=settings.ca_path(root),
                connect_timeout=max(1, round(seconds)),
                send_receive_timeout=max(1, round(seconds)),
                query_retries=0,
                autogenerate_session_id=False,
                autogenerate_query_id=True,
                dedicated_pool=True,
                client_name="dawnline",
                **_login(settings, root),
            )
        except (*DRIVER_ERRORS, OSError, ValueError) as error:
            raise DatabaseError(str(translate_error(error))) from error
        self._driver = driver
        driver.http = _SingleSendPool(driver.http)
        driver.params.clear()  # The driver's own settings would override the user's SET statements.

    @property
    def server_settings(self) -> dict[str, Any]:
        """Return the user's settings by name. Each has a `value`, and is `readonly` or not."""
        settings: dict[str, Any] = self._driver.server_settings
        return settings

    def wait_without_limit(self) -> None:
        """Let a statement take any time. TCP keep-alive still detects a server that has disappeared."""
        self._driver.timeout = Timeout(connect=self._connect_seconds, read=None)

    def send(self, sql: str, parameters: dict[str, str], output_format: str = TEXT_FORMAT) -> ServerResponse:
        """Send one statement. `parameters` holds settings, and such things as the query's id."""
        self._driver.database = self.database
        settings = parameters | {"default_format": output_format}
        return ServerResponse(self._driver.raw_stream(sql, settings=settings))

    def ask(self, sql: str, parameters: dict[str, str] | None = None) -> Rows:
        """Run one of Dawnline's own small queries, and return all its rows."""
        return self.send(f"{sql}\nFORMAT {TEXT_FORMAT}", parameters or {}).read_table(keep=None)[1]

    def close(self) -> None:
        """Close the connections. A later request opens a new one."""
        self._driver.close()


def translate_error(error: Exception) -> DatabaseError:
    """Return NoAnswerError unless the statement has surely ended, or was surely never started."""
    body = str(error).partition("server response: ")[2].rpartition(" (for url ")[0]
    # A proxy may drop the header from which the driver takes the code.
    if getattr(error, "code", None) is not None or _SERVER_ERROR.match(body):
        return error_for_message(body)
    if refusal := _REFUSED_BY_PROXY.match(str(error)):
        return DatabaseError(f"the request was refused with HTTP status {refusal[1]}: {body or 'no message'}")
    cause = getattr(error.__cause__, "reason", None) or error.__cause__ or error
    message = re.sub(r"^(?:<.*?>|\w+\(host=.*?\)): ", "", str(cause))
    if isinstance(cause, ConnectTimeoutError):  # A refused connection has this class too.
        return DatabaseError(f"cannot connect: {message.removeprefix(_NO_CONNECTION)}")
    return NoAnswerError(f"no answer from the server: {message}")


def _login(settings: ClickHouseSettings, root: Path) -> dict[str, Any]:
    login: dict[str, Any] = {"username": settings.user or "default", "password": settings.password or ""}
    if settings.access_token:
        login = {"access_token": settings.access_token}
    if settings.client_cert:
        login["client_cert"] = existing_file("client_cert", settings.client_cert, root)
        if settings.client_cert_key:
            login["client_cert_key"] = existing_file("client_cert_key", settings.client_cert_key, root)
        if settings.password or settings.access_token:  # The certificate is then only for TLS.
            login["tls_mode"] = "strict"
    return login
