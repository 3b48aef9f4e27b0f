"""Writing foreign text into project files so that none of it is taken for an expression."""

import re
from collections.abc import Collection

from dawnline.core.errors import UsageError
from dawnline.core.project.expressions import Name, check_name, parse_expression
from dawnline.core.project.references import ENV_REFERENCE, shown
from dawnline.core.project.shell_text import QUOTING

_QUOTING_OR_REFERENCE = re.compile(f"{QUOTING.pattern} | (?P<bare>{ENV_REFERENCE.pattern})", QUOTING.flags)


def as_command(text: str) -> str:
    """A `shell` keeps `${name}` for the shell; only `$${` and `${env:` are ours."""
    return re.sub(r"(?<=\$)\$\{|\$\{(?=env:)", "$${", text)


def as_script(command: str) -> str:
    """For a shell that Dawnline does not start itself: each `${env:NAME}` becomes the plain variable."""

    def respelt(piece: re.Match[str]) -> str:
        text = piece[0]
        if not ENV_REFERENCE.search(text):
            return text
        if piece["single"]:
            parts = enumerate(ENV_REFERENCE.split(text[1:-1]))
            return "".join(f'"${{{part}}}"' if n % 2 else f"'{part}'" for n, part in parts if part)
        return ENV_REFERENCE.sub(r'"${\1}"' if piece["bare"] else r"${\1}", text)

    return shown(_QUOTING_OR_REFERENCE.sub(respelt, command))


def as_value(text: str, known: Collection[str]) -> str | None:
    """For `params` and `env`. None if it cannot be written there: a bare `$bizdate` has no escape."""
    escaped = re.sub(r"\$(?=[{\[])", "$$", text)
    try:
        names = [part for part in parse_expression(escaped) if isinstance(part, Name)]
        for part in names:
            check_name(part, ())
    except UsageError:
        return None
    return None if any(part.name in known for part in names) else escaped
