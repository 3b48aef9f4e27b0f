"""Explains why a message was not sent.

Apprise, its libraries and the servers all quote parts of the URL, which is a secret. So none of their text is
passed on, and a cause holds only our own words and numbers.
"""

import logging
import os
import re
import smtplib
import socket
import ssl
import sys
from enum import StrEnum
from typing import NamedTuple

# Finds an HTTP status in a line of Apprise's log, such as "error=404".
_STATUS = re.compile(r"\b(?:error|status|code)[=: ]+([1-5][0-9]{2})\b", re.IGNORECASE)
_REFUSED_RECIPIENT = "the mail server refused a recipient"
# These HTTP statuses are grouped by their `Fault`.
_MESSAGE_STATUSES = {400, 406, 409, 413, 414, 415, 422, 431, 451}
_SUSPECT_STATUSES = {403, 500}  # these can mean a problem with one message, or with the whole channel
_CHANNEL_STATUSES = {401, 404, 405, 410, 429}


class Fault(StrEnum):
    """Says what is to blame for a failed try, which decides how to retry."""

    CHANNEL = "channel"  # no message can pass at present
    MESSAGE = "message"  # the channel works, and refuses this message
    SUSPECT = "suspect"  # the message is at fault if the channel takes other messages
    UNKNOWN = "unknown"  # try this message again, and try the others too


class SendFailure(NamedTuple):
    """Says why a try failed."""

    cause: str
    fault: Fault


def failure_of_status(status: int) -> SendFailure:
    fault = Fault.UNKNOWN
    if status in _MESSAGE_STATUSES:
        fault = Fault.MESSAGE
    elif status in _SUSPECT_STATUSES:
        fault = Fault.SUSPECT
    elif status in _CHANNEL_STATUSES:
        fault = Fault.CHANNEL
    return SendFailure(f"HTTP {status}", fault)


class CauseLog(logging.Handler):
    """Finds the cause of a failure in Apprise's log.

    Apprise catches its exceptions, but it logs while it handles them, so `sys.exception()` shows them here.
    """

    failure: SendFailure | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING and "Exception" not in str(record.msg):
            return
        if error := sys.exception():
            self.failure = failure_of(error)
        elif str(record.msg).startswith("SMTP recipient"):
            self.failure = SendFailure(_REFUSED_RECIPIENT, Fault.UNKNOWN)
        elif status := _STATUS.search(record.getMessage()):
            self.failure = failure_of_status(int(status[1]))


def failure_of(error: BaseException) -> SendFailure:
    """Describe the innermost known error. The outer ones only say that a request failed."""
    failure = SendFailure(f"sending failed with {type(error).__name__}", Fault.UNKNOWN)
    current: BaseException | None = error
    while current:
        if cause := _describe(current):
            failure = SendFailure(cause, _fault_of(current))
        current = current.__cause__ or current.__context__
    return failure


def _fault_of(error: BaseException) -> Fault:
    match error:
        case smtplib.SMTPDataError():
            return Fault.MESSAGE if error.smtp_code >= 500 else Fault.UNKNOWN
        case TimeoutError() | ConnectionResetError() | BrokenPipeError() | smtplib.SMTPServerDisconnected():
            return Fault.UNKNOWN
    return Fault.CHANNEL


def _describe(error: BaseException) -> str | None:
    match error:
        case smtplib.SMTPAuthenticationError():
            return f"the mail server refused the login (SMTP {error.smtp_code})"
        case smtplib.SMTPResponseException():
            return f"SMTP {error.smtp_code}"
        case smtplib.SMTPRecipientsRefused():
            return _REFUSED_RECIPIENT
        case smtplib.SMTPNotSupportedError():
            return "the mail server does not offer the login or the encryption that the URL asks for"
        case ssl.SSLCertVerificationError():
            return "the server's certificate cannot be verified"
        case ssl.SSLError():
            return "no TLS connection could be made"
        case socket.gaierror():
            return "the host's name cannot be resolved"
        case TimeoutError():
            return "timed out"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case ConnectionError() | smtplib.SMTPServerDisconnected():
            return "the server closed the connection"
    return None
