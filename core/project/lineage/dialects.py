"""The names of SQL dialects, and which of sqlglot's grammars read each."""

from dawnline.core.errors import UsageError
from dawnline.core.project.names import fold, likely

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "hive", "spark", "maxcompute")
ANY = "ansi"
_ALIASES = {
    **dict.fromkeys(("postgresql", "pg", "pgsql", "greenplum", "hologres"), "postgres"),
    **dict.fromkeys(("sparksql", "spark-sql", "spark_sql", "spark3"), "spark"),
    **dict.fromkeys(("odps", "odpssql", "odps_sql"), "maxcompute"),
    **dict.fromkeys(("hiveql", "hql", "impala"), "hive"),
    **dict.fromkeys(("mssql", "sqlserver", "t-sql"), "tsql"),
    "mariadb": "mysql",
    "sqlite3": "sqlite",
}
_GRAMMARS = {ANY: "postgres", "maxcompute": "spark"}
# A grammar has gaps that a neighbour fills, and a table is a table in all of them.
_NEIGHBOURS = ("postgres", "spark", "duckdb", "mysql", "sqlite", "databricks", "snowflake", "oracle", "tsql")


def find_dialect(text: str) -> str:
    name = fold(text.strip())
    name = _ALIASES.get(name, name)
    if name in (*DIALECTS, ANY):
        return name
    from sqlglot.dialects import DIALECT_MODULE_NAMES

    if name in DIALECT_MODULE_NAMES:
        return name
    meant = likely(name, [*DIALECTS, *_ALIASES, *sorted(DIALECT_MODULE_NAMES)])
    hint = f"did you mean {meant!r}?" if meant else f"try one of {', '.join(DIALECTS)}"
    raise UsageError(f"unknown dialect {text!r}; {hint}")


def dialect_for(connection_type: str, written: str | None = None) -> str:
    """Return the dialect that a node names, or else that of its connection."""
    return find_dialect(written or (connection_type if connection_type in DIALECTS else ANY))


def grammars(dialect: str) -> list[str]:
    """Its own first."""
    return list(dict.fromkeys([_GRAMMARS.get(dialect, dialect), *_NEIGHBOURS]))
