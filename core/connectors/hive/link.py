"""Sends Thrift requests to a HiveServer2, with impyla's client.

impyla's cursor is not used. It reconnects by itself, has no time limit over HTTP, drops the nanoseconds of
timestamps, and cannot reach an operation of another process.
"""

import getpass
import logging
import re
import socket
import threading
from contextlib import suppress
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from impala._thrift_api import ThriftClient, get_http_transport, get_socket
from impala._thrift_gen.TCLIService.ttypes import TStatusCode
from impala.error import HttpError
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.transport.TTransport import HARD_MAX_FRAME_SIZE, TBufferedTransport, TSaslClientTransport

from dawnline.core.connectors.hive.connector import HiveSettings
from dawnline.core.connectors.hive.errors import server_error
from dawnline.core.connectors.shared.database_servers import CONNECT_SECONDS
from dawnline.core.interfaces.session import DatabaseError, NoAnswerError

SHORT_SECONDS = 30
LONG_SECONDS = 6 * 3600  # for requests in which the server compiles a statement or computes rows

_MECHANISMS = {"nosasl": "NOSASL", "kerberos": "GSSAPI", "gssapi": "GSSAPI"}  # All others are PLAIN.
_FAILURES = (TStatusCode.ERROR_STATUS, TStatusCode.INVALID_HANDLE_STATUS)
_KEEPALIVE_IDLE_SECONDS = 60
_SASL_REFUSAL = re.compile(r"Bad SASL negotiation status: \d+ \(b.(.*).\)")  # It quotes the server's reason.

logging.getLogger("thrift").addHandler(logging.NullHandler())  # It logs each error that it also raises.


class HiveLink:
    """Holds one connection. It sends each request once, and is not used again after a request is lost."""

    def __init__(self, settings: HiveSettings, root: Path, limit: float = LONG_SECONDS) -> None:
        """Connect and log in. No request may take longer than `limit` seconds."""
        self._address = f"{settings.host}:{settings.server_port}"
        self._limit = limit
        self._lock = threading.Lock()
        self.user = settings.user or getpass.getuser()
        self._transport, self._channel = _transport_for(settings, root, self.user)
        self._client = ThriftClient(TBinaryProtocolAccelerated(self._transport))
        self.is_open = True
        self._set_timeout(CONNECT_SECONDS)
        try:
            self._transport.open()
        except Exception as error:  # Thrift, SASL and Kerberos each have their own classes of errors.
            self.close()
            raise DatabaseError(f"cannot connect to {self._address}: {_cause_of(error)}") from error
        if not settings.uses_http:
            _keep_alive(self._channel.handle)

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    def call(self, method: str, request: Any, seconds: float = SHORT_SECONDS) -> Any:
        """Return the response. Raise NoAnswerError if the server may have acted without answering."""
        with self._lock:
            if not self.is_open:
                raise DatabaseError(f"the connection to {self._address} is closed")
            try:
                self._set_timeout(seconds)
                response = getattr(self._client, method)(request)
            except BaseException as error:
                self.close()  # A part of the answer may be unread.
                if isinstance(error, Exception):
                    raise self._request_error(error) from error
                raise
        if response.status.statusCode in _FAILURES:
            raise server_error(response.status.errorMessage or "the server gave no reason")
        return response

    def close(self) -> None:
        self.is_open = False
        with suppress(AttributeError, OSError):  # Some transports fail if they are not open.
            self._transport.close()

    def _set_timeout(self, seconds: float) -> None:
        self._channel.setTimeout(min(seconds, self._limit) * 1000)

    def _request_error(self, error: Exception) -> DatabaseError:
        if isinstance(error, HttpError) and error.code in (401, 403):
            return DatabaseError(f"{self._address} refused the login: {_cause_of(error)}")
        return NoAnswerError(f"no answer from {self._address}: {_cause_of(error)}")


def _transport_for(settings: HiveSettings, root: Path, user: str) -> tuple[Any, Any]:
    """Return the transport, and the socket or HTTP client below it, which has the time limit."""
    mechanism = _MECHANISMS.get(settings.auth, "PLAIN")
    if mechanism == "GSSAPI" and not find_spec("kerberos"):
        raise DatabaseError("auth: kerberos needs a package that is not installed: pip install kerberos")
    host = settings.host
    service = settings.kerberos_service_name
    tls = {
        "use_ssl": bool(settings.ca_file or not settings.verify) if settings.tls is None else settings.tls,
        "ca_cert": settings.ca_path(root),
        "verify_cert": settings.verify,
    }
    password = settings.password or "anonymous"  # A server that checks no passwords still wants one.
    try:
        if not settings.uses_http:
            channel = get_socket(host, settings.server_port, **tls)
            if mechanism == "NOSASL":
                return TBufferedTransport(channel), channel
            # impyla's own SASL transport cannot sign or encrypt, which a server with Kerberos may demand.
            login = {"username": user, "password": password} if mechanism == "PLAIN" else {}
            sasl = TSaslClientTransport(
                channel, host, service, mechanism, max_frame_size=HARD_MAX_FRAME_SIZE, **login
            )
            return sasl, channel
        transport = get_http_transport(
            host,
            settings.server_port,
            settings.http_path.lstrip("/"),
            auth_mechanism=mechanism,
            user=user,
            password=password,
            kerberos_host=host,
            kerberos_service_name=service,
            http_cookie_names="*",  # A load balancer may use a cookie to keep a client on one server.
            **tls,
        )
    except OSError as error:
        raise DatabaseError(f"ca_file: cannot read the certificates: {error}") from error
    return transport, transport._TBufferedTransport__trans


def _keep_alive(connection: socket.socket) -> None:
    """Let the system notice a dead server during a long request."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_IDLE_SECONDS)


def _cause_of(error: Exception) -> str:
    """Describe an error of the transport in plain words."""
    if isinstance(error, HttpError):
        return f"HTTP {error.code} {error.message}"
    cause = getattr(error, "inner", None) or error
    text = str(cause) or type(cause).__name__
    if refusal := _SASL_REFUSAL.fullmatch(text):
        return f"the server refused the login: {refusal[1]}"
    if isinstance(cause, TimeoutError):
        return "timed out"
    if "read 0 bytes" in text or isinstance(cause, HTTPException | EOFError):
        return "the server closed the connection"
    return text
