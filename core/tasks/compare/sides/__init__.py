"""Reads the sides of a comparison. Files are read here, and each connector has its own subclass of Side."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from dawnline.core.tasks.compare.sides.side import Origin, Side

if TYPE_CHECKING:  # Importing the scratch database imports DuckDB, which is slow.
    from dawnline.core.tasks.compare.scratch_database import ScratchDatabase

_FILE_SIDES = {"csv": f"{__name__}.csv:CsvSide", "parquet": f"{__name__}.parquet:ParquetSide"}


def side_for(origin: Origin, scratch: "ScratchDatabase") -> Side:
    """Return a side that is not open yet. Only its own driver is imported."""
    side_class: type[Side]
    if origin.connector:
        side_class = origin.connector.compare_side_class()
    else:
        side_class = resolve_name(_FILE_SIDES[origin.file_format])
    side: Side = side_class(origin, scratch)
    return side
