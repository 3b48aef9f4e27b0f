"""What checks need from an outside system, whatever its type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dawnline.core.errors import DawnlineError


class ProbeError(DawnlineError):
    """It could not tell: a refused login, a server that is down, a table with no partitions."""


@dataclass(frozen=True, slots=True)
class Target:
    """One object: a path, a partition of a table, a group's progress in a topic, or a query."""

    path: str | None = None  # a folder's ends in `/`
    folder_object: bool = False
    table: str | None = None
    partition: dict[str, str] = field(default_factory=dict)
    topic: str | None = None
    group: str | None = None
    before: float = 0  # the group must be past every record that is stamped before this instant
    sql: str | None = None
    watch: bool = False  # whether a sight must have a fingerprint


@dataclass(frozen=True, slots=True)
class Sight:
    ready: bool
    detail: str  # what was seen, for people: "a file of 12 kB", "not there", "a folder, not a file"
    fingerprint: str | None = None  # changes whenever the object, or anything in it, does


class Prober(Protocol):
    """One login, used for a few probes in turn. Only the system's own word counts as "not there"."""

    def look(self, target: Target) -> Sight:
        """Any error means that it could not tell. ProbeError says why in better words."""

    def test(self) -> str:
        """Prove that the connection works, and say in a few words what answered."""

    def close(self) -> None: ...


class Probeable(Protocol):
    """The module of a connection type."""

    def open_prober(self, settings: Mapping[str, str], root: Path, seconds: float) -> Prober:
        """`settings` are resolved. `seconds` is the time limit to give the client."""
