"""Makes the script of a SQL task. It starts a separate process, so that no query runs in the engine."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job
from dawnline.core.sql.parameters import names_in
from dawnline.core.tasks.python.script import exec_python
from dawnline.core.tasks.sql.definition import SqlTask


@dataclass(frozen=True, slots=True)
class SqlWork:
    """Tells the process what to run. The scratch file holds it, so every secret stays a reference."""

    connection: Connection
    text: str
    source: str  # the file or node to which line numbers refer
    values: dict[str, str]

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
    names = names_in(task.text, CONNECTORS[connection.type].dialect)
    references = [f"${{{name}}}" for name, _ in names if name.startswith("env:")]
    for text in (*references, *connection.settings.values()):
        resolve_env_references(text, environment)  # This raises an error if a variable is not set.
    SqlWork(connection, task.text, task.file or f"<sql of {job.node.name}>", job.values).write(scratch)
    return exec_python("-m", "dawnline.core.tasks.sql.process", str(scratch))
