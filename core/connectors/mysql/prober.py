"""Runs checks on a MySQL or MariaDB server."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dawnline.core.connectors.mysql.connector import CONNECTOR, MySqlSettings
from dawnline.core.connectors.mysql.dialect import DIALECT
from dawnline.core.connectors.mysql.options import driver_options
from dawnline.core.connectors.mysql.session import MySqlSession
from dawnline.core.connectors.shared.table_probes import ServerProber, TableProbeSql
from dawnline.core.interfaces.session import DatabaseError


def _checksum(columns: list[str]) -> str:
    values = ", ".join(f"ifnull(crc32({column}), -1)" for column in columns)
    return f"crc32(concat_ws(',', {values}))"


_SQL = TableProbeSql(
    DIALECT,
    version="""select concat(
        if(version() like '%MariaDB%', 'MariaDB ', 'MySQL '), substring_index(version(), '-', 1))""",
    columns="show columns from ${table}",
    checksum=_checksum,
    spellings="""select table_schema, table_name from information_schema.tables
        where lower(table_name) = lower('${name}') and ('${schema}' <> '' or table_schema = database())""",
)


def open_prober(settings: MySqlSettings, root: Path, seconds: float) -> ServerProber:
    options = settings.url_options() | {"connect_timeout": str(math.ceil(seconds))}
    dialect = CONNECTOR.dialect_named(settings.dialect)
    session = MySqlSession(driver_options(options), dialect, is_recoverable=False)
    # Set a time limit on the server too, because that limit applies even if this process is killed.
    # MariaDB has only the first of these settings, and MySQL has only the second.
    limit = math.ceil(seconds + 1)
    limits = [f"max_statement_time = {limit}", f"max_execution_time = {limit * 1000}"]
    begin: str | None = "start transaction read only"
    if dialect is not DIALECT:  # StarRocks and Doris have no read-only transactions.
        limits = [f"query_timeout = {limit}"]
        begin = None
    for setting in limits:
        with suppress(DatabaseError):
            session.run(f"set {setting}", keep=0)
    return ServerProber(replace(_SQL, dialect=dialect), session, begin, seconds)
