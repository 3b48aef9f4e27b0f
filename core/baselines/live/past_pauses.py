"""Reads the pauses and windows of a period, to explain why instances waited."""

from dataclasses import replace

from dawnline.core.baselines.forecast.held_times import HeldNodes
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store import pauses
from dawnline.core.store.snapshot import Snapshot


def held_between(snapshot: Snapshot, start: float, end: float, known_at: float) -> HeldNodes:
    """Return the held times as they were known at `known_at`. A pause that had no end by then ends then."""
    ended = []
    for pause in pauses.between(snapshot.connection, start, known_at):
        if pause.resumed is not None and pause.resumed <= known_at:
            ended.append(replace(pause, until=pause.resumed))
        else:
            ended.append(replace(pause, until=pause.until or known_at))
    return HeldNodes(PauseSchedule(snapshot.catalog.settings, ended), start, end)
