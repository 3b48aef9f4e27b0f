"""Builds placeholder nodes, which keep a place in the graph for work that Dawnline cannot do."""

import shlex
from typing import Any

from dawnline.core.common.plain_text import one_line
from dawnline.core.importers.escaping import as_command


def placeholder_keys(cause: str) -> dict[str, Any]:
    """Return a placeholder's keys. It fails if it is resumed, so that its children do not start."""
    message = shlex.quote(one_line(f"Placeholder: {cause}").replace("'", ""))
    return {
        "paused": True,
        "shell": as_command(f"echo {message} >&2\nexit 1\n"),
        "retries": 0,
        "retry_delay": "",
    }
