"""Passes a task from the executor to its watcher, through the scratch file and the environment.

The task's variables are meant for the host. A `PATH` or a `PYTHONHOME` among them would break the watcher,
so they reach it under other names.
"""

import json
import os
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.interfaces.task_host import HostedTask
from dawnline.core.interfaces.task_kind import WarmStart, task_kind
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job

WATCHER_MODULE = "dawnline.core.tasks.hosted.process"
_VARIABLE_PREFIX = "DAWNLINE_SEND_VARIABLE_"
_ARGUMENT_PREFIX = "DAWNLINE_SEND_ARGUMENT_"
_ONLY_FOR_THIS_MACHINE = ("DAWNLINE_RESULT", "DAWNLINE_PYTHON")


@dataclass(frozen=True, slots=True)
class WatchRequest:
    """Tells the watcher what to run, and where. The scratch file holds it, so it has no secret."""

    connection: Connection
    node: str
    script: str
    argument_count: int
    max_log: int
    log: str | None

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "WatchRequest":
        fields = json.loads(path.read_text())
        return cls(**fields | {"connection": Connection(**fields["connection"])})

    def take_task(self) -> HostedTask:
        """Return the task. Its values leave this process's environment, so that no child inherits them."""
        arguments = [os.environ.pop(f"{_ARGUMENT_PREFIX}{number}") for number in range(self.argument_count)]
        names = [name for name in os.environ if name.startswith(_VARIABLE_PREFIX)]
        variables = {name.removeprefix(_VARIABLE_PREFIX): os.environ.pop(name) for name in names}
        return HostedTask(self.node, self.script, tuple(arguments), variables, self.max_log)


def prepare_watcher(
    job: Job, scratch: Path, arguments: Sequence[str], environment: Mapping[str, str]
) -> tuple[dict[str, str], WarmStart]:
    """Write the scratch file. Return the watcher's variables, which may hold secrets, and its warm start."""
    node = job.node
    connection = job.settings.connections.get(node.runs_on or "")
    if connection is None:
        raise DawnlineError(f"dawnline.yaml has no connection named {node.runs_on}")
    for text in connection.settings.values():
        resolve_env_references(text, os.environ)  # This raises an error if a variable is not set.
    script = task_kind(node.kind).hosted_script(node.task, job, ChainMap(dict(environment), os.environ))
    WatchRequest(connection, node.name, script.text, len(arguments), node.max_log, job.log).write(scratch)
    sent = {name: os.environ[name] for name in script.variables if name in os.environ}
    sent |= {name: text for name, text in environment.items() if name not in _ONLY_FOR_THIS_MACHINE}
    variables = {
        name: environment[name] for name in ("DAWNLINE_NODE", "DAWNLINE_INSTANCE", "DAWNLINE_ATTEMPT")
    }
    variables |= {f"{_VARIABLE_PREFIX}{name}": text for name, text in sent.items()}
    variables |= {f"{_ARGUMENT_PREFIX}{number}": text for number, text in enumerate(arguments)}
    return variables, WarmStart(WATCHER_MODULE, (connection.type,))
