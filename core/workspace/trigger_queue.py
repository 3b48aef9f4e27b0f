"""Sends the triggers of many callers to the engine, in batches.

A batch costs one commit, however many calls it has. One thread checks all the calls in turn, so a call that
is refused, or that repeats a key, stores no request and leaves nothing in the audit trail.
"""

import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Self

from dawnline.core.common.errors import DawnlineError, RefusedError, UnreachableError
from dawnline.core.engine.triggers import TooManyRunsError, check_trigger, run_with_same_key
from dawnline.core.model.requests import Trigger
from dawnline.core.store import requests, triggered_runs
from dawnline.core.store.doorbell import ring
from dawnline.core.store.requests import RequestState
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import POLL_SECONDS, answer_to
from dawnline.core.workspace.state import ProjectState
from dawnline.core.workspace.triggers import TriggeredRun

__all__ = ["TooManyRunsError", "TriggerQueue", "UnknownOutcomeError"]

_log = logging.getLogger(__name__)


class UnknownOutcomeError(UnreachableError):
    """Reports that a trigger may be stored, so that its run may still start."""


@dataclass(slots=True)
class _QueuedCall:
    trigger: Trigger
    caller: str  # for the audit trail
    deadline: float  # on the monotonic clock
    answer: Future[TriggeredRun] = field(default_factory=Future)
    repeats: list["_QueuedCall"] = field(default_factory=list)  # the batch's later calls with the same key

    def accept(self, run: TriggeredRun) -> None:
        self.answer.set_result(run)
        for call in self.repeats:
            call.accept(replace(run, created=False))

    def refuse(self, error: Exception) -> None:
        for call in (self, *self.repeats):
            if not call.answer.done():
                call.answer.set_exception(error)


class TriggerQueue:
    """Runs its thread inside a `with` block. It never runs an engine itself."""

    def __init__(self, state: ProjectState, patience: float) -> None:
        """`patience` is how many seconds a call waits for an engine."""
        self._state = state
        self._patience = patience
        self._calls: SimpleQueue[_QueuedCall | None] = SimpleQueue()  # None ends the thread.
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="triggers", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_waiting()
        self._calls.put(None)
        self._thread.join()

    def stop_waiting(self) -> None:
        """Refuse new calls, and withdraw those that no engine has taken."""
        self._stopping.set()

    def submit(self, trigger: Trigger, caller: str) -> Future[TriggeredRun]:
        """Return the run, once it is on disk. After any error but UnknownOutcomeError, nothing starts."""
        call = _QueuedCall(trigger, caller, time.monotonic() + self._patience)
        self._calls.put(call)
        return call.answer

    def _run(self) -> None:
        has_ended = False
        while not has_ended:
            taken = [self._calls.get()]
            while not self._calls.empty():
                taken.append(self._calls.get())
            has_ended = None in taken
            batch = [call for call in taken if call and call.answer.set_running_or_notify_cancel()]
            try:
                self._answer(batch)
            except Exception as error:  # The thread must go on, and every caller needs an answer.
                for call in batch:
                    call.refuse(error)

    def _answer(self, batch: list[_QueuedCall]) -> None:
        if self._stopping.is_set():
            raise UnreachableError("the server is stopping")
        with self._state.snapshot() as snapshot:
            new_calls = _answer_without_engine(snapshot, batch)
        if not new_calls:
            return
        pending: dict[int, _QueuedCall] = {}  # by the request's number
        try:
            with self._state.database.write() as connection:
                now = self._state.clock.now()
                for call in new_calls:
                    subject = call.trigger.subject(call.trigger.node)
                    pending[requests.append(connection, call.trigger, subject, call.caller, None, now)] = call
            ring(self._state.folder.doorbell)
            self._wait_for_engine(pending)
        except Exception as error:
            if not pending:
                raise
            if not isinstance(error, UnreachableError):
                _log.exception("triggers could not be answered")
            # Even a commit that reports an error may have been made.
            raise UnknownOutcomeError(str(error)) from error

    def _wait_for_engine(self, pending: dict[int, _QueuedCall]) -> None:
        deadline = max(call.deadline for call in pending.values())
        while pending:
            if self._stopping.wait(POLL_SECONDS) or time.monotonic() >= deadline:
                self._withdraw(pending)
            with self._state.snapshot() as snapshot:
                still_pending = {request.id for request in requests.pending(snapshot.connection)}
                for number in pending.keys() - still_pending:
                    _pass_answer_on(snapshot, number, pending.pop(number))

    def _withdraw(self, pending: dict[int, _QueuedCall]) -> None:
        """Withdraw the requests. One that an engine has just answered keeps its answer."""
        with self._state.database.write() as connection:
            text = "withdrawn before an engine took it"
            for number in pending:
                requests.answer(connection, number, RequestState.WITHDRAWN, text, self._state.clock.now())


def _answer_without_engine(snapshot: Snapshot, batch: list[_QueuedCall]) -> list[_QueuedCall]:
    """Answer the calls that are refused or repeat a key. Return the rest, which the engine checks again."""
    connection = snapshot.connection
    catalog = snapshot.catalog
    new_calls = []
    first_with_key: dict[tuple[int, str | None], _QueuedCall] = {}
    open_runs: dict[int, int] = {}  # by node number, with those that this batch adds
    for call in batch:
        trigger = call.trigger
        try:
            entry = catalog.find_live(trigger.node)
            if run := run_with_same_key(connection, entry, trigger):
                call.accept(
                    TriggeredRun.of(catalog, run, requests.affected_by(connection, run), is_own=False)
                )
                continue
            if trigger.key is not None and (first := first_with_key.get((entry.number, trigger.key))):
                first.repeats.append(call)
                continue
            check_trigger(catalog, entry, trigger, snapshot.now)
            if entry.number not in open_runs:
                open_runs[entry.number] = triggered_runs.count_open(connection, entry.number)
            if trigger.max_open_runs is not None and open_runs[entry.number] >= trigger.max_open_runs:
                raise TooManyRunsError(entry.name, trigger.max_open_runs)
        except DawnlineError as refusal:
            call.refuse(refusal)
        else:
            open_runs[entry.number] += 1
            first_with_key[entry.number, trigger.key] = call
            new_calls.append(call)
    return new_calls


def _pass_answer_on(snapshot: Snapshot, number: int, call: _QueuedCall) -> None:
    if requests.read(snapshot.connection, number).state is RequestState.WITHDRAWN:
        call.refuse(UnreachableError("no engine answered in time"))
        return
    try:
        answer = answer_to(snapshot, number)
    except RefusedError as refusal:
        # Another server may have used the last place. The engine's answer is only text.
        too_many = TooManyRunsError(call.trigger.node, call.trigger.max_open_runs or 0)
        call.refuse(too_many if str(refusal) == str(too_many) else refusal)
    else:
        assert answer
        call.accept(TriggeredRun.of(snapshot.catalog, number, answer.affected))
