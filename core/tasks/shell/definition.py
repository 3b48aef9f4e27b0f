"""Defines a shell task as a deploy stores it. A new field needs a default."""

from dataclasses import dataclass
from typing import Literal

from dawnline.core.model.task import Task


@dataclass(frozen=True, slots=True)
class ShellTask(Task):
    """Holds a command for bash."""

    command: str
    kind: Literal["shell"] = "shell"
