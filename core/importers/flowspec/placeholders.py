"""Builds a placeholder: a paused node that takes the place of a DataWorks node which Dawnline cannot run."""

import shlex
from typing import Any

from dawnline.core.common.plain_text import one_line
from dawnline.core.importers.escaping import escape_for_shell_key


def placeholder_keys(cause: str) -> dict[str, Any]:
    """Return a placeholder's keys. It fails if it is resumed, so that its children do not start."""
    message = shlex.quote(one_line(f"Placeholder: {cause}").replace("'", ""))
    return {
        "paused": True,
        "shell": escape_for_shell_key(f"echo {message} >&2\nexit 1\n"),
        "retries": 0,
        "retry_delay": "",  # An empty value is not written to the file.
    }
