"""Sends each check to the poller, and each other attempt to the executor of its type."""

from dawnline.core.executors.check_poller import CheckPoller
from dawnline.core.executors.context import ExecutorContext
from dawnline.core.interfaces.executor import EXECUTORS, Executor
from dawnline.core.model.attempt import Attempt
from dawnline.core.model.definitions import Settings
from dawnline.core.model.instance import Outcome
from dawnline.core.model.job import Job
from dawnline.core.model.states import State
from dawnline.core.store import polls

_EARLIER_POLL_SECONDS = 0.05  # how often to poll an executor that a deploy has replaced


class ExecutorRouter:
    """The executor that an engine talks to.

    New attempts go to the executor that the live version names. After a deploy has changed that,
    the earlier executor stays open until its last attempt has ended.
    """

    def __init__(self, context: ExecutorContext, *, probing: bool) -> None:
        """Without `probing`, running checks are left for the next engine, though they can be killed."""
        self._context = context
        self._probing = probing
        self._poller = CheckPoller(context.store, context.epoch)
        self._executors: dict[str, Executor] = {}  # the open ones, by type
        self._live_type = ""
        self._executor_types: dict[int, str] = {}  # the type that runs each attempt, by its instance's key
        self._checks: dict[int, int] = {}  # the number of each check's attempt, by its instance's key
        self._ended: list[tuple[int, Outcome]] = []

    @property
    def is_killing_processes(self) -> bool:
        return any(executor.is_killing_processes for executor in self._executors.values())

    @property
    def trouble(self) -> str | None:
        return self._executors[self._live_type].trouble

    def configure(self, settings: Settings) -> None:
        self._open(settings.executor)
        self._live_type = settings.executor

    def serves(self, pool: str) -> bool:
        return self._executors[self._live_type].serves(pool)

    def start(self, attempt: Attempt, job: Job) -> None:
        if attempt.has_process:
            self._assign(attempt).start(attempt, job)
        else:
            self._checks[attempt.instance] = attempt.number
            self._poller.start(attempt, job)

    def adopt(self, attempt: Attempt, job: Job, *, stopping: bool, may_start: bool) -> None:
        key = attempt.instance
        if attempt.has_process:
            self._assign(attempt).adopt(attempt, job, stopping=stopping, may_start=may_start)
        elif stopping:
            self._end_check(key, State.KILLED)
        elif job.node.polling is None:
            self._end_check(key, State.FAILED, "a deploy removed its check while it was polling")
        else:
            self._checks[key] = attempt.number
            if self._probing:
                with self._context.store.database.read() as connection:
                    poll = polls.by_instances(connection, [key]).get(key)
                is_of_this_attempt = poll is not None and poll.attempt == attempt.number
                self._poller.start(attempt, job, poll if is_of_this_attempt else None)

    def stop(self, key: int) -> None:
        self._collect_checks()
        if self._checks.pop(key, None):
            self._poller.stop(key)
            self._end_check(key, State.KILLED)
        elif key in self._executor_types:
            self._executors[self._executor_types[key]].stop(key)

    def hurry(self, key: int) -> None:
        self._poller.hurry(key)

    def wait(self, seconds: float, doorbell: int) -> list[tuple[int, Outcome]]:
        self._collect_checks()
        for earlier_type in self._executors.keys() - {self._live_type}:
            if earlier_type in self._executor_types.values():
                self._collect_attempts(earlier_type, 0, doorbell)
                seconds = min(seconds, _EARLIER_POLL_SECONDS)
            else:
                self._executors.pop(earlier_type).close()
        self._collect_attempts(self._live_type, 0 if self._ended else seconds, doorbell)
        self._collect_checks()
        ended = self._ended
        self._ended = []
        return ended

    def close(self) -> None:
        self._poller.close()
        for executor in self._executors.values():
            executor.close()

    def _open(self, executor_type: str) -> Executor:
        if executor_type not in self._executors:
            self._executors[executor_type] = EXECUTORS[executor_type].open(self._context)
        return self._executors[executor_type]

    def _assign(self, attempt: Attempt) -> Executor:
        """Remember which executor runs the attempt, and return that executor."""
        # Earlier releases stored no type. Each of their two executors can adopt the other's attempts.
        executor_type = attempt.executor or self._live_type
        self._executor_types[attempt.instance] = executor_type
        return self._open(executor_type)

    def _collect_attempts(self, executor_type: str, seconds: float, doorbell: int) -> None:
        for key, outcome in self._executors[executor_type].wait(seconds, doorbell):
            del self._executor_types[key]
            self._ended.append((key, outcome))

    def _collect_checks(self) -> None:
        while not self._poller.ended.empty():
            key, number, outcome = self._poller.ended.get()
            if self._checks.get(key) == number:
                del self._checks[key]
                self._ended.append((key, outcome))

    def _end_check(self, key: int, state: State, reason: str | None = None) -> None:
        self._ended.append((key, Outcome(state, self._context.store.clock.now(), reason=reason)))
