"""Appends a request and sees it answered, by the live engine or by a brief one of our own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from dawnline.core.dispatch.requests import Ask
from dawnline.core.dispatch.states import ACTIVE, State
from dawnline.core.errors import RefusedError, UnreachableError
from dawnline.core.identity import user_name
from dawnline.core.planning.horizon import horizon
from dawnline.core.store import instances, requests
from dawnline.core.store.doorbell import ring
from dawnline.core.store.lease import Health, LeaseLostError, Role
from dawnline.core.store.requests import RequestState
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.state import ProjectState

POLL_SECONDS = 0.02
KILL_PATIENCE_SECONDS = 20  # a process in uninterruptible sleep may outlast any signal


@dataclass(frozen=True, slots=True)
class Answer:
    request: int
    text: str
    affected: list[int]


def ask(state: ProjectState, what: Ask, subject: str, message: str | None = None) -> Answer:
    """Raises RefusedError with the engine's reason."""
    with pending(state, what, subject, message) as number:
        while True:
            with state.look() as look:
                if answer := answer_to(look, number):
                    return answer
                require_engine(state, look)
            if not (state.may_host and host_briefly(state)):
                time.sleep(POLL_SECONDS)


@contextmanager
def pending(state: ProjectState, what: Ask, subject: str, message: str | None) -> Iterator[int]:
    """A request that its sender gives up on is withdrawn, so that it cannot surprise anyone later."""
    if state.read_only:
        raise RefusedError("this console is read-only")
    message = message and message.encode(errors="backslashreplace").decode()
    with state.database.write() as connection:
        number = requests.append(connection, what, subject, user_name(), message, state.clock.now())
    ring(state.folder.doorbell)
    try:
        yield number
    except BaseException as error:
        if not _withdraw(state, number) and isinstance(error, UnreachableError):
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


def answer_to(look: Snapshot, number: int) -> Answer | None:
    request = requests.read(look.connection, number)
    if request.state is RequestState.PENDING:
        return None
    if request.state is not RequestState.APPLIED:
        raise RefusedError(request.answer)
    return Answer(number, request.answer or "", requests.affected_by(look.connection, number))


def require_engine(state: ProjectState, look: Snapshot) -> None:
    engine = look.engine
    if not state.may_host and engine.health in (Health.NONE, Health.STALLED):
        raise UnreachableError(f"{engine.problem}, and only {state.who_may_host} can start one")


def host_briefly(state: ProjectState) -> bool:
    """Apply requests, record what has ended and see kills through. False if the lease is taken."""
    from dawnline.core.engine.host import engine_as

    deadline = time.monotonic() + KILL_PATIENCE_SECONDS
    with suppress(LeaseLostError), engine_as(Role.BRIEF, state.folder, state.database, state.clock) as engine:
        while engine and engine.is_killing and not engine.yielded and time.monotonic() < deadline:
            engine.step(1)
        return engine is not None
    return False


def settle(state: ProjectState) -> None:
    """With no engine alive, nothing stored may go on saying `running` about what has ended."""
    with state.look() as look:
        if not state.may_host or look.engine.health is not Health.NONE:
            return
        planned = look.lease.planned_through
        behind = planned is None or planned < horizon(look.catalog.zones, look.now)[1]
        needed = behind or instances.any_in(look.connection, {*ACTIVE, State.QUEUED})
    if needed:
        host_briefly(state)
