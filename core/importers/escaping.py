"""Escapes imported text, so that Dawnline does not read any of it as an expression."""

import re
from collections.abc import Collection
from itertools import zip_longest

from dawnline.core.common.env_references import ENV_REFERENCE, for_display
from dawnline.core.common.errors import UsageError
from dawnline.core.common.expressions import NameExpression, check_name, parse_expression
from dawnline.core.common.shell_quotes import QUOTING

_QUOTING_OR_REFERENCE = re.compile(f"{QUOTING.pattern} | (?P<bare>{ENV_REFERENCE.pattern})", QUOTING.flags)


def split_at_references(text: str) -> list[tuple[str, str]]:
    """Return each piece of plain text with the variable after it: `a${env:X}b` gives (a, X) and (b, "")."""
    parts = ENV_REFERENCE.split(text)  # Plain texts and variables alternate in this list.
    return list(zip_longest(parts[::2], parts[1::2], fillvalue=""))


def escape_for_shell_key(text: str) -> str:
    """Escape text for a node's `shell` key, in which Dawnline reads only `$${`, `${env:` and `${result:`."""
    # Add one $ to each of them. In bash, ${result:0:3} is a part of a variable.
    return re.sub(r"(?<=\$)\$\{|\$\{(?=env:|\s*result:)", "$${", text)


def with_shell_variables(command: str) -> str:
    """Turn each `${env:NAME}` into a plain variable, for a shell that Dawnline does not start itself."""

    def with_plain_variables(piece: re.Match[str]) -> str:
        text = piece[0]
        if not ENV_REFERENCE.search(text):
            return text
        if piece["single"]:
            # The shell expands nothing in single quotes, so 'a${env:X}b' becomes 'a'"${X}"'b'.
            requoted = ""
            for plain_text, variable in split_at_references(text[1:-1]):
                if plain_text:
                    requoted += f"'{plain_text}'"
                if variable:
                    requoted += f'"${{{variable}}}"'
            return requoted
        # A variable outside all quotes gets double quotes, so that the shell does not split its value.
        return ENV_REFERENCE.sub(r'"${\1}"' if piece["bare"] else r"${\1}", text)

    # Dawnline will not unescape this text when the task runs, so `for_display` turns each $${ into ${ here.
    return for_display(_QUOTING_OR_REFERENCE.sub(with_plain_variables, command))


def escape_for_value(text: str, known: Collection[str]) -> str | None:
    """Escape text for `params` or `env`. `known` holds the names of the parameters that exist.

    Return None if that is impossible. For example, there is no way to escape `$bizdate`.
    """
    escaped = re.sub(r"\$(?=[{\[])", "$$", text)  # ${ becomes $${, and $[ becomes $$[.
    try:
        names = [part for part in parse_expression(escaped) if isinstance(part, NameExpression)]
        for part in names:
            check_name(part, known=())  # This raises UsageError for a name that looks like a built-in.
    except UsageError:
        return None
    return None if any(part.name in known for part in names) else escaped
