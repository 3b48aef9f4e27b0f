"""Defines a SQL task as a deploy stores it. A new field needs a default."""

from dataclasses import dataclass
from typing import Literal

from dawnline.core.model.task import Task


@dataclass(frozen=True, slots=True)
class SqlTask(Task):
    """Holds a SQL script. `file` is None if the text is written in the workflow file."""

    connection: str
    text: str
    file: str | None = None
    kind: Literal["sql"] = "sql"
    result: bool = False  # whether each column of the last query is a result

    @property
    def connections(self) -> tuple[str, ...]:
        return (self.connection,)
