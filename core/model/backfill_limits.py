"""Defines what a backfill allows its instances to do."""

from datetime import date
from typing import NamedTuple


class BackfillLimit(NamedTuple):
    """Holds the limits that the dispatcher applies to the instances of one backfill."""

    slots: int | None = None  # how many slots its tasks may use together, in all pools
    days_on_hold: frozenset[date] = frozenset()  # After a resume, these days wait for their turn.
