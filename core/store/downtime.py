"""Stores the periods in which no engine served the schedule."""

from sqlalchemy import Connection, delete, insert, select

from dawnline.core.store.tables import DOWNTIME


def add(connection: Connection, began: float | None, ended: float) -> None:
    """Store one period. `began` is None if no engine has served the schedule before."""
    if began is None or began < ended:
        # After the clock was set back, a period with the same end may be stored already.
        connection.execute(delete(DOWNTIME).where(DOWNTIME.c.ended == ended))
        connection.execute(insert(DOWNTIME).values(began=began or 0, ended=ended))


def forget_after(connection: Connection, now: float) -> None:
    """Delete the periods that end in the future. They were stored while the clock was ahead."""
    connection.execute(delete(DOWNTIME).where(DOWNTIME.c.ended > now))


def since(connection: Connection, instant: float) -> list[tuple[float, float]]:
    """Return the start and the end of each period that ended after the instant."""
    query = select(DOWNTIME.c.began, DOWNTIME.c.ended).where(DOWNTIME.c.ended > instant)
    return [(began, ended) for began, ended in connection.execute(query)]
