"""Passes a comparison to its process, through the attempt's scratch file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from dawnline.core.common.errors import DawnlineError, UsageError
from dawnline.core.model.definitions import Connection
from dawnline.core.model.job import Job
from dawnline.core.tasks.compare.crashes import with_public_exit_codes
from dawnline.core.tasks.compare.definition import CompareTask
from dawnline.core.tasks.python.script import exec_python


@dataclass(frozen=True, slots=True)
class CompareWork:
    """Everything that one comparison needs. It holds references to secrets, and never the secrets."""

    task: CompareTask
    connections: dict[str, Connection]
    values: dict[str, str]
    node: str
    instance: str
    timezone: str
    log: str | None  # the path of the attempt's log; the report is saved beside it

    @classmethod
    def of(cls, task: CompareTask, job: Job) -> "CompareWork":
        for name in task.connections:
            if name not in job.settings.connections:
                raise DawnlineError(f"dawnline.yaml has no connection named {name}")
        connections = {name: job.settings.connections[name] for name in task.connections}
        return cls(task, connections, job.values, job.node.name, job.instance, job.node.timezone, job.log)

    def to_json(self) -> bytes:
        return json_adapter().dump_json(self)

    @classmethod
    def from_json(cls, text: bytes) -> "CompareWork":
        return json_adapter().validate_json(text)


@cache
def json_adapter() -> TypeAdapter[CompareWork]:
    """Return the converter between a CompareWork and JSON. Building it takes longer than using it."""
    return TypeAdapter(CompareWork)


def comparison_of(job: Job) -> CompareTask:
    """Return the job's task, or refuse a node that is not a comparison."""
    if not isinstance(job.node.task, CompareTask):
        raise UsageError(
            f"{job.node.name} is not a comparison, but {job.node.kind}; `dawnline test` runs any node"
        )
    return job.node.task


def script_for(task: CompareTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    """Write the request to the scratch file, and return the shell script that runs it."""
    scratch.write_bytes(CompareWork.of(task, job).to_json())
    return with_public_exit_codes(exec_python("-m", "dawnline.core.tasks.compare.process", str(scratch)))
