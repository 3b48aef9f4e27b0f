"""Parses database URLs as people really write them. A URL may hold a password, so no error quotes one."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from dawnline.core.common.errors import UsageError

BROKER_SCHEMES = ("redis", "rediss", "amqp", "amqps")
POSTGRES_SCHEMES = ("postgresql", "postgres")
_HOST = r"(?:\[[^\]@]*\]|[^\s@/?:,\[]*)(?::\d*)?"  # db, db:5432 or [::1]:5432
# urllib is not used. It ends a password at a raw / ? or #, so the rest of the password could be shown.
_URL = re.compile(
    rf"""
    (?:jdbc:)? (?P<scheme>\w+) (?:\+\w+)? ://
    (?: (?P<user>[^:/?]*) (?: : (?P<password>.*?) )? @ )??
    (?P<hosts> {_HOST} (?:,{_HOST})* )
    (?: / (?P<database>[^@?]*) )?
    (?: \? (?P<options> [\w-]+=[^&]* (?:&[\w-]+=[^&]*)* )? &? )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPTION = re.compile(r"(?P<name>[\w-]+)=(?P<value>[^&]*)")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key", re.IGNORECASE)


def parse_url(url: str, schemes: tuple[str, ...]) -> dict[str, str]:
    """Return the URL's decoded parts and options.

    `hosts` stays as it is written: `db:5432`, or several of those with commas.
    """
    found = _URL.fullmatch(url.strip())
    if not found or found["scheme"].lower() not in schemes:
        raise UsageError(f"expected a URL like {schemes[0]}://user:password@host:port/database")
    parts = {part: unquote(found[part]) for part in ("user", "password", "database") if found[part]}
    return {"hosts": found["hosts"], **parts, **_decoded_options(found)}


def split_options(url: str) -> tuple[str, dict[str, str]]:
    """Return the URL up to its options, and the decoded options."""
    found = _URL.fullmatch(url)
    if not found or not found["options"]:
        return url, {}
    return url[: found.start("options") - 1], _decoded_options(found)


def secret_spans(url: str) -> dict[str, tuple[int, int]] | None:
    """Return the position of the `password`, and of each `?option` that may be a secret.

    Return None if the text is not a database URL, or if it repeats such an option.
    """
    found = _URL.fullmatch(url)
    if not found:
        return None
    spans = {"password": found.span("password")} if found["password"] else {}
    for option in _options(found):
        if _SECRET_OPTION.search(option["name"]) and option["value"]:
            key = f"?{option['name']}"
            if key in spans:
                return None
            spans[key] = option.span("value")
    return spans


def _decoded_options(url: re.Match[str]) -> dict[str, str]:
    return {option["name"]: unquote(option["value"]) for option in _options(url)}


def _options(url: re.Match[str]) -> Iterator[re.Match[str]]:
    return _OPTION.finditer(url.string, *url.span("options")) if url["options"] else iter(())
