"""Finds how far back the stored history goes."""

from datetime import date

from sqlalchemy import Connection, func, select

from dawnline.core.store.tables import BASELINE_INSTANCE, INSTANCE


def first_day(connection: Connection) -> date | None:
    """Return the first day that has an instance, or a promise's record. Records outlast retention."""
    days = (
        connection.execute(select(func.min(table.c.day))).scalar() for table in (INSTANCE, BASELINE_INSTANCE)
    )
    return min(filter(None, days), default=None)
