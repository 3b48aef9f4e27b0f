"""Writing foreign text into project files so that none of it is taken for an expression."""

import re
from collections.abc import Collection

from dawnline.core.errors import UsageError
from dawnline.core.project.expressions import Name, check_name, parse_expression


def as_command(text: str) -> str:
    """A `shell` keeps `${name}` for the shell; only `$${` and `${env:` are ours."""
    return re.sub(r"(?<=\$)\$\{|\$\{(?=env:)", "$${", text)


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
