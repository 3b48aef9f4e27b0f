"""Adds the syntax of DuckDB that sqlglot lacks."""

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.parsers.duckdb import DuckDBParser

from dawnline.core.sql.grammars.postgres import PostgresFamilyParser


class _DuckDbLineageParser(PostgresFamilyParser, DuckDBParser):
    def _parse_insert_table(self) -> exp.Expr | None:
        table = super()._parse_insert_table()
        if self._match_text_seq("BY", "POSITION"):
            return self._parse_schema(table)
        return table


class DuckDbGrammar(DuckDB):
    """Parses the queries of DuckDB."""

    Parser = _DuckDbLineageParser
