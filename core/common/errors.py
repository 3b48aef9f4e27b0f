"""Defines the errors that the user sees as a message, never as a traceback."""

from dataclasses import dataclass


class DawnlineError(Exception):
    """Reports a failure. Its message names the cause and, if possible, what to do about it."""


class UsageError(DawnlineError):
    """The input is not valid, such as an unknown node or a malformed day."""


class RefusedError(DawnlineError):
    """The operation is not possible in the current state."""


class UnreachableError(DawnlineError):
    """The state database or an outside system did not answer."""


@dataclass(frozen=True, slots=True, order=True)
class Mistake:
    """Describes one error in a user's file. `line` is 0 if the error concerns the whole file."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class ProjectError(UsageError):
    """Lists every mistake that was found in the user's files."""

    def __init__(self, mistakes: list[Mistake]) -> None:
        self.mistakes = sorted(set(mistakes))
        super().__init__("\n".join(map(str, self.mistakes)))
