"""SQL tasks: a script handed to a process of its own, so that no query runs in the engine."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.errors import DawnlineError
from dawnline.core.project.definitions import Connection, SqlTask
from dawnline.core.project.references import reveal
from dawnline.core.project.sql_text import names_in
from dawnline.core.tasks.job import Job
from dawnline.core.tasks.python import exec_python


@dataclass(frozen=True, slots=True)
class SqlWork:
    """What the scratch file holds. References are unresolved throughout."""

    connection: Connection
    text: str
    source: str  # what line numbers refer to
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
    names = names_in(task.text, connection.type)
    references = [f"${{{name}}}" for name, _ in names if name.startswith("env:")]
    for text in (*references, *connection.settings.values()):
        reveal(text, environment)  # only to refuse an unset variable
    SqlWork(connection, task.text, task.file or f"<sql of {job.node.name}>", job.values).write(scratch)
    return exec_python("-m", "dawnline.core.tasks.sql_process", str(scratch))
