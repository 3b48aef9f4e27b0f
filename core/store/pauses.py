"""Stores the pauses that people make. A row stays after its pause has ended, for forecasts of the past."""

from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, func, insert, or_, select, update

from dawnline.core.model.definitions import Settings
from dawnline.core.model.pauses import Pause, PauseScope, PauseTarget
from dawnline.core.scheduling.pauses import PauseSchedule
from dawnline.core.store.tables import PAUSE


def schedule(connection: Connection, settings: Settings, now: float) -> PauseSchedule:
    """Return the pauses that are in force now, with the windows of these settings."""
    return PauseSchedule(settings, in_force(connection, now))


def in_force(connection: Connection, now: float) -> list[Pause]:
    """Return the pauses that have not ended, oldest first."""
    return _where(connection, PAUSE.c.resumed.is_(None), _is_after(PAUSE.c.until, now))


def as_of(connection: Connection, past: float) -> list[Pause]:
    """Return the pauses that were in force at a past time, without what happened to them later."""
    return [replace(pause, resumed=None) for pause in between(connection, past, past)]


def between(connection: Connection, start: float, end: float) -> list[Pause]:
    """Return the pauses that were in force at any time from `start` to `end`."""
    has_not_ended = _is_after(PAUSE.c.resumed, start), _is_after(PAUSE.c.until, start)
    return _where(connection, PAUSE.c.began <= end, *has_not_ended)


def add(connection: Connection, pause: Pause) -> None:
    last_id = connection.execute(select(func.max(PAUSE.c.id))).scalar() or 0
    row = {name: getattr(pause, name) for name in ("began", "until", "user", "message")}
    target = {"scope": pause.target.scope, "name": pause.target.name}
    connection.execute(insert(PAUSE), {"id": last_id + 1, **target, **row})


def end(connection: Connection, target: PauseTarget, now: float) -> None:
    """End the target's pause, if it has one."""
    for pause in in_force(connection, now):
        if pause.target.is_same(target):
            connection.execute(update(PAUSE).where(PAUSE.c.id == pause.id).values(resumed=now))


def _is_after(end: ColumnElement[float], moment: float) -> ColumnElement[bool]:
    return or_(end.is_(None), end > moment)


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Pause]:
    return [
        Pause(
            PauseTarget(PauseScope(row.scope), row.name),
            row.began,
            row.until,
            row.user,
            row.message,
            id=row.id,
            resumed=row.resumed,
        )
        for row in connection.execute(select(PAUSE).where(*conditions).order_by(PAUSE.c.id))
    ]
