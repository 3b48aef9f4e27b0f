"""From a job to the bash script that does its work."""

import os
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dawnline.core.errors import DawnlineError
from dawnline.core.planning.parameters import environment_values
from dawnline.core.project.limits import PROCESS_VALUE_BYTES
from dawnline.core.project.references import reveal
from dawnline.core.tasks import python, shell, sql
from dawnline.core.tasks.compare import work as comparison
from dawnline.core.tasks.job import Job

# Each is given the task, its job, its scratch file and the whole environment that it will see.
_SCRIPTS: dict[str, Callable[[Any, Job, Path, Mapping[str, str]], str]] = {
    "shell": shell.script_for,
    "python": python.script_for,
    "sql": sql.script_for,
    "compare": comparison.script_for,
}


@dataclass(frozen=True, slots=True)
class Command:
    """`arguments` and `environment` may hold resolved secrets: neither is to be stored or logged."""

    script: str
    arguments: tuple[str, ...]
    environment: dict[str, str]


def command_for(job: Job, scratch: Path) -> Command:
    """May write the file `scratch`, which must then last as long as the attempt."""
    node = job.node
    if node.task is None or node.kind not in _SCRIPTS:
        raise DawnlineError(f"{node.name} is a {node.kind} node, so it has nothing to run")
    values = _revealed(job.values)
    environment = {
        "PYTHONUNBUFFERED": "1",
        **values,
        **(_revealed(environment_values(node, job.values, job.scheduled)) if node.env else {}),
        "DAWNLINE_NODE": node.name,
        "DAWNLINE_INSTANCE": job.instance,
        "DAWNLINE_ATTEMPT": str(job.attempt),
        "DAWNLINE_PYTHON": sys.executable,
    }
    _refuse_large_values(environment)
    try:
        script = _SCRIPTS[node.task.kind](node.task, job, scratch, ChainMap(environment, os.environ))
    except OSError as error:
        raise DawnlineError(f"cannot write {scratch}: {error.strerror}") from error
    return Command(script, tuple(values[name] for name in node.params), environment)


def _refuse_large_values(environment: Mapping[str, str]) -> None:
    """`validate` cannot know the size of a `${env:NAME}`, or of a value that is given later."""
    for name, value in environment.items():
        size = len(os.fsencode(value))
        most = PROCESS_VALUE_BYTES - len(f"{name}=")
        if size > most:
            raise DawnlineError(
                f"the value of {name} has {size:,} bytes, but a task can be given at most {most:,}"
            )


def _revealed(values: dict[str, str]) -> dict[str, str]:
    return {name: reveal(text, os.environ) if "$" in text else text for name, text in values.items()}
