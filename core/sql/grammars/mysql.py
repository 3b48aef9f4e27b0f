"""Adds the syntax of MySQL and MariaDB that sqlglot lacks."""

from typing import Any

from sqlglot import TokenType, exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.parsers.mysql import MySQLParser

from dawnline.core.sql.grammars.base import LineageParser


class _MySqlLineageParser(LineageParser, MySQLParser):
    OPERATION_MODIFIERS = MySQLParser.OPERATION_MODIFIERS | {"SQL_CACHE"}

    def _parse_delete(self, *args: Any, **kwargs: Any) -> exp.Delete:
        if self._match_text_seq("HISTORY", "FROM", advance=False):
            self._advance()
        return super()._parse_delete(*args, **kwargs)

    def _parse_table_part(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        """Parse one part of a table's name. A target of DELETE may end with `.*`."""
        part = super()._parse_table_part(*args, **kwargs)
        self._match_pair(TokenType.DOT, TokenType.STAR)
        return part

    def _skip_table_options(self) -> None:
        super()._skip_table_options()
        if self._match_text_seq("BEFORE", "SYSTEM_TIME"):
            self._match_texts(("TIMESTAMP", "TRANSACTION"))
            self._parse_bitwise()
        elif self._match_text_seq("FOR", "PORTION", "OF"):
            self._parse_id_var()
            for word in ("FROM", "TO"):
                if self._match_text_seq(word):
                    self._parse_bitwise()

    def _parse_grouping_element(self) -> exp.Expr | None:
        element = super()._parse_grouping_element()
        self._match_set((TokenType.ASC, TokenType.DESC))
        return element

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        self._match_text_seq("NEXT", "VALUE", "FOR")  # The name of a sequence follows.
        return super()._parse_type(parse_interval, fallback_to_identifier)

    def _parse_into(self) -> exp.Into | None:
        return None if self._skip_into_variables() else super()._parse_into()

    def _skip_final_clause(self) -> bool:
        return (
            self._skip_into_variables()
            or self._match_text_seq("WITH", "ROLLUP")
            or super()._skip_final_clause()
        )

    def _skip_into_variables(self) -> bool:
        """Skip `INTO @a, @b`."""
        if not self._match_pair(TokenType.INTO, TokenType.PARAMETER, advance=False):
            return False
        self._advance()
        self._parse_csv(self._parse_field)
        return True


class MySqlGrammar(MySQL):
    """Parses the queries of MySQL and MariaDB."""

    Parser = _MySqlLineageParser
