"""Defines an attempt as it is stored."""

from typing import NamedTuple

from dawnline.core.model.states import AttemptCause, State


class Attempt(NamedTuple):
    """One try to run an instance. It is committed before anything starts."""

    instance: int  # the instance's key
    number: int
    state: State
    cause: AttemptCause
    request: int | None  # the request that led to it
    version: int  # the version of the definitions that it runs
    started: float
    log: str | None  # its path below the state folder
    handle: str | None  # the text by which its executor finds it again; None if it has no process
    finished: float | None = None
    exit_code: int | None = None
    reason: str | None = None
    worker: str | None = None  # in a shared database: the worker that has claimed it
    folder: str | None = None  # that worker's state folder
    # Its parameter values and the results that it read, as JSON; None if an earlier release stored it.
    # A loop has null for a result that was missing.
    values: str | None = None
    result: str | None = None  # what the task returned, as JSON: a list of texts for each name
    executor: str | None = None  # the executor's type; None without a process, or from an earlier release

    @property
    def has_process(self) -> bool:
        return self.handle is not None
