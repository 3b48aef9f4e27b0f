"""Stores a request and waits for its answer. If no engine is alive, this process runs one briefly."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from dawnline.core.common.errors import RefusedError, UnreachableError
from dawnline.core.common.identity import user_name
from dawnline.core.model.requests import RequestBody
from dawnline.core.model.states import ACTIVE, State
from dawnline.core.scheduling.horizon import horizon
from dawnline.core.store import instances, requests
from dawnline.core.store.doorbell import ring
from dawnline.core.store.lease import Health, LeaseLostError, Role
from dawnline.core.store.requests import RequestState
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState

POLL_SECONDS = 0.02
KILL_PATIENCE_SECONDS = 20  # the longest wait for a kill; a process in uninterruptible sleep ignores signals


@dataclass(frozen=True, slots=True)
class RequestAnswer:
    """Holds the engine's answer to a request that it applied."""

    request: int  # the request's number
    text: str
    affected: list[int]  # instance keys


def submit_request(
    state: ProjectState, body: RequestBody, subject: str, message: str | None = None
) -> RequestAnswer:
    """Submit a request and wait for the answer. Raises RefusedError with the engine's reason.

    `subject` says what the request is about, and `message` is the user's note. Both go in the audit trail.
    """
    with pending_request(state, body, subject, message) as number:
        while True:
            with state.snapshot() as snapshot:
                if answer := answer_to(snapshot, number):
                    return answer
                require_engine(state, snapshot)
            has_hosted = state.may_host and host_briefly(state)
            if not has_hosted:
                time.sleep(POLL_SECONDS)


@contextmanager
def pending_request(
    state: ProjectState, body: RequestBody, subject: str, message: str | None
) -> Iterator[int]:
    """Store a request and yield its number.

    If the sender stops waiting, the request is withdrawn, so that no later engine applies it.
    """
    if state.read_only:
        raise RefusedError("this console is read-only")
    message = message and message.encode(errors="backslashreplace").decode()
    with state.database.write() as connection:
        number = requests.append(connection, body, subject, user_name(), message, state.clock.now())
    ring(state.folder.doorbell)
    try:
        yield number
    except BaseException as error:
        is_withdrawn = _withdraw(state, number)
        if not is_withdrawn and isinstance(error, UnreachableError):
            raise type(error)(f"{error}. The request is stored, so an engine may yet act on it") from error
        raise


def _withdraw(state: ProjectState, number: int) -> bool:
    try:
        with state.database.write() as connection:
            text = "withdrawn before an engine took it"
            requests.answer(connection, number, RequestState.WITHDRAWN, text, state.clock.now())
    except UnreachableError:
        return False
    return True


def answer_to(snapshot: Snapshot, number: int) -> RequestAnswer | None:
    """Return the answer, or None while the request is pending. Raises RefusedError if it was not applied."""
    request = requests.read(snapshot.connection, number)
    if request.state is RequestState.PENDING:
        return None
    if request.state is not RequestState.APPLIED:
        raise RefusedError(request.answer)
    return RequestAnswer(number, request.answer or "", requests.affected_by(snapshot.connection, number))


def require_engine(state: ProjectState, snapshot: Snapshot) -> None:
    """Raise UnreachableError if no engine is working and this process may not run one."""
    engine = snapshot.engine
    if not state.may_host and engine.health in (Health.NONE, Health.STALLED):
        raise UnreachableError(f"{engine.problem}, and only {state.who_may_host} can start one")


def host_briefly(state: ProjectState) -> bool:
    """Run an engine that applies requests, records ended attempts and completes kills.

    Return False if another engine has the lease.
    """
    from dawnline.core.engine.host import engine_with_role

    deadline = time.monotonic() + KILL_PATIENCE_SECONDS
    with (
        suppress(LeaseLostError),
        engine_with_role(Role.BRIEF, state.folder, state.database, state.clock) as engine,
    ):
        while engine and engine.is_killing and not engine.yielded and time.monotonic() < deadline:
            engine.step(1)
        return engine is not None
    return False


def reconcile(state: ProjectState) -> None:
    """If no engine is alive, record the attempts that have ended, so that none still shows as running."""
    with state.snapshot() as snapshot:
        if not state.may_host or snapshot.engine.health is not Health.NONE:
            return
        planned_through = snapshot.lease.planned_through
        _, last_day = horizon(snapshot.catalog.zones, snapshot.now)
        has_days_to_plan = planned_through is None or planned_through < last_day
        needs_engine = has_days_to_plan or instances.any_in_states(
            snapshot.connection, {*ACTIVE, State.QUEUED}
        )
    if needs_engine:
        host_briefly(state)
