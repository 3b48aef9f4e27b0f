"""Describes the SQL on a `hive` connection. The server may be Hive or Spark, so this covers both."""

from dataclasses import replace

from dawnline.core.interfaces.sql_dialect import BACKTICK_NAME, Escape, Quote
from dawnline.core.sql.dialects import SPARK

# These procedures of Iceberg compact a table or delete its old files, and change no rows.
_MAINTENANCE_PROCEDURES = tuple(
    rf"(?:\S+ \. )?SYSTEM \. {name}"
    for name in ("REWRITE_DATA_FILES", "REWRITE_MANIFESTS", "EXPIRE_SNAPSHOTS", "REMOVE_ORPHAN_FILES")
)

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
    lineage=replace(SPARK.lineage, tableless_procedures=_MAINTENANCE_PROCEDURES),
    has_nested_comments=True,
)
