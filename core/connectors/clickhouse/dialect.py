"""Describes the SQL of ClickHouse."""

from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import Escape, Quote, SqlDialect
from dawnline.core.sql.dialects import DEFAULT_RULES

_GRAMMAR = "dawnline.core.sql.grammars.clickhouse:ClickHouseGrammar"

DIALECT = SqlDialect(
    name="clickhouse",
    quotes=(
        Quote("'", "'", Escape.DOUBLED_OR_BACKSLASH),
        Quote('"', '"', Escape.DOUBLED_OR_BACKSLASH),
        Quote("`", "`", Escape.DOUBLED_OR_BACKSLASH),
        # ClickHouse also accepts the curved quotes of word processors.
        Quote("\N{LEFT SINGLE QUOTATION MARK}", "\N{RIGHT SINGLE QUOTATION MARK}", Escape.NONE),
        Quote("\N{LEFT DOUBLE QUOTATION MARK}", "\N{RIGHT DOUBLE QUOTATION MARK}", Escape.NONE),
    ),
    name_quote="`",
    lineage=replace(DEFAULT_RULES, grammar=_GRAMMAR, has_in_table=True),
    has_dollar_quotes=True,
    line_comment="--|//|#[ !]",
    has_nested_comments=True,
)
