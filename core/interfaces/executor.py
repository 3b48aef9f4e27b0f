"""Defines what the engine needs of an executor, and lists the types of executor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from dawnline.core.interfaces.registry import Registry
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Settings
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job


class Executor(Protocol):
    """Runs attempts. It identifies an attempt by its instance's key, and reports its end exactly once."""

    @property
    def is_killing_processes(self) -> bool:
        """Whether it is still ending the processes of an attempt that was killed or will be reported lost."""

    @property
    def trouble(self) -> str | None:
        """The reason why it cannot start any attempt at the moment, or None."""

    def serves(self, pool: str) -> bool:
        """Return whether a live worker takes this pool's attempts. See `ExecutorType.needs_workers`."""

    def start(self, attempt: Attempt, job: Job) -> None:
        """Begin an attempt that has been committed."""

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool, may_start: bool) -> None:
        """Take over an earlier engine's attempt, or start it if it was never claimed.

        Without `may_start`, make sure that an unclaimed attempt never starts, and report that it never began.
        """

    def stop(self, key: int) -> None:
        """Kill an attempt. It is reported as ended once none of its processes is alive."""

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        """Return the key and the outcome of each attempt that has ended.

        Sleep until an attempt ends, the file descriptor `doorbell` is readable, or the real `seconds` pass.
        """

    def close(self) -> None:
        """Stop watching the attempts. They keep running."""


class EngineExecutor(Executor, Protocol):
    """The one executor that an engine talks to. It also runs checks, and follows deploys."""

    def configure(self, settings: Settings) -> None:
        """Take the live settings. The engine calls this first, and again after each deploy."""

    def hurry(self, key: int) -> None:
        """Probe a check now."""


@dataclass(frozen=True, slots=True)
class ExecutorType:
    """The registration of one value of `executor.type` in dawnline.yaml."""

    # Creates the executor for one engine, from an `executors.context.ExecutorContext`.
    open: Callable[[Any], Executor]
    # Returns the text by which the executor finds an attempt's work again, such as a container's name.
    # It is committed before the work starts, so the next engine has it even if this engine dies.
    new_handle: Callable[[Job], str]
    # If this is true, a pool has slots only while the executor `serves` it.
    needs_workers: bool = False


EXECUTORS: Registry[ExecutorType] = Registry(
    "executor",
    None,
    {
        "local": "dawnline.core.executors.local.registration:LOCAL",
        "celery": "dawnline.core.executors.celery.registration:CELERY",
    },
)
# This is not a field of `ExecutorType`, so that reading a project does not import an executor.
EXECUTORS_WITH_BROKER = ("celery",)
