"""One module for each type of connection or file. It is imported, with its driver, only when used."""

from importlib import import_module
from typing import TYPE_CHECKING

from dawnline.core.common.errors import RefusedError
from dawnline.core.tasks.compare.sides.side import Origin, Side

if TYPE_CHECKING:  # Importing the workbench imports DuckDB, which is slow.
    from dawnline.core.tasks.compare.scratch_database import ScratchDatabase


def side_for(origin: Origin, workbench: "ScratchDatabase") -> Side:
    """It is not yet open."""
    try:
        if origin.type in ("csv", "parquet"):
            module = import_module(f"{__package__}.{origin.type}")
        else:
            module = import_module(f"dawnline.core.connectors.{origin.type}.compare_side")
    except ImportError as error:
        raise RefusedError(
            f"the driver for {origin.type} is not installed: pip install 'dawnline[{origin.type}]'"
        ) from error
    side: Side = module.SIDE(origin, workbench)
    return side
