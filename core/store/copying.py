"""Copies all state between SQLite and PostgreSQL, for backups and `move-state`. The target must be empty."""

from sqlalchemy import Connection, Table, delete, func, insert, select

from dawnline.core.store.database import insert_rows
from dawnline.core.store.tables import ALERT, EVENT, REQUEST, SCHEMA

_ROWS_AT_ONCE = 5000


def copy_rows(source: Connection, target: Connection) -> dict[str, int]:
    """Copy every table, and return the number of rows in each."""
    return {table.name: _copy(table, source, target) for table in SCHEMA.sorted_tables}


def copy_to_postgres(source: Connection, target: Connection) -> dict[str, int]:
    """Do the same as `copy_rows`, and tell PostgreSQL the next id of each table."""
    counts = copy_rows(source, target)
    for table in (REQUEST, EVENT, ALERT):
        next_id = select(func.coalesce(func.max(table.c.id), 0) + 1).scalar_subquery()
        target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), next_id, False)))
    target.exec_driver_sql(f"ANALYZE {', '.join(counts)}")
    return counts


def _copy(table: Table, source: Connection, target: Connection) -> int:
    target.execute(delete(table))
    if target.dialect.name == "postgresql":
        insert_rows(target, table, table.c.keys(), source.execute(select(table)))
    else:
        for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(insert(table), list(map(dict, rows)))
    return target.execute(select(func.count()).select_from(table)).scalar_one()
