"""Defines what the stored definitions of all task kinds have in common."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

VIRTUAL = "virtual"  # the kind that is stored for a node without a task


class Task(Protocol):
    """Says what a node does. Each task kind defines a frozen dataclass of this shape, stored as JSON."""

    __slots__ = ()

    if TYPE_CHECKING:  # At run time, a dataclass would take this property for the default of its field.

        @property
        def kind(self) -> str:
            """Return the name of the task kind. It is a field of the dataclass, so that it is stored."""

    @property
    def connections(self) -> tuple[str, ...]:
        """Return the names of the connections that the task uses."""
        return ()


class PolledTask:
    """Marks a task that the engine probes until it is ready. It has no process and takes no slot.

    Only checks can be polled, so a kind from another package must not use this class.
    """

    __slots__ = ()

    unchanged_for: float | None  # how long the object must stay the same before it counts as ready
    every: float  # seconds between two probes
    max_checks: int | None
    until: int | None  # the time of day at which it gives up, in seconds after midnight
    lasts: float | None  # the seconds after which it gives up; users write this as `for`


@dataclass(frozen=True, slots=True)
class UnavailableTask(Task):
    """Stands for a stored task whose kind cannot be loaded here. It keeps every field, so nothing is lost."""

    kind: str
    fields: dict[str, Any]
