"""Gives the environment for the programs through which a watcher reaches its host."""

import os

_ATTEMPT_VARIABLES = ("DAWNLINE_MARKER", "DAWNLINE_NODE", "DAWNLINE_INSTANCE", "DAWNLINE_ATTEMPT")


def client_environment() -> dict[str, str]:
    """Return this process's variables, without those by which a kill finds an attempt's processes.

    A kill must not end a link that other tasks share, or the process that supervises a container.
    """
    return {name: text for name, text in os.environ.items() if name not in _ATTEMPT_VARIABLES}
