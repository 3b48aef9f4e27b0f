"""Adds the syntax of T-SQL that sqlglot lacks."""

from collections.abc import Callable

from sqlglot import TokenType, exp
from sqlglot.dialects.tsql import TSQL
from sqlglot.parsers.tsql import TSQLParser
from sqlglot.tokenizer_core import Token

from dawnline.core.sql.grammars.base import LineageParser


class _TsqlLineageParser(LineageParser, TSQLParser):
    QUERY_MODIFIER_PARSERS = {  # noqa: RUF012
        **TSQLParser.QUERY_MODIFIER_PARSERS,
        TokenType.FOR: lambda self: self._read_for_clause(),
    }

    def parse(self, raw_tokens: list[Token], sql: str) -> list[exp.Expr | None]:
        """Parse an assignment such as `a += 1` in the same way as `a = 1`."""
        tokens = [token for token in raw_tokens if not _begins_assignment(token, sql)]
        return super().parse(tokens, sql)

    def _read_for_clause(self) -> object:
        """Parse the FOR UPDATE of a cursor, or else FOR XML or FOR JSON."""
        if self._next.token_type is TokenType.UPDATE:
            return "locks", self._parse_locks()
        parse_for: Callable[[TSQLParser], object] = TSQLParser.QUERY_MODIFIER_PARSERS[TokenType.FOR]
        return parse_for(self)


class TsqlGrammar(TSQL):
    """Parses the queries of SQL Server."""

    Parser = _TsqlLineageParser


def _begins_assignment(token: Token, sql: str) -> bool:
    """Return whether the token is the operator in a compound assignment, such as the `+` of `+=`."""
    return token.start == token.end and token.text in "+-*/%&|^" and sql.startswith("=", token.end + 1)
