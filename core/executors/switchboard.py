"""The executor that an engine is given: checks go to the poller, and all else to processes."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from dawnline.core.dispatch.instance import Outcome
from dawnline.core.dispatch.states import State
from dawnline.core.executors.local import LocalExecutor
from dawnline.core.executors.poller import Poller
from dawnline.core.store import polls
from dawnline.core.store.attempts import Attempt
from dawnline.core.store.snapshot import Viewer
from dawnline.core.tasks.job import Job

if TYPE_CHECKING:
    from dawnline.core.executors.remote.delegate import Delegate
    from dawnline.core.executors.remote.keeper import Keeper


def keeper_for(viewer: Viewer) -> AbstractContextManager["Keeper | None"]:
    """With a shared database, an engine's host minds its machine's attempts, whether it leads or not."""
    if not viewer.database.is_shared:
        return nullcontext()
    from dawnline.core.executors.remote.keeper import Keeper

    return Keeper(viewer, in_engine=True)


def _processes_for(viewer: Viewer, epoch: int, keeper: "Keeper | None") -> "LocalExecutor | Delegate":
    if keeper is None:
        return LocalExecutor(viewer.folder, viewer.clock)
    from dawnline.core.executors.remote.delegate import Delegate

    return Delegate(viewer, epoch, keeper)


class Switchboard:
    """Without `probing`, checks are left as they are for the next engine, though they can be killed."""

    def __init__(self, viewer: Viewer, epoch: int, keeper: "Keeper | None", *, probing: bool) -> None:
        self._viewer, self._probing = viewer, probing
        self._processes, self._poller = _processes_for(viewer, epoch, keeper), Poller(viewer, epoch)
        self._checks: dict[int, int] = {}  # each one's attempt
        self._ended: list[tuple[int, Outcome]] = []

    @property
    def is_sweeping(self) -> bool:
        return self._processes.is_sweeping

    @property
    def trouble(self) -> str | None:
        return self._processes.trouble

    def serves(self, pool: str) -> bool:
        return self._processes.serves(pool)

    def start(self, attempt: Attempt, job: Job) -> None:
        if attempt.has_process:
            self._processes.start(attempt, job)
        else:
            self._checks[attempt.instance] = attempt.number
            self._poller.start(attempt, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool) -> None:
        key = attempt.instance
        if attempt.has_process:
            self._processes.adopt(attempt, job, stopping=stopping)
        elif stopping:
            self._end(key, State.KILLED)
        elif job.node.kind != "check":
            self._end(key, State.FAILED, "a deploy took its check away while it polled")
        else:
            self._checks[key] = attempt.number
            if self._probing:
                with self._viewer.database.read() as connection:
                    poll = polls.by_instances(connection, [key]).get(key)
                self._poller.start(attempt, job, poll if poll and poll.attempt == attempt.number else None)

    def stop(self, key: int) -> None:
        self._collect()
        if self._checks.pop(key, None):
            self._poller.stop(key)
            self._end(key, State.KILLED)
        else:
            self._processes.stop(key)

    def hurry(self, key: int) -> None:
        self._poller.hurry(key)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        self._collect()
        ended = self._processes.wait(0 if self._ended else seconds, doorbell)
        self._collect()
        ended, self._ended = ended + self._ended, []
        return ended

    def close(self) -> None:
        self._poller.close()
        self._processes.close()

    def _collect(self) -> None:
        while not self._poller.ended.empty():
            key, number, outcome = self._poller.ended.get()
            if self._checks.get(key) == number:
                del self._checks[key]
                self._ended.append((key, outcome))

    def _end(self, key: int, state: State, reason: str | None = None) -> None:
        self._ended.append((key, Outcome(state, self._viewer.clock.now(), reason=reason)))
