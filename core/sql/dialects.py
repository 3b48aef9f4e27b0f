"""Finds a dialect by the name that a user writes, and defines the dialects that have no connector."""

from dataclasses import replace

from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import closest_name, fold
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.sql_dialect import (
    BACKTICK_NAME,
    ESCAPE_STRING,
    STANDARD_NAME,
    STANDARD_STRING,
    Escape,
    LineageRules,
    Quote,
    SqlDialect,
)

_GRAMMARS = "dawnline.core.sql.grammars"

# This stands for "no dialect was stated". Only lineage uses it: no SQL that runs is escaped by its rules.
ANY = SqlDialect(
    name="ansi",
    quotes=(ESCAPE_STRING, STANDARD_STRING, STANDARD_NAME, BACKTICK_NAME),
    name_quote='"',
    lineage=LineageRules("", has_dual=True, reads_quoted_files=True, runs_query_function=True),
    has_dollar_quotes=True,
)
HIVE = SqlDialect(
    name="hive",
    quotes=(
        # Nothing is escaped in R"(...)". Two quotes in a row are two strings, which are joined.
        Quote(r"[rR]'\((?=.*?\)')", ")'", Escape.NONE),
        Quote(r'[rR]"\((?=.*?\)")', ')"', Escape.NONE),
        Quote("'", "'", Escape.BACKSLASH),
        Quote('"', '"', Escape.BACKSLASH),
        BACKTICK_NAME,
    ),
    name_quote="`",
    lineage=LineageRules(f"{_GRAMMARS}.hive:HiveGrammar", reads_quoted_files=True, rename_keeps_schema=False),
    has_hive_commands=True,
)
SPARK = replace(
    HIVE, name="spark", lineage=LineageRules(f"{_GRAMMARS}.hive:SparkGrammar", reads_quoted_files=True)
)

# A `hive` connection may lead to either system, so its dialect is neither of these two.
_WITHOUT_CONNECTOR = {dialect.name: dialect for dialect in (HIVE, SPARK)}
# A script that states no dialect is parsed in each of these, in this order.
CANDIDATES = ("postgres", "spark", "duckdb", "mysql", "sqlite", "databricks", "snowflake", "oracle", "tsql")

_ALIASES = {
    **dict.fromkeys(("postgresql", "pg", "pgsql", "greenplum"), "postgres"),
    **dict.fromkeys(("sparksql", "spark-sql", "spark_sql", "spark3"), "spark"),
    **dict.fromkeys(("odps", "odpssql", "odps_sql"), "maxcompute"),
    **dict.fromkeys(("hiveql", "hql", "impala"), "hive"),
    **dict.fromkeys(("mssql", "sqlserver", "t-sql"), "tsql"),
    "mariadb": "mysql",
    "sqlite3": "sqlite",
}

# Users may also name any other dialect that sqlglot knows. Such a dialect gets the default lineage rules and
# the quotes and comments of ANY, unless one of the two tables below has an entry for it.
DEFAULT_RULES = LineageRules("", reads_quoted_files=True, skips_routines=False)
_RULES_BY_NAME = {
    "databricks": replace(DEFAULT_RULES, grammar=f"{_GRAMMARS}.hive:DatabricksGrammar"),
    "oracle": replace(DEFAULT_RULES, has_dual=True, recurses_without_keyword=True),
    "tsql": replace(
        DEFAULT_RULES,
        grammar=f"{_GRAMMARS}.tsql:TsqlGrammar",
        has_batches=True,
        recurses_without_keyword=True,
    ),
}
_SYNTAX_BY_NAME = {"databricks": SPARK}


def dialect_names() -> list[str]:
    """Return the names of the dialects that Dawnline defines. This imports every built-in connector."""
    with_connector = [name for name in CONNECTORS.built_in_names() if CONNECTORS[name].runs_sql]
    return list(dict.fromkeys([*with_connector, *_WITHOUT_CONNECTOR]))


def find_dialect(written: str) -> SqlDialect:
    """Return the dialect that `dialect:` or `--dialect` names, or raise UsageError."""
    name = fold(written.strip())
    name = _ALIASES.get(name, name)
    if name in _WITHOUT_CONNECTOR:
        return _WITHOUT_CONNECTOR[name]
    if name in CONNECTORS.built_in_names() and CONNECTORS[name].runs_sql:
        return CONNECTORS[name].dialect
    if name == ANY.name:
        return ANY
    for connector in map(CONNECTORS.__getitem__, CONNECTORS.built_in_names()):
        if name in connector.other_dialect_paths:
            return connector.dialect_named(name)
    from sqlglot.dialects import DIALECT_MODULE_NAMES

    if name in DIALECT_MODULE_NAMES:
        rules = _RULES_BY_NAME.get(name, DEFAULT_RULES)
        rules = replace(rules, grammar=rules.grammar or name)
        return replace(_SYNTAX_BY_NAME.get(name, ANY), name=name, lineage=rules)
    if name in CONNECTORS and CONNECTORS[name].runs_sql:  # Another package has added it.
        return CONNECTORS[name].dialect
    names = dialect_names()
    meant = closest_name(name, [*names, *_ALIASES, *sorted(DIALECT_MODULE_NAMES)])
    hint = f"did you mean {meant!r}?" if meant else f"try one of {', '.join(names)}"
    raise UsageError(f"unknown dialect {written!r}; {hint}")
