"""One module for each type of connection or file. It is imported, with its driver, only when used."""

from importlib import import_module
from typing import TYPE_CHECKING

from dawnline.core.errors import RefusedError
from dawnline.core.tasks.compare.sides.side import Origin, Side

if TYPE_CHECKING:  # Importing the workbench imports DuckDB, which is slow.
    from dawnline.core.tasks.compare.workbench import Workbench


def side_for(origin: Origin, workbench: "Workbench") -> Side:
    """It is not yet open."""
    try:
        module = import_module(f"{__package__}.{origin.type}")
    except ImportError as error:
        raise RefusedError(
            f"the driver for {origin.type} is not installed: pip install 'dawnline[{origin.type}]'"
        ) from error
    side: Side = module.SIDE(origin, workbench)
    return side
