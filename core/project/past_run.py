"""A run that took place under another scheduler."""

from typing import Literal, NamedTuple

Ending = Literal["succeeded", "failed", "killed", "lost"]


class PastRun(NamedTuple):
    """They sort by start."""

    started: float
    finished: float
    ending: Ending
    scheduled: int
