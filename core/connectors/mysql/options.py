"""Converts the options of a MySQL URL to the driver's arguments."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from pymysql.charset import charset_by_name

from dawnline.core.common.names import unknown_name_message
from dawnline.core.connectors.mysql.tls import normal_spelling
from dawnline.core.interfaces.session import DatabaseError

_TEXT_OPTIONS = ("host", "user", "password", "database", "unix_socket", "charset", "collation", "sql_mode")
_TLS_FILE_OPTIONS = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password")
_NUMBER_OPTIONS = ("port", "connect_timeout")
_BOOLEAN_OPTIONS = ("local_infile", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_KNOWN_OPTIONS = (
    *_TEXT_OPTIONS,
    *_TLS_FILE_OPTIONS,
    *_NUMBER_OPTIONS,
    *_BOOLEAN_OPTIONS,
    "init_command",
    "ssl_mode",
)
_SSL_MODES: dict[str, dict[str, object]] = {
    "disabled": {"ssl_disabled": True},
    "preferred": {},
    "required": {"ssl": {"verify_mode": False}},
    "verify_ca": {"ssl_verify_cert": True},
    "verify_identity": {"ssl_verify_identity": True},
}
_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def driver_options(url_options: Mapping[str, str]) -> dict[str, Any]:
    """Return the arguments for PyMySQL. Raise DatabaseError for an unknown option or a bad value."""
    written = {normal_spelling(key): text for key, text in url_options.items()}
    try:
        address = urlsplit(f"//{written.pop('hosts')}")
        options: dict[str, Any] = {"host": unquote(address.hostname or ""), "port": address.port}
    except ValueError:
        raise DatabaseError("url: expected one host, with a port of at most 65535") from None
    for key, text in written.items():
        if key not in _KNOWN_OPTIONS:
            raise DatabaseError(f"url: {unknown_name_message('option', key, _KNOWN_OPTIONS)}")
        try:
            options |= _convert_option(key, text)
        except (KeyError, ValueError):
            raise DatabaseError(f"{key} does not have a valid value") from None
    if options.get("ssl_verify_identity") and not options.get("ssl_ca"):
        # Without ssl_ca, the driver would silently skip the check of the identity.
        raise DatabaseError("url: checking the server's identity needs ssl_ca")
    if options.get("ssl_ca") and not options.get("ssl_disabled"):
        options.setdefault("ssl_verify_cert", True)  # The driver would load the CA, but verify nothing.
        if not os.path.exists(options["ssl_ca"]):
            raise DatabaseError(f"ssl_ca: there is no file {options['ssl_ca']}")
    if normal_spelling(written.get("ssl_mode", "")) == "verify_ca":
        options["ssl_verify_cert"] = True
    return options


def _convert_option(key: str, text: str) -> dict[str, object]:
    """Return the driver's arguments for one option. Raise KeyError or ValueError for a bad value."""
    if key == "ssl_mode":
        return _SSL_MODES[normal_spelling(text)]
    if key == "password":
        return {key: text.encode(errors="surrogateescape")}  # The driver would encode it as Latin-1.
    if key in _BOOLEAN_OPTIONS:
        return {key: _BOOLEANS[text.lower()]}
    if key == "charset" and not charset_by_name(text):
        raise ValueError
    return {key: int(text) if key in _NUMBER_OPTIONS else text}
