"""What a comparison is given: all that it needs, with no secret in it. An attempt's scratch file holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from dawnline.core.errors import DawnlineError
from dawnline.core.project.compare_definitions import CompareTask
from dawnline.core.project.definitions import Connection
from dawnline.core.tasks.compare.crashes import with_public_exit_codes
from dawnline.core.tasks.job import Job
from dawnline.core.tasks.python import exec_python


@dataclass(frozen=True, slots=True)
class CompareWork:
    task: CompareTask
    connections: dict[str, Connection]
    values: dict[str, str]
    node: str
    instance: str
    timezone: str
    log: str | None  # beside which the report is kept

    @classmethod
    def of(cls, task: CompareTask, job: Job) -> "CompareWork":
        for name in task.connections:
            if name not in job.settings.connections:
                raise DawnlineError(f"dawnline.yaml has no connection named {name}")
        connections = {name: job.settings.connections[name] for name in task.connections}
        return cls(task, connections, job.values, job.node.name, job.instance, job.node.timezone, job.log)

    def to_json(self) -> bytes:
        return TypeAdapter(CompareWork).dump_json(self)

    @classmethod
    def from_json(cls, text: bytes) -> "CompareWork":
        return TypeAdapter(cls).validate_json(text)


def script_for(task: CompareTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
    scratch.write_bytes(CompareWork.of(task, job).to_json())
    return with_public_exit_codes(exec_python("-m", "dawnline.core.tasks.compare.process", str(scratch)))
