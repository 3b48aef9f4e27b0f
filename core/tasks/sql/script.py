"""Makes the script of a SQL task. It starts a separate process, so that no query runs in the engine."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.expressions import RESULT_PREFIX
from dawnline.core.common.outside_data import ValuePiece, has_data, mark_data, split_data
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import environment_values
from dawnline.core.sql.parameters import SqlValue, names_in
from dawnline.core.tasks.python.script import exec_python
from dawnline.core.tasks.sql.definition import SqlTask


@dataclass(frozen=True, slots=True)
class SqlWork:
    """Tells the process what to run. The scratch file holds it, so every secret stays a reference."""

    connection: Connection
    text: str
    source: str  # the file or node to which line numbers refer
    values: dict[str, str]
    # For each environment variable that holds outside data: the length of each piece, and whether it is data.
    pieces: dict[str, list[tuple[int, bool]]] = field(default_factory=dict)
    returns_result: bool = False

    def value_of(self, variable: str) -> SqlValue:
        """Return a variable of this process's environment, in pieces if it holds outside data."""
        text = os.environ[variable]
        if variable not in self.pieces:
            return text
        found = []
        for length, is_data in self.pieces[variable]:
            found.append(ValuePiece(text[:length], is_data))
            text = text[length:]
        return tuple(found)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "SqlWork":
        fields = json.loads(path.read_text())
        return cls(**fields | {"connection": Connection(**fields["connection"])})


def script_for(task: SqlTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    connection = job.settings.connections.get(task.connection)
    if connection is None:
        raise DawnlineError(f"dawnline.yaml has no connection named {task.connection}")
    names = names_in(task.text, CONNECTORS[connection.type].dialect_for(connection.settings))
    references = [f"${{{name}}}" for name, _ in names if name.startswith("env:")]
    for text in (*references, *connection.settings.values()):
        resolve_env_references(text, environment)  # This raises an error if a variable is not set.
    source = task.file or f"<sql of {job.node.name}>"
    values = {name: text for name, text in job.values.items() if not name.startswith(RESULT_PREFIX)}
    # The process gets its values in the environment, where an entry of `env` wins over a parameter.
    variables = (
        values
        | environment_values(job.node, job.values, job.scheduled)
        | {"DAWNLINE_INSTANCE": _marked_id(job)}
    )
    SqlWork(connection, task.text, source, values, _piece_lengths(variables), task.result).write(scratch)
    return exec_python("-m", "dawnline.core.tasks.sql.process", str(scratch))


def _marked_id(job: Job) -> str:
    """Return the instance's id. The id of a loop's item holds the item, so it is outside data."""
    return job.instance if job.node.for_each is None else mark_data(job.instance)


def _piece_lengths(variables: Mapping[str, str]) -> dict[str, list[tuple[int, bool]]]:
    resolve = partial(resolve_env_references, environ=os.environ)
    return {
        name: [(len(piece.text), piece.is_data) for piece in split_data(text, resolve)]
        for name, text in variables.items()
        if has_data(text)
    }
