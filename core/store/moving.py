"""Copies the state from one database into an empty one of the other kind."""

from sqlalchemy import Connection, Table, delete, func, insert, select
from sqlmodel import SQLModel

from dawnline.core.store.tables import ALERT, EVENT, REQUEST

_ROWS_AT_ONCE = 5000


def copy_rows(source: Connection, target: Connection) -> dict[str, int]:
    """Returns how many each table has."""
    return {table.name: _copy(table, source, target) for table in SQLModel.metadata.sorted_tables}


def copy_tables(source: Connection, target: Connection) -> dict[str, int]:
    """The same into PostgreSQL, which has also to be told where ids go on from."""
    counts = copy_rows(source, target)
    for table in (REQUEST, EVENT, ALERT):
        following = select(func.coalesce(func.max(table.c.id), 0) + 1).scalar_subquery()
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), following, False)))
    target.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
    return counts


def _copy(table: Table, source: Connection, target: Connection) -> int:
    target.execute(delete(table))
    for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
        target.execute(insert(table), list(map(dict, rows)))
    return target.execute(select(func.count()).select_from(table)).scalar_one()
