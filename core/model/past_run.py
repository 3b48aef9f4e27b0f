"""Defines a run that took place under another scheduler."""

from typing import Literal, NamedTuple

Ending = Literal["succeeded", "failed", "killed", "lost"]


class PastRun(NamedTuple):
    """Describes one imported run. Runs sort by their start."""

    started: float
    finished: float
    ending: Ending
    scheduled: int
