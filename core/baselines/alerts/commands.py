"""Writes the commands that alert messages suggest."""

from shlex import join

from dawnline.core.model.definitions import Settings


def pasteable_command(root: str, settings: Settings, *words: str) -> str:
    """Return a command that acts on the alert's own project and environment, in any folder and shell."""
    environment = ["--env", settings.environment] if settings.environment else []
    return join(["dawnline", "-C", root, *environment, *words])
