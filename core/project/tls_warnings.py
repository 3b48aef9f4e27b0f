"""Finds the warning, if any, for a URL whose server's certificate is not verified."""

import os

from dawnline.core.errors import UsageError
from dawnline.core.project.references import ENV_REFERENCE
from dawnline.core.project.tls import broker_warning, mysql_warning, postgres_warning
from dawnline.core.project.urls import split_options, url_settings


def certificate_warning(url: str, kind: str) -> str | None:
    """`kind` is "postgres", "mysql" or "broker". No warning quotes the URL."""
    # A digit stands in for a variable that is not set here, since it fits any part of a URL.
    url = ENV_REFERENCE.sub(lambda found: os.environ.get(found[1], "0"), url).strip()
    if kind == "broker":
        return broker_warning(url.partition("://")[0], split_options(url)[1])
    try:
        options = url_settings(url, kind)
    except UsageError:
        return None
    return mysql_warning(options) if kind == "mysql" else postgres_warning(options, os.environ)
