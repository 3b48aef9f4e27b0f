"""Parses database URLs as people really write them. A URL may hold a password, so no error quotes one."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from dawnline.core.common.errors import UsageError

BROKER_SCHEMES = ("redis", "rediss", "amqp", "amqps")
POSTGRES_SCHEMES = ("postgresql", "postgres")
_HOST = r"(?:\[[^\]@]*\]|[^\s@/?:,\[]*)(?::\d*)?"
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
_OPTION = re.compile(r"([\w-]+)=([^&]*)")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key", re.IGNORECASE)


def parse_url(url: str, schemes: tuple[str, ...]) -> dict[str, str]:
    """Return the URL's decoded parts and options.

    `hosts` stays as it is written: `db:5432`, or several of those with commas.
    """
    found = _URL.fullmatch(url.strip())
    if not found or found["scheme"].lower() not in schemes:
        raise UsageError(f"expected a URL like {schemes[0]}://user:password@host:port/database")
    parts = {part: unquote(found[part]) for part in ("user", "password", "database") if found[part]}
    return {"hosts": found["hosts"], **parts, **{each[1]: unquote(each[2]) for each in _options(found)}}


def split_options(url: str) -> tuple[str, dict[str, str]]:
    """Return the URL up to its options, and the decoded options."""
    found = _URL.fullmatch(url)
    if not found or not found["options"]:
        return url, {}
    return url[: found.start("options") - 1], {each[1]: unquote(each[2]) for each in _options(found)}


def secret_spans(url: str) -> dict[str, tuple[int, int]] | None:
    """Return the position of the `password`, and of each `?option` that may be a secret.

    Return None if the text is not a database URL, or if it repeats such an option.
    """
    found = _URL.fullmatch(url)
    if not found:
        return None
    spans = {"password": found.span("password")} if found["password"] else {}
    for option in _options(found):
        if _SECRET_OPTION.search(option[1]) and option[2]:
            if f"?{option[1]}" in spans:
                return None
            spans[f"?{option[1]}"] = option.span(2)
    return spans


def _options(url: re.Match[str]) -> Iterator[re.Match[str]]:
    return _OPTION.finditer(url.string, *url.span("options")) if url["options"] else iter(())
