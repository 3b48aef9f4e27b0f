"""Reads the errors of BigQuery's client."""

import re

import requests
from google.api_core.exceptions import GoogleAPICallError, GoogleAPIError, RetryError, Unauthorized
from google.auth.exceptions import GoogleAuthError, InvalidOperation, RefreshError, TransportError
from urllib3.exceptions import ConnectTimeoutError

from dawnline.core.interfaces.session import DatabaseError, MissingTableError

DRIVER_ERRORS = (GoogleAPIError, GoogleAuthError, requests.RequestException, TimeoutError)

_POSITION = re.compile(r" at \[(\d+):\d+\]")
_SYSTEM_ERROR = re.compile(r"\[Errno -?\d+\] ([^'\")]+)")


class InvalidQueryError(DatabaseError):
    """BigQuery found a mistake in the statement."""


def statement_error(reason: str | None, message: str) -> DatabaseError:
    """Return the error of a statement that BigQuery has refused or ended."""
    positions = _POSITION.findall(message)
    line = int(positions[-1]) if positions else None
    if "Not found: Table " in message or (reason == "notFound" and re.search(r"(?i)\btable ", message)):
        return MissingTableError(message, line)
    if reason == "invalidQuery":
        return InvalidQueryError(message, line)
    return DatabaseError(message, line)


def request_error(error: Exception) -> DatabaseError:
    """Return the error of a request that has left nothing running."""
    if isinstance(error, RetryError):
        return request_error(error.cause)
    if isinstance(error, RefreshError) and "necessary fields" in str(error):  # A plain token got HTTP 401.
        return DatabaseError("the login was refused: the token is not valid, or has expired")
    if isinstance(error, InvalidOperation):  # A request without a login got HTTP 401.
        return DatabaseError("the server needs a login: give the connection a 'key_file' or a 'token'")
    if isinstance(error, RefreshError):
        return DatabaseError(f"the login was refused: {error.args[0]}")
    if isinstance(error, GoogleAPICallError):
        message = re.sub(r"^[A-Z]+ https?://\S+: |\n\nLocation: .*", "", error.message, flags=re.DOTALL)
        if isinstance(error, Unauthorized):
            return DatabaseError(f"the login was refused: {message}")
        return statement_error(_reason(error), message.strip())
    cause = _SYSTEM_ERROR.search(str(error))
    server = "the login server" if isinstance(error, TransportError) else "BigQuery"
    return DatabaseError(f"cannot reach {server}: {cause[1] if cause else str(error) or 'timed out'}")


def is_temporary(error: Exception) -> bool:
    """Return whether the same request may succeed a little later."""
    if isinstance(error, GoogleAPICallError):
        return error.code in (429, 500, 502, 503, 504) or _reason(error) == "rateLimitExceeded"
    if isinstance(error, GoogleAuthError):
        return isinstance(error, TransportError) or error.retryable
    return isinstance(error, requests.RequestException | TimeoutError)


def was_refused(error: Exception) -> bool:
    """Return whether BigQuery answered that it will not carry out the request."""
    return isinstance(error, GoogleAPICallError) and 400 <= (error.code or 0) < 500 and error.code != 408


def was_never_sent(error: Exception) -> bool:
    """Return whether the request failed at the login, or before there was a connection."""
    if isinstance(error, GoogleAuthError):
        return True
    if not isinstance(error, requests.RequestException):
        return False
    reason = getattr(error.args[0], "reason", None) if error.args else None
    cause = getattr(reason, "original_error", reason)  # The error of a proxy wraps its cause.
    # In urllib3, a refused connection and an unknown host are also a ConnectTimeoutError.
    is_unreachable = isinstance(cause, ConnectTimeoutError)
    is_bad_address = isinstance(error, requests.exceptions.InvalidURL | requests.exceptions.InvalidSchema)
    return is_unreachable or is_bad_address or "CERTIFICATE_VERIFY_FAILED" in str(error)


def _reason(error: GoogleAPICallError) -> str | None:
    return next((each.get("reason") for each in error.errors if isinstance(each, dict)), None)
