"""Finds the secret parts of a value, so that they can be masked in logs and messages.

For example, in a database URL the password is secret and the port is not.
"""

import re
from urllib.parse import unquote

from dawnline.core.common.urls import secret_spans

SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|sig|auth|credential", re.IGNORECASE)
_URL = re.compile(
    r"[\w+:.-]+://"  # postgresql://
    r"(?:(?P<user>[^:/?@]*)(?::(?P<password>.*))?@)?"  # user:password@
    r"(?P<host>[^/?#]*)"  # host:5432
    r"(?P<rest>.*)",  # /database?sslmode=require
    re.DOTALL,
)
_SETTING = re.compile(
    r"""
    (?<![\w-]) (?P<name>[\w-]+) (?: \s*=\s* | "\s*:\s* )  # password= or password":
    (?: "((?:\\.|[^"\\])*)"  # "value"
      | '((?:\\.|[^'\\])*)'  # 'value'
      | \{([^}]*)\}          # {value}, as in ODBC
      | ([^\s;&]+)           # value
    )""",
    re.VERBOSE,
)
_URL_PIECE = re.compile(r"[^/?&=#:@]+")  # the text between two separators of a URL
_SHORTEST_TOKEN = 8
_LONGEST_ORDINARY_WORD = 15


def secret_parts(value: str) -> list[str]:
    """Return the passwords and tokens in a URL or a list of settings. Any other value is one secret."""
    settings = list(_SETTING.finditer(value))
    # The last group that matched holds the setting's value.
    parts = [each[each.lastindex or 0] for each in settings if SECRET_NAME.search(each["name"])]
    if url := _URL.fullmatch(value):
        parts += _parts_of_url(url)
    elif len(settings) < 2 or not parts:
        parts.append(value)
    parts += [unquote(part) for part in parts]
    return [part for part in dict.fromkeys(parts) if part]


def looks_random(word: str) -> bool:
    """Return whether a run of letters and digits is unlikely to be an ordinary word or number."""
    if len(word) > _LONGEST_ORDINARY_WORD:
        return True
    if word.isdigit():
        return False
    return not (word.isalpha() and (word.islower() or word.isupper() or word.istitle()))


def _parts_of_url(url: re.Match[str]) -> list[str]:
    spans = secret_spans(url[0])
    if spans and "password" in spans:
        parts = [url[0][start:end] for start, end in spans.values()]
    else:
        parts = [url["password"] or ""]
    # A webhook's token can be its user, a piece of its path, or stand in the place of its host.
    pieces = _URL_PIECE.findall(url["rest"])
    if not url["password"]:
        pieces.append(url["user"] or "")
        if not re.search(r"[.:]", url["host"]):
            pieces.append(url["host"])
    return parts + [piece for piece in pieces if _is_token(piece)]


def _is_token(piece: str) -> bool:
    words = re.findall(r"[^\W_]{4,}", piece)  # four or more letters and digits
    return len(piece) >= _SHORTEST_TOKEN and any(map(looks_random, words))
