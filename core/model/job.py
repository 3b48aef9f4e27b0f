"""Defines the job that an executor is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.model.definitions import Node, Settings


@dataclass(frozen=True, slots=True)
class Job:
    """Holds everything that one attempt needs to know in order to do its work."""

    root: Path  # the project folder, where the task runs
    settings: Settings
    node: Node
    instance: str  # its id
    scheduled: int  # seconds since the epoch
    attempt: int
    values: dict[str, str]  # built-ins, variables, parameters and results, with `${env:NAME}` unresolved
    log: str | None = None  # its path, for a task that keeps files beside it
    # It takes a digest from `settings.folders`, and returns where those files are on this machine.
    find_folder: Callable[[str], Path] | None = None
