"""Defines what checks need from an outside system, whatever its type."""

from dataclasses import dataclass, field
from typing import Protocol

from dawnline.core.common.errors import DawnlineError


class ProbeError(DawnlineError):
    """The probe got no answer. For example, the login was refused or the server is down."""


@dataclass(frozen=True, slots=True)
class ProbeTarget:
    """Names what to probe: a path, a partition of a table, a group's progress in a topic, or a query."""

    path: str | None = None  # The path of a folder ends in `/`.
    folder_object: bool = False  # In an object store, the folder's own object must exist.
    table: str | None = None
    partition: dict[str, str] = field(default_factory=dict)
    topic: str | None = None
    group: str | None = None
    before: float = 0  # The group must have read every record whose timestamp is before this time.
    sql: str | None = None
    watch: bool = False  # If this is set, the result must have a fingerprint.


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """Says whether the target is ready, and what the probe found."""

    ready: bool
    detail: str  # This is for people, such as "a file of 12 kB" or "not there".
    fingerprint: str | None = None  # It changes whenever the object changes, or anything in it.


class Prober(Protocol):
    """Runs a few probes, one after another, with one login."""

    def probe(self, target: ProbeTarget) -> ProbeResult:
        """Probe the target once. Report "not there" only if the system itself says so.

        Any exception means that there is no answer. Raise ProbeError to give a clear cause.
        """

    def test(self) -> str:
        """Prove that the connection works, and return a few words about the system that answered."""

    def close(self) -> None: ...
