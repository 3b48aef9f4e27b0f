"""Converts the options of a MySQL URL to the driver's arguments."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from pymysql.charset import charset_by_name

from dawnline.core.common.names import unknown
from dawnline.core.connectors.mysql.tls import mysql_word
from dawnline.core.interfaces.session import DatabaseError

_TEXTS = ("host", "user", "password", "database", "unix_socket", "charset", "collation", "sql_mode")
_FILES = ("ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password")
_NUMBERS = ("port", "connect_timeout")
_SWITCHES = ("local_infile", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_KNOWN = (*_TEXTS, *_FILES, *_NUMBERS, *_SWITCHES, "init_command", "ssl_mode")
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
    written = {mysql_word(key): text for key, text in url_options.items()}
    try:
        address = urlsplit(f"//{written.pop('hosts')}")
        options: dict[str, Any] = {"host": unquote(address.hostname or ""), "port": address.port}
    except ValueError:
        raise DatabaseError("url: expected one host, with a port of at most 65535") from None
    for key, text in written.items():
        if key not in _KNOWN:
            raise DatabaseError(f"url: {unknown('option', key, _KNOWN)}")
        try:
            options |= _option(key, text)
        except (KeyError, ValueError):
            raise DatabaseError(f"{key} does not have a valid value") from None
    if options.get("ssl_verify_identity") and not options.get("ssl_ca"):
        # The driver would silently skip the check.
        raise DatabaseError("url: checking the server's identity needs ssl_ca")
    if options.get("ssl_ca") and not options.get("ssl_disabled"):
        options.setdefault("ssl_verify_cert", True)  # The driver would load the CA, but verify nothing.
        if not os.path.exists(options["ssl_ca"]):
            raise DatabaseError(f"ssl_ca: there is no file {options['ssl_ca']}")
    if mysql_word(written.get("ssl_mode", "")) == "verify_ca":
        options["ssl_verify_cert"] = True
    return options


def _option(key: str, text: str) -> dict[str, object]:
    if key == "ssl_mode":
        return _SSL_MODES[mysql_word(text)]
    if key == "password":
        return {key: text.encode(errors="surrogateescape")}  # The driver would encode it as Latin-1.
    if key in _SWITCHES:
        return {key: _BOOLEANS[text.lower()]}
    if key == "charset" and not charset_by_name(text):
        raise ValueError
    return {key: int(text) if key in _NUMBERS else text}
