"""Failures that are reported to the user as a message, never as a traceback."""

from dataclasses import dataclass


class DawnlineError(Exception):
    """The message names the cause and, where there is one, the way out."""


class UsageError(DawnlineError):
    """What was asked for makes no sense: an unknown node, a malformed day."""


class RefusedError(DawnlineError):
    """What was asked for cannot be done in the present state."""


class UnreachableError(DawnlineError):
    """The state database or an outside system did not answer."""


@dataclass(frozen=True, slots=True, order=True)
class Mistake:
    """One thing wrong in a user's file. `line` is 0 when it concerns the whole file."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class ProjectError(UsageError):
    """Every mistake found in the user's files."""

    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        super().__init__("\n".join(map(str, self.mistakes)))
