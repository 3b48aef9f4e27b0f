"""Has a missed day stored as soon as a person asks for it, so that no list shows the day as empty."""

from collections.abc import Callable, Collection
from datetime import date
from typing import TypeVar

from dawnline.core.common.errors import RefusedError
from dawnline.core.common.wording import first_names
from dawnline.core.model.requests import StoreMissed
from dawnline.core.store.snapshot import Snapshot
from dawnline.core.workspace.requests import submit_request
from dawnline.core.workspace.state import ProjectState

T = TypeVar("T")


class UnstoredDaysError(RefusedError):
    """A reader needs instances that were missed during downtime, and are not stored yet."""

    def __init__(self, request: StoreMissed) -> None:
        self.request = request
        self.days_text = first_names([str(day) for day in request.days])
        super().__init__(
            f"the instances of {self.days_text} were missed during downtime,"
            " and the engine has not stored them yet"
        )


def require_stored(snapshot: Snapshot, numbers: Collection[int], days: Collection[date]) -> None:
    """Raise UnstoredDaysError if one of the nodes has instances on these days that are not stored yet."""
    missed = snapshot.missed_days
    if missed and (unstored := missed.unstored(snapshot.connection, numbers, days)):
        unstored_days = sorted({day for each in unstored.values() for day in each})
        raise UnstoredDaysError(StoreMissed(tuple(unstored), tuple(unstored_days)))


def read_with_missed_days(state: ProjectState, read: Callable[[Snapshot], T]) -> T:
    """Call `read`. If it needs missed days, ask the engine to store them, and call it again."""
    try:
        with state.snapshot() as snapshot:
            return read(snapshot)
    except UnstoredDaysError as error:
        if state.read_only:
            raise
        submit_request(state, error.request, f"the missed instances of {error.days_text}")
    with state.snapshot() as snapshot:
        return read(snapshot)


def store_if_missed(state: ProjectState, day: date) -> None:
    """Make sure that every node's instances of the day are stored, if it is a missed day."""
    read_with_missed_days(
        state, lambda snapshot: require_stored(snapshot, snapshot.catalog.numbers.values(), [day])
    )
