"""Turns a job into the bash script, the arguments and the environment that do its work."""

import os
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.common.command_hints import ENVIRONMENT_VARIABLE
from dawnline.core.common.env_references import resolve_env_references
from dawnline.core.common.errors import DawnlineError
from dawnline.core.common.expressions import RESULT_PREFIX
from dawnline.core.common.limits import PROCESS_VALUE_BYTES
from dawnline.core.common.outside_data import has_data
from dawnline.core.interfaces.task_kind import WarmStart, task_kind
from dawnline.core.model.instance import FULL_REFRESH
from dawnline.core.model.job import Job
from dawnline.core.scheduling.parameters import environment_values
from dawnline.core.tasks.result_file import ResultFile


@dataclass(frozen=True, slots=True)
class Command:
    """Says how to start a task. `arguments` and `environment` may hold secrets: never store or log them."""

    script: str
    arguments: tuple[str, ...]
    environment: dict[str, str]
    warm_start: WarmStart | None = None


def command_for(job: Job, scratch: Path) -> Command:
    """Return the job's command. This may write the file `scratch`, which must last as long as the attempt."""
    node = job.node
    values = _with_secrets(job.values)
    environment = _environment(job, values, scratch)
    kind = task_kind(node.kind)
    arguments = tuple(values[name] for name in node.params)
    try:
        if node.runs_on:
            return _watcher_command(job, scratch, arguments, environment)
        script = kind.script(node.task, job, scratch, ChainMap(environment, os.environ))
        warm_start = kind.warm_start(node.task, job)
    except DawnlineError:
        raise
    except OSError as error:
        raise DawnlineError(f"cannot write {scratch}: {error.strerror}") from error
    except Exception as error:  # A mistake in another package's kind must not stop the engine.
        raise DawnlineError(f"the task kind {node.kind!r} failed with {type(error).__name__}") from error
    return Command(script, arguments, environment, warm_start)


def _watcher_command(
    job: Job, scratch: Path, arguments: tuple[str, ...], environment: dict[str, str]
) -> Command:
    """Return the command of the process that runs the task on its host, and watches it."""
    from dawnline.core.tasks.hosted.request import WATCHER_MODULE, prepare_watcher
    from dawnline.core.tasks.python.script import exec_python

    variables, warm_start = prepare_watcher(job, scratch, arguments, environment)
    return Command(exec_python("-m", WATCHER_MODULE, str(scratch)), (), variables, warm_start)


def environment_for(job: Job, attempt_file: Path) -> dict[str, str]:
    """Return the variables that a job's process gets. They may hold secrets: never store or log them."""
    if job.node.runs_on:
        return {}  # The task's variables are meant for its host.
    return _environment(job, _with_secrets(job.values), attempt_file)


def _environment(job: Job, values: dict[str, str], attempt_file: Path) -> dict[str, str]:
    node = job.node
    environment = {
        "PYTHONUNBUFFERED": "1",
        **values,
        **(_with_secrets(environment_values(node, job.values, job.scheduled)) if node.env else {}),
        "DAWNLINE_NODE": node.name,
        "DAWNLINE_INSTANCE": job.instance,
        "DAWNLINE_ATTEMPT": str(job.attempt),
        "DAWNLINE_RESULT": ResultFile(attempt_file).path,
        "DAWNLINE_PYTHON": sys.executable,
    }
    if job.settings.environment:  # A task that calls `dawnline` must stay in its environment.
        environment[ENVIRONMENT_VARIABLE] = job.settings.environment
    _check_value_sizes(environment)
    return environment


def _check_value_sizes(environment: Mapping[str, str]) -> None:
    """Refuse a value that is too large for an environment variable.

    `validate` checks this too, but it cannot know a `${env:NAME}` or a value that is given later.
    """
    if sum(map(len, environment.values())) < PROCESS_VALUE_BYTES // 8:  # A character has at most 4 bytes.
        return
    for name, value in environment.items():
        size = len(os.fsencode(value))
        most = PROCESS_VALUE_BYTES - len(f"{name}=")
        if size > most:
            raise DawnlineError(
                f"the value of {name} has {size:,} bytes, but a task can be given at most {most:,}"
            )


def _with_secrets(values: dict[str, str]) -> dict[str, str]:
    return {
        name: resolve_env_references(text, os.environ) if "$" in text or has_data(text) else text
        for name, text in values.items()
        # A task gets a result only through its params and its `env`.
        if not name.startswith(RESULT_PREFIX) and name != FULL_REFRESH
    }
