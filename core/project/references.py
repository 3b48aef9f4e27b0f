"""`${env:NAME}` and the escape `$${`.

Definitions and parameter values keep both as written, so that they can be stored. A text is
revealed once, at the point of use.
"""

import re
from collections.abc import Mapping

from dawnline.core.errors import UsageError

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
ENV_REFERENCE = re.compile(r"(?<!\$)\$\{env:(\w+)\}")
NAME_MARK = re.compile(r"\$\$\{|\$\{([^{}\n]*)\}")
_MARK = re.compile(r"\$\$\{|\$\{env:([^}]*)(\}?)")


def check_references(text: str) -> str:
    """Returns the text, unless a `${env:` in it is malformed."""
    for mark in _MARK.finditer(text):
        if mark[1] is not None and not (mark[2] and VARIABLE_NAME.fullmatch(mark[1])):
            raise UsageError("write ${env:NAME}, with only letters, digits and _ in NAME")
    return text


def reveal(text: str, environ: Mapping[str, str]) -> str:
    """The text as a task needs it. The result may hold secrets: never store or show it."""

    def resolve(mark: re.Match[str]) -> str:
        name = mark[1]
        if name is None:
            return "${"
        if name not in environ:
            raise UsageError(f"the environment variable {name} is not set")
        return environ[name]

    return _MARK.sub(resolve, text)


def names_of(text: str) -> list[str]:
    """Each `${name}`. `${env:NAME}` is named "env:NAME"."""
    return [mark[1] for mark in NAME_MARK.finditer(text) if mark[1] is not None]


def fill(text: str, values: Mapping[str, str]) -> str:
    """Replaces each `${name}` in one pass. The result is still to be revealed or shown."""
    return NAME_MARK.sub(lambda mark: values.get(mark[1], mark[0]), text)


def shown(text: str) -> str:
    """The text for screens and JSON: unescaped, with `${env:NAME}` as written."""
    return text.replace("$${", "${")
