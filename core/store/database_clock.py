"""Reads the database's own clock. Heartbeats use it, because two machines may disagree on the time."""

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class _DatabaseNow(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_DatabaseNow, "sqlite")
def _in_sqlite(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"  # Julian day 2440587.5 is the Unix epoch.


@compiles(_DatabaseNow, "postgresql")
def _in_postgres(*_: object, **__: object) -> str:
    return "date_part('epoch', clock_timestamp())"


NOW = _DatabaseNow()
