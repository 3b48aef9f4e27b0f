"""Keeps the old signature of `only_reads` until its callers have moved."""

from dawnline.core.sql import read_only
from dawnline.core.sql.dialects import find_dialect


def only_reads(script: str) -> bool:
    return read_only.only_reads(script, find_dialect("duckdb"))
