"""Logs in to Snowflake, and keeps the driver from contacting anything that the work does not need."""

import math
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import snowflake.connector
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from snowflake.connector import SnowflakeConnection
from snowflake.connector.network import ReauthenticationRequest

from dawnline.core.connectors.shared.database_servers import CONNECT_SECONDS
from dawnline.core.connectors.shared.warehouses.connector import existing_file
from dawnline.core.connectors.shared.warehouses.session import SessionOptions, query_tag
from dawnline.core.connectors.snowflake.connector import SnowflakeSettings, login_mistake
from dawnline.core.interfaces.session import DatabaseError

# The driver raises the last three when a reply does not have the expected form.
DRIVER_ERRORS = (snowflake.connector.Error, ReauthenticationRequest, OSError, KeyError, TypeError, ValueError)

_REPLY_SECONDS = 60  # the longest wait for one reply; the server may hold a request for 45 seconds
_RETRY_SECONDS = 120  # A request that only reads is repeated for this long, while the network is down.
_TAG_LENGTH = 2000
_URL_PARAMETERS = re.compile(r"(?<=\S)\?\S+=\S+")  # The URL of a result's chunk has a signature there.


def log_in(settings: SnowflakeSettings, root: Path, options: SessionOptions) -> SnowflakeConnection:
    """Open a session on the server, or raise DatabaseError."""
    given = {key: value for key, value in vars(settings).items() if value}
    if mistake := login_mistake(settings.authenticator, given):
        raise DatabaseError(mistake)
    for key in ("private_key_file", "private_key", "private_key_passphrase", "private_key_file_pwd"):
        given.pop(key, None)
    if settings.private_key_file or settings.private_key:
        given["private_key"] = _private_key(settings, root)
    given["protocol"] = settings.protocol.lower()
    seconds = math.ceil(options.seconds or _RETRY_SECONDS)
    # Without this, each login calls the metadata services of AWS, Azure and Google Cloud.
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    try:
        connection = SnowflakeConnection(
            **given,
            application="Dawnline",
            session_parameters=_session_parameters(options),
            client_session_keep_alive=True,  # Otherwise the login can expire during a long statement.
            login_timeout=min(seconds, CONNECT_SECONDS),
            socket_timeout=min(seconds, _REPLY_SECONDS),
            network_timeout=seconds,
            backoff_policy=_pauses,
            platform_detection_timeout_seconds=0.0,
            log_imported_packages_in_telemetry=False,
        )
    except DRIVER_ERRORS as error:
        cause = _network_cause(error) or cause_of(error)
        raise DatabaseError(f"cannot log in to {settings.host or settings.account}: {cause}") from error
    connection.telemetry_enabled = False  # The server's reply may have turned it on.
    return connection


def cause_of(error: BaseException) -> str:
    """Return the message of a driver's error, on one line."""
    if isinstance(error, snowflake.connector.Error):
        message = error.raw_msg or error.msg
    elif isinstance(error, KeyError):
        message = f"the server's reply is missing, or has no field {error}"
    else:
        message = f"{type(error).__name__}: {error}"
    if not isinstance(error, snowflake.connector.ProgrammingError):
        message = _URL_PARAMETERS.sub("", str(message))
    return " ".join(str(message).split())


def _network_cause(error: BaseException | None) -> str | None:
    """Return a cause such as "Connection refused". The driver's own message only counts its tries."""
    while error:
        if isinstance(error, ConnectionError | TimeoutError | socket.gaierror):
            return error.strerror or str(error)
        error = error.__cause__ or error.__context__
    return None


def _session_parameters(options: SessionOptions) -> dict[str, object]:
    """Return the parameters that must not depend on the defaults of the account or of the user."""
    parameters: dict[str, object] = {
        "QUERY_TAG": query_tag()[:_TAG_LENGTH],
        "AUTOCOMMIT": True,
        "CLIENT_TELEMETRY_ENABLED": False,
        "ABORT_DETACHED_QUERY": False,  # Otherwise the server aborts a polled statement after five minutes.
        "ROWS_PER_RESULTSET": 0,  # Any other value silently drops rows.
        "PYTHON_CONNECTOR_QUERY_RESULT_FORMAT": "ARROW",  # JSON rounds floating-point numbers.
    }
    if options.seconds:  # This stops a check's query even if its process is killed.
        parameters["STATEMENT_TIMEOUT_IN_SECONDS"] = math.ceil(options.seconds) + 1
    return parameters


def _private_key(settings: SnowflakeSettings, root: Path) -> Any:
    key = "private_key_file" if settings.private_key_file else "private_key"
    passphrase = settings.private_key_passphrase or settings.private_key_file_pwd
    try:
        if settings.private_key_file:
            pem = Path(existing_file(key, settings.private_key_file, root)).read_bytes()
        else:
            pem = str(settings.private_key).encode()
        return load_pem_private_key(pem, passphrase.encode() if passphrase else None)
    except OSError as error:
        raise DatabaseError(f"{key}: cannot read the file: {error.strerror}") from None
    except TypeError:
        state = "is not encrypted, so remove" if passphrase else "is encrypted, so set"
        raise DatabaseError(f"{key}: the key {state} 'private_key_passphrase'") from None
    except (ValueError, UnsupportedAlgorithm):
        raise DatabaseError(
            f"{key}: it is not a private key in PEM format, or the passphrase is wrong"
        ) from None


def _pauses() -> Iterator[Any]:
    """Yield the seconds between the tries of a request. The driver's own pauses would delay a kill."""
    yield from (0.25, 0.5, 1)
    while True:
        yield 2
