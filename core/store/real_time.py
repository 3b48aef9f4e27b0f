"""The database's own clock. Heartbeats go by it, since two machines need not agree on the time."""

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class _Now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _in_sqlite(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(_Now, "postgresql")
def _in_postgres(*_: object, **__: object) -> str:
    return "date_part('epoch', clock_timestamp())"


NOW = _Now()
