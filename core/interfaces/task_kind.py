"""Defines the interface of a task kind, and the registry that finds a kind by its name."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from dawnline.core.common.errors import DawnlineError, RefusedError
from dawnline.core.interfaces.registry import Registry
from dawnline.core.model.job import Job
from dawnline.core.model.task import VIRTUAL, PolledTask, Task, UnavailableTask

Definition = TypeVar("Definition", bound=Task)


class SourceText(NamedTuple):
    """Holds the code that a task runs, with the heading under which it is shown."""

    heading: str
    text: str


class ResultList(NamedTuple):
    """Names a result that the details show as a list of its own, such as the tests that failed."""

    name: str
    heading: str
    is_failure: bool  # If not, its values are warnings.


class HostedScript(NamedTuple):
    """Holds a bash script for another host or a container, where Dawnline is not installed."""

    text: str  # It may create files whose paths begin with `$DAWNLINE_RESULT`.
    variables: tuple[str, ...] = ()  # the names of the engine's environment variables that it needs


class WarmStart(NamedTuple):
    """Says how a task can start as a fork of a warm process, which has already imported its code.

    The warm process imports `module`, and calls its `prepare(*arguments)`, which must start no thread. Each
    attempt then calls `main(scratch)` in a process of its own, and exits with the code that it returns. If
    the module has `public_exit_code(code)`, the wrapper passes the code of any end through that function.
    """

    module: str
    arguments: tuple[str, ...] = ()  # They appear on a command line, so they must hold no secret.
    idle_seconds: float = 10  # The warm process ends after this long without a new attempt.
    interpreter: str | None = None  # another Python than Dawnline's own, in which Dawnline is not installed
    variables: tuple[str, ...] = ()  # the names of the attempt's variables that `prepare` needs

    def __str__(self) -> str:
        return " ".join((self.module, *self.arguments))


class TaskKind(ABC, Generic[Definition]):
    """Describes one sort of task, and makes the script that runs it.

    Most commands import the module that defines a kind. That module must therefore import little, and
    import the rest inside the methods that need it.
    """

    description: str  # one sentence, which an editor shows beside the kind's key
    definition: type[Definition]  # the dataclass that a deploy stores
    reader: str  # `module:attribute` of the TaskReader that reads the kind's keys in a workflow file
    # If this is true, the kind's key is at the top of a workflow file, and `reader` names a NodeGenerator.
    generates_nodes = False
    title = "Task"  # the heading above `facts`

    does_work = True  # If not, an instance succeeds when its parents have, with no attempt and no log.
    leaves_report = False  # An attempt writes a comparison report beside its log, at `Job.log`.
    result_lists: tuple[ResultList, ...] = ()
    logs_code = False  # Its log ends with the code that really ran, which `code_in_log` finds.
    facts_in_show = False  # `dawnline show` prints the facts too, not only the console.
    obeys_strict_shell = False  # Its task is the user's own bash script, to which `strict_shell` applies.
    obeys_interpreter = False  # Its reader uses the node's `interpreter`.
    can_be_hosted = False  # It has a `hosted_script`, so its nodes may have `runs_on`.
    has_independent_keys = False  # After a mistake in one of its keys, its other keys are still checked.

    @property
    def is_polled(self) -> bool:
        """Return whether the engine probes the task until it is ready, instead of starting a process."""
        return issubclass(self.definition, PolledTask)

    @property
    def takes_slot(self) -> bool:
        """Return whether an attempt runs as a process, and so takes a slot in a pool."""
        return self.does_work and not self.is_polled

    @abstractmethod
    def keys(self) -> Any:
        """Return the type of the value under the kind's key in a node: a Section, or a type of text."""

    def is_whole_task(self, keys: Collection[str]) -> bool:
        """Return whether these keys, in a workflow's `defaults`, give a task to the nodes that have none.

        If not, they only complete the nodes of this kind, as `sql: {connection: shop}` does.
        """
        return False

    @abstractmethod
    def script(self, task: Definition, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        """Return the bash script that does the work of one attempt.

        The script runs with `environment`. This method may write the file `scratch`, which lasts as long
        as the attempt. It raises DawnlineError if the attempt cannot start.
        """

    def warm_start(self, task: Definition, job: Job) -> WarmStart | None:
        """Return a quicker way to do exactly what `script` does, if there is one.

        It is called after `script`. The script is still used whenever a fork is not possible.
        """
        return None

    def hosted_script(self, task: Definition, job: Job, environment: Mapping[str, str]) -> HostedScript:
        """Return the script that takes the place of `script` if the node has `runs_on`."""
        raise DawnlineError(f"a {task.kind} task cannot run on another host")

    def can_full_refresh(self, task: Definition) -> bool:
        """Return whether a rerun or a trigger may ask the task to rebuild its table from nothing.

        `Job.values` then has the key FULL_REFRESH.
        """
        return False

    def rerun_side_effect(self, task: Definition, *, full_refresh: bool) -> str | None:
        """Return what a rerun breaks if the descendants do not run again too, for the preview."""
        return None

    def facts(self, task: Definition) -> list[tuple[str, str]]:
        """Return labels and values for a details screen. A blank label continues the line above."""
        return []

    def source_text(self, task: Definition) -> SourceText | None:
        """Return the code that the task runs, if it has any."""
        return None

    def code_in_log(self, log_end: str) -> list[SourceText]:
        """Return the code that an attempt has really run, from the end of its log. Problems come first."""
        return []

    def files(self, task: Definition) -> tuple[str, ...]:
        """Return the project's files whose text is in the definition. An edit to one needs a deploy."""
        return ()

    def why_no_results(self, task: Definition) -> str | None:
        """Return why the task never writes to `$DAWNLINE_RESULT`, or None if it may."""
        return None

    def output_connection(self, task: Definition) -> str | None:
        """Return the connection that holds the tables which the task writes, if it has one."""
        return None


TASK_KINDS: Registry[TaskKind[Any]] = Registry(
    "task kind",
    "dawnline.task_kinds",
    {
        "shell": "dawnline.core.tasks.shell.kind:SHELL",
        "python": "dawnline.core.tasks.python.kind:PYTHON",
        "sql": "dawnline.core.tasks.sql.kind:SQL",
        "check": "dawnline.core.tasks.check.kind:CHECK",
        "compare": "dawnline.core.tasks.compare.kind:COMPARE",
        "dbt": "dawnline.core.tasks.dbt.kind:DBT",
    },
)


class _VirtualKind(TaskKind[Any]):
    """Stands in for the kind of a node that has no task."""

    definition = type(None)
    does_work = False

    def keys(self) -> Any:
        return None

    def script(self, task: Any, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        raise DawnlineError(f"{job.node.name} is a virtual node, so it has nothing to run")


class UnavailableKind(TaskKind[UnavailableTask]):
    """Stands in for a stored kind whose package is missing or broken. Only the nodes of that kind fail."""

    definition = UnavailableTask

    def __init__(self, cause: str) -> None:
        self.cause = cause

    def keys(self) -> Any:
        return None

    def script(self, task: UnavailableTask, job: Job, scratch: Path, environment: Mapping[str, str]) -> str:
        raise DawnlineError(f"{self.cause}; install its package, then restart the engine and its workers")

    def facts(self, task: UnavailableTask) -> list[tuple[str, str]]:
        return [("Problem", self.cause)]


@cache
def task_kind(name: str) -> TaskKind[Any]:
    """Return the kind with a stored name. Unlike TASK_KINDS, this never fails for an unknown name."""
    if name == VIRTUAL:
        return _VirtualKind()
    if name not in TASK_KINDS:
        return UnavailableKind(f"the task kind {name!r} is not installed")
    try:
        return TASK_KINDS[name]
    except RefusedError as error:
        return UnavailableKind(str(error))


def built_in_kinds(*, generate_nodes: bool) -> list[str]:
    """Return the names of the kinds that generate nodes, or else of those that are a key of a node."""
    return [
        name for name in TASK_KINDS.built_in_names() if TASK_KINDS[name].generates_nodes == generate_nodes
    ]


def is_node_key(name: str) -> bool:
    """Return whether a task kind has this name, and is written in a node. This may search packages."""
    return name in TASK_KINDS and name not in built_in_kinds(generate_nodes=True)


def polled_kinds() -> list[str]:
    """Return the names of the kinds that are polled, for use in a query. Only built-in kinds can be."""
    return [name for name in TASK_KINDS.built_in_names() if TASK_KINDS[name].is_polled]
