"""Nodes that hold a place in the graph for work that Dawnline cannot do."""

import shlex
from typing import Any

from dawnline.core.plain_text import one_line
from dawnline.core.project.importers.escaping import as_command


def placeholder_keys(cause: str) -> dict[str, Any]:
    """It fails if someone resumes it: a virtual node would succeed, and release its children."""
    message = shlex.quote(one_line(f"Placeholder: {cause}").replace("'", ""))
    return {
        "paused": True,
        "shell": as_command(f"echo {message} >&2\nexit 1\n"),
        "retries": 0,
        "retry_delay": "",
    }
