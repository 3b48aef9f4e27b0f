"""Finds the warning, if any, for a URL whose server's certificate is not verified.

No warning quotes the URL, because it may hold a password.
"""

import os

from dawnline.core.common.env_references import ENV_REFERENCE, default_of, with_known_variables
from dawnline.core.common.errors import UsageError
from dawnline.core.common.urls import POSTGRES_SCHEMES, parse_url, split_options
from dawnline.core.config.tls import broker_warning, postgres_warning


def postgres_url_warning(url: str) -> str | None:
    return postgres_warning(options_for_warning(url, POSTGRES_SCHEMES), os.environ)


def broker_url_warning(url: str) -> str | None:
    url = _with_variables(url)
    return broker_warning(url.partition("://")[0], split_options(url)[1])


def options_for_warning(url: str, schemes: tuple[str, ...]) -> dict[str, str]:
    """Return the options of a database URL. A malformed URL has none, and is reported elsewhere."""
    try:
        return parse_url(_with_variables(url), schemes)
    except UsageError:
        return {}


def _with_variables(url: str) -> str:
    """Fill in `${env:NAME}`. A digit replaces a variable that is not set, as it fits any part of a URL.

    If such a variable may hold an option, nothing is known about the URL, and the result is empty.
    """
    address, _, options = url.strip().partition("?")
    for found in ENV_REFERENCE.finditer(options or address):
        may_hold_option = bool(options) or found.end() == len(address)
        if may_hold_option and found[1] not in os.environ and default_of(found[0]) is None:
            return ""
    return with_known_variables(url, os.environ, unknown="0").strip()
