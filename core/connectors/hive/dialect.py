"""Describes the SQL on a `hive` connection. The server may be Hive or Spark, so this covers both."""

from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import BACKTICK_NAME, Escape, Quote
from dawnline.core.sql.dialects import SPARK

DIALECT = replace(
    SPARK,
    name="hive",
    quotes=(
        # In Spark's r'...', a backslash escapes nothing. So a value with a quote cannot stand there.
        Quote("[rR]'", "'", Escape.NONE),
        Quote('[rR]"', '"', Escape.NONE),
        Quote("'", "'", Escape.BACKSLASH),
        Quote('"', '"', Escape.BACKSLASH),
        BACKTICK_NAME,
    ),
    has_nested_comments=True,
)
