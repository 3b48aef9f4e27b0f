"""Adds the syntax of Hive, Spark and MaxCompute that sqlglot lacks."""

from collections.abc import Collection
from typing import Any

from sqlglot import TokenType, exp
from sqlglot.dialects.databricks import Databricks
from sqlglot.dialects.hive import Hive
from sqlglot.dialects.spark import Spark
from sqlglot.parsers.databricks import DatabricksParser
from sqlglot.parsers.hive import HiveParser

from dawnline.core.sql.grammars.base import LineageParser

_STORAGE_WORDS = (
    *("ROW", "FORMAT", "SERDE", "DELIMITED", "FIELDS", "LINES", "COLLECTION", "ITEMS", "MAP", "KEYS"),
    *("TERMINATED", "ESCAPED", "BY", "NULL", "DEFINED", "AS"),
)


class _HiveFamilyParser(LineageParser):
    def _parse_insert(self) -> exp.Insert | exp.MultitableInserts:
        """Parse an INSERT. One that writes a directory is kept as an INSERT with no target."""
        if not (
            self._match_text_seq("OVERWRITE", "DIRECTORY")
            or self._match_text_seq("OVERWRITE", "LOCAL", "DIRECTORY")
        ):
            return super()._parse_insert()
        self._parse_string()
        if self._match(TokenType.USING):
            self._parse_table_parts(schema=True)
        if self._match_text_seq("OPTIONS"):
            self._skip_brackets()
        self._parse_row_format(match_row=True)
        if self._match_text_seq("STORED"):
            self._parse_stored()
        return exp.Insert(this=exp.Directory(), expression=self._parse_ddl_select())

    def _parse_row_format(self, match_row: bool = False) -> Any:
        """Skip ROW FORMAT, whose parts people write in any order."""
        if match_row and not self._match_pair(TokenType.ROW, TokenType.FORMAT):
            return None
        while self._match_texts(_STORAGE_WORDS):
            self._parse_string()
        if self._match_text_seq("WITH", "SERDEPROPERTIES"):
            self._skip_brackets()
        return None

    def _parse_insert_table(self) -> exp.Expr | None:
        table = super()._parse_insert_table()
        self._parse_exists(not_=True)
        if self._match_text_seq("LIFECYCLE"):
            self._advance()
        if isinstance(table, exp.Table):
            table = self._parse_schema(table)
        self._skip_table_options()
        return table

    def _parse_projections(self) -> Any:
        """Parse the columns of a SELECT. In `SELECT TRANSFORM ...`, a ROW FORMAT may follow them."""
        projections = super()._parse_projections()
        self._parse_row_format(match_row=True)
        if self._match_text_seq("RECORDREADER"):
            self._parse_string()
        return projections

    def _parse_table_alias(self, alias_tokens: Collection[TokenType] | None = None) -> exp.TableAlias | None:
        if self._match_text_seq("ZORDER", "BY", advance=False):
            return None
        return super()._parse_table_alias(alias_tokens)

    def _skip_final_clause(self) -> bool:
        if self._match_text_seq("ZORDER", "BY"):
            self._parse_csv(self._parse_column)
            return True
        return super()._skip_final_clause()

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        """Parse a value. Hive writes an interval as `'1-2' YEAR TO MONTH`, without the word INTERVAL."""
        value = super()._parse_type(parse_interval, fallback_to_identifier)
        if value and value.is_string and not self._match_text_seq("YEAR", "TO", "MONTH"):
            self._match_text_seq("DAY", "TO", "SECOND")
        return value


class _HiveLineageParser(_HiveFamilyParser, HiveParser):
    pass


class _SparkLineageParser(_HiveFamilyParser, DatabricksParser):
    """Uses the parser of Databricks, whose SQL is that of Spark with a few additions."""


class HiveGrammar(Hive):
    """Parses the queries of Hive."""

    Parser = _HiveLineageParser


class SparkGrammar(Spark):
    """Parses the queries of Spark and MaxCompute."""

    Parser = _SparkLineageParser


class DatabricksGrammar(Databricks):
    """Parses the queries of Databricks."""

    Parser = _SparkLineageParser
