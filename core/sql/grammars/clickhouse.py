"""Adds the syntax of ClickHouse that sqlglot lacks."""

from typing import Any

from sqlglot import TokenType, exp
from sqlglot.dialects.clickhouse import ClickHouse
from sqlglot.parsers.clickhouse import ClickHouseParser

from dawnline.core.sql.grammars.base import LineageParser

_CLUSTER_FUNCTIONS = ("cluster", "clusterallreplicas")


class _ClickHouseLineageParser(LineageParser, ClickHouseParser):
    def _parse_derived_table_values(self, *args: Any, **kwargs: Any) -> exp.Values | None:
        """Parse the rows of an INSERT. After `FORMAT CSV` or the like, the rest is data."""
        is_data = (
            self._tokens[0].token_type is TokenType.INSERT
            and self._curr.token_type is TokenType.FORMAT
            and self._next.token_type is TokenType.VAR
        )
        if is_data:
            self._retreat(len(self._tokens))
            return exp.Values(expressions=[exp.Null()])
        return super()._parse_derived_table_values(*args, **kwargs)

    def _skip_table_options(self) -> None:
        super()._skip_table_options()
        if self._match_text_seq("IN", "PARTITION"):
            self._match_text_seq("ID")
            self._parse_bitwise()

    def _parse_table_parts(self, *args: Any, **kwargs: Any) -> Any:
        """Parse a table's name. `cluster(c, s.t)` reads s.t, and `v(day = 1)` reads the view v."""
        table: Any = super()._parse_table_parts(*args, **kwargs)
        function = table.this if isinstance(table, exp.Table) else None
        if not isinstance(function, exp.Anonymous) or not function.expressions:
            return table
        arguments = function.expressions
        if function.name.lower() in _CLUSTER_FUNCTIONS:
            parts = [part for argument in arguments[1:3] for part in _name_parts(argument)][:2]
            if parts:
                return exp.table_(parts[-1], parts[0] if len(parts) > 1 else None)
        elif all(isinstance(each, exp.EQ) for each in arguments) and not function.find(exp.Select):
            table.set("this", exp.to_identifier(function.name))
        return table


def _name_parts(argument: exp.Expr) -> list[str]:
    if isinstance(argument, exp.Column):
        return [part.name for part in argument.parts]
    return argument.name.split(".") if argument.is_string else []


class _ClickHouseTokenizer(ClickHouse.Tokenizer):
    COMMENTS = [*ClickHouse.Tokenizer.COMMENTS, "//"]  # noqa: RUF012
    # A `$` opens a string only in `$$` or `$tag$`.
    HEREDOC_TAG_IS_IDENTIFIER = True
    HEREDOC_STRING_ALTERNATIVE = TokenType.PARAMETER


class ClickHouseGrammar(ClickHouse):
    """Parses the queries of ClickHouse."""

    # A plain UNION is valid if the setting union_default_mode is set.
    SET_OP_DISTINCT_BY_DEFAULT = dict.fromkeys(ClickHouse.SET_OP_DISTINCT_BY_DEFAULT, True)
    SUPPORTS_USER_DEFINED_TYPES = True
    Parser = _ClickHouseLineageParser
    Tokenizer = _ClickHouseTokenizer
