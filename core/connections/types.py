"""A connection type is the module of its name here. It is imported, with its driver, only when used."""

from importlib import import_module
from types import ModuleType
from typing import cast

from dawnline.core.connections.database import Database
from dawnline.core.connections.probes import Probeable
from dawnline.core.errors import RefusedError, UsageError

LOCAL = "local"  # what a check with no connection looks at


def database_of(connection_type: str) -> Database:
    module = _module_of(connection_type)
    if not hasattr(module, "connect"):
        raise UsageError(f"a {connection_type} connection cannot run SQL")
    return cast(Database, module)


def probeable_of(connection_type: str) -> Probeable:
    return cast(Probeable, _module_of(connection_type))


def _module_of(connection_type: str) -> ModuleType:
    """A driver comes with the extra that is named after its type."""
    name = f"{__package__}.{connection_type}"
    try:
        return import_module(name)
    except ImportError as error:
        if error.name == name:
            raise UsageError(f"there is no connection type {connection_type}") from error
        if error.name == "pyjindo._fs":
            raise RefusedError("JindoSDK has no build for this Python: use Python 3.11") from error
        extra = connection_type.replace("_", "-")
        raise RefusedError(
            f"the driver for {connection_type} is not installed: pip install 'dawnline[{extra}]'"
        ) from error
