"""Defines a Python task as a deploy stores it. A new field needs a default."""

from dataclasses import dataclass
from typing import Literal

from dawnline.core.model.task import Task


@dataclass(frozen=True, slots=True)
class PythonTask(Task):
    """Holds a Python file, with the text that it had at the deploy."""

    file: str
    text: str
    kind: Literal["python"] = "python"
    interpreter: str | None = None  # a path or a program's name, as the node writes it
