"""Runs checks on a PostgreSQL server."""

import math
from dataclasses import replace
from pathlib import Path

from dawnline.core.connectors.postgres.connector import CONNECTOR, PostgresSettings
from dawnline.core.connectors.postgres.dialect import DIALECT, REDSHIFT
from dawnline.core.connectors.postgres.session import connect_with
from dawnline.core.connectors.shared.table_probes import ServerProber, TableProbeSql

_SQL = TableProbeSql(
    DIALECT,
    version="select 'PostgreSQL ' || current_setting('server_version')",
    columns="""select attname, format_type(atttypid, atttypmod) from pg_attribute
        where attrelid = '${table}'::regclass and attnum > 0 and not attisdropped order by attnum""",
    checksum=lambda columns: f"hashtext(row({', '.join(columns)})::text)",
    spellings="""select nspname, relname from pg_class c join pg_namespace n on n.oid = relnamespace
        where lower(relname) = lower('${name}') and ('${schema}' <> '' or pg_table_is_visible(c.oid))""",
)
_REDSHIFT_SQL = replace(_SQL, dialect=REDSHIFT, version="select version()")


def open_prober(settings: PostgresSettings, root: Path, seconds: float) -> ServerProber:
    options = settings.libpq_options()
    # connect_timeout applies to each host in turn. Divide the time, so that every host can be tried.
    hosts = options.get("host", options["hosts"]).split(",")
    options["connect_timeout"] = str(math.ceil(seconds / len(hosts)))
    # Set a time limit on the server too, because that limit applies even if this process is killed.
    begin = f"begin read only; set local statement_timeout = {math.ceil(seconds + 1)}000"
    sql = _REDSHIFT_SQL if CONNECTOR.dialect_named(settings.dialect) is REDSHIFT else _SQL
    return ServerProber(sql, connect_with(options, sql.dialect), begin, seconds)
