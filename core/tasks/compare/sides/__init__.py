"""Reads the sides of a comparison. Files are read here, and each connector has its own subclass of Side."""

from pkgutil import resolve_name

from dawnline.core.tasks.compare.sides.side import Origin, Side

_FILE_SIDES = {"csv": f"{__name__}.csv:CsvSide", "parquet": f"{__name__}.parquet:ParquetSide"}


def side_class_for(origin: Origin) -> type[Side]:
    """Return the class that reads this side. Only its own driver is imported."""
    if origin.connector:
        return origin.connector.compare_side_class()
    side_class: type[Side] = resolve_name(_FILE_SIDES[origin.file_format])
    return side_class
