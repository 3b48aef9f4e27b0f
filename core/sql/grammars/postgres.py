"""Adds the syntax of PostgreSQL that sqlglot lacks."""

import re
from typing import Any

from sqlglot import TokenType, exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.parsers.postgres import PostgresParser
from sqlglot.tokenizer_core import Token

from dawnline.core.sql.grammars.base import LineageParser

_OPERATOR = re.compile(r"[-+*/<>=~!@#%^&|?]+")
_STRINGS = (TokenType.STRING, TokenType.BYTE_STRING, TokenType.BIT_STRING, TokenType.HEX_STRING)
_PREFIX_OPERATORS = ("#", "@", "@@", "?|")


class PostgresFamilyParser(LineageParser):
    """Adds the rules that PostgreSQL shares with DuckDB, whose grammar is derived from it."""

    def parse(self, raw_tokens: list[Token], sql: str) -> list[exp.Expr | None]:
        return super().parse(_with_whole_operators(raw_tokens, sql), sql)

    def _parse_insert_table(self) -> exp.Expr | None:
        table = super()._parse_insert_table()
        self._skip_overriding()
        return table

    def _parse_value(self, values: bool = True) -> exp.Tuple | None:
        """Parse a row, or the list of columns after INSERT in a MERGE."""
        if self._skip_overriding():
            return exp.Tuple()
        row = super()._parse_value(values)
        self._skip_overriding()
        return row

    def _skip_overriding(self) -> bool:
        """Skip `OVERRIDING SYSTEM VALUE` or `OVERRIDING USER VALUE`, and return whether it was there."""
        return any(self._match_text_seq("OVERRIDING", word, "VALUE") for word in ("SYSTEM", "USER"))

    def _parse_schema(self, this: exp.Expr | None = None) -> exp.Expr | None:
        """Parse a list of columns. An item may be part of a column, as in `insert into t (a[1], b.c)`."""
        parse_schema = super()._parse_schema
        if self._curr.token_type is not TokenType.L_PAREN:
            return parse_schema(this)
        if schema := self._try_parse(lambda: parse_schema(this)):
            return schema
        self._skip_brackets()
        return exp.Schema(this=this)

    def _parse_into(self) -> exp.Into | None:
        if any(
            self._match_text_seq("INTO", word, temp)
            for word in ("LOCAL", "GLOBAL")
            for temp in ("TEMP", "TEMPORARY")
        ):
            self._match(TokenType.TABLE)
            return exp.Into(this=self._parse_table(schema=True), temporary=True)
        return super()._parse_into()

    def _parse_table_parts(self, *args: Any, **kwargs: Any) -> Any:
        """Parse the name of a table. After ONLY, it may be in brackets."""
        if self._match_pair(TokenType.ONLY, TokenType.L_PAREN, advance=False):
            self._advance()
        if self._prev.token_type is TokenType.ONLY and self._curr.token_type is TokenType.L_PAREN:
            return self._parse_wrapped(super()._parse_table_parts)
        return super()._parse_table_parts(*args, **kwargs)

    def _parse_using_identifiers(self) -> list[exp.Expr]:
        columns = super()._parse_using_identifiers()
        if self._match(TokenType.ALIAS):
            self._parse_id_var()
        return columns

    def _parse_recursive_with_search(self) -> None:
        """Skip the SEARCH and CYCLE clauses of a recursive CTE, each of which may list several columns."""
        for opening in (("SEARCH", "DEPTH", "FIRST", "BY"), ("SEARCH", "BREADTH", "FIRST", "BY"), ("CYCLE",)):
            if self._match_text_seq(*opening):
                self._parse_csv(self._parse_id_var)
                for word in ("SET", "TO", "DEFAULT", "USING"):
                    if self._match_text_seq(word):
                        self._parse_type()

    def _parse_cte(self) -> Any:
        cte = super()._parse_cte()
        self._parse_recursive_with_search()
        return cte

    def _parse_ordered(self, *args: Any, **kwargs: Any) -> exp.Ordered | None:
        """Parse one item of ORDER BY, which may name an operator: `a USING >`."""
        ordered = super()._parse_ordered(*args, **kwargs)
        if ordered and _OPERATOR.fullmatch(self._next.text) and self._match(TokenType.USING):
            self._advance()
            if self._match_text_seq("NULLS"):
                self._advance()
        return ordered

    def _parse_type(
        self, parse_interval: bool = True, fallback_to_identifier: bool = False
    ) -> exp.Expr | None:
        while self._curr.token_type in _STRINGS and self._next.token_type is TokenType.STRING:
            self._advance()  # The string continues on the next line.
        return super()._parse_type(parse_interval, fallback_to_identifier)

    def _parse_types(self, *args: Any, **kwargs: Any) -> exp.Expr | None:
        """Parse a type. Any type can be an array, such as `regtype[]`."""
        data_type = super()._parse_types(*args, **kwargs)
        if data_type:
            self._match_pair(TokenType.L_BRACKET, TokenType.R_BRACKET)
        return data_type


class _PostgresLineageParser(PostgresFamilyParser, PostgresParser):
    def _parse_unary(self) -> exp.Expr | None:
        self._match_texts(_PREFIX_OPERATORS)
        return super()._parse_unary()


class PostgresGrammar(Postgres):
    """Parses the queries of PostgreSQL."""

    Parser = _PostgresLineageParser


def _with_whole_operators(tokens: list[Token], sql: str) -> list[Token]:
    """Join adjacent symbols into one token, because any run of symbols, such as `<#>`, can be an operator."""
    joined: list[Token] = []
    for token in tokens:
        last = joined[-1] if joined else None
        is_adjacent = last is not None and last.end + 1 == token.start
        # In `set a=-1`, the equals sign stands alone.
        if last and is_adjacent and last.text != "=" and _OPERATOR.fullmatch(sql, last.start, token.end + 1):
            # Lineage does not care which operator this is, so any binary operator will do.
            joined[-1] = Token(
                TokenType.PLUS, last.text + token.text, token.line, token.col, last.start, token.end
            )
        else:
            joined.append(token)
    return joined
