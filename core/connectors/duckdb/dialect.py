"""Describes the SQL of DuckDB."""

from dawnline.core.interfaces.sql_dialect import (
    ESCAPE_STRING,
    STANDARD_NAME,
    STANDARD_STRING,
    LineageRules,
    SqlDialect,
)

DIALECT = SqlDialect(
    name="duckdb",
    quotes=(ESCAPE_STRING, STANDARD_STRING, STANDARD_NAME),
    name_quote='"',
    lineage=LineageRules(
        "dawnline.core.sql.grammars.duckdb:DuckDbGrammar",
        temporary_schemas=("temp", "temp.main"),
        reads_quoted_files=True,
        reads_unquoted_files=True,
        runs_query_function=True,
        calls_table_functions=True,
    ),
    has_dollar_quotes=True,
    has_nested_comments=True,
)
