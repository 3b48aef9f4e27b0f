"""Defines the base class of the connectors for warehouses, and the settings that most of them have."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dawnline.core.interfaces.connector import Connector, TypedSettings
from dawnline.core.interfaces.session import DatabaseError

if TYPE_CHECKING:
    from dawnline.core.connectors.shared.warehouses.session import SessionOptions, WarehouseSession


@dataclass(frozen=True, repr=False, kw_only=True)
class WarehouseServerSettings:
    """Holds the resolved keys of a WarehouseServerSection."""

    host: str
    port: int | None = None
    user: str | None = None
    password: str | None = None
    database: str | None = None
    schema: str | None = None
    tls: bool | None = None  # None leaves the choice to the connector.
    ca_file: str | None = None
    verify: bool = True

    def ca_path(self, root: Path) -> str | None:
        """Return the full path of `ca_file`. Raise DatabaseError if there is no such file."""
        return existing_file("ca_file", self.ca_file, root) if self.ca_file else None


def existing_file(key: str, written: str, root: Path) -> str:
    """Return the full path of the file that a key names. Raise DatabaseError if there is no such file."""
    path = root / Path(written).expanduser()
    if not path.is_file():
        raise DatabaseError(f"{key}: the file {path} does not exist")
    return str(path)


class WarehouseConnector(Connector[TypedSettings]):
    """Connects to a warehouse. Its `session_path` also takes SessionOptions, as a third argument."""

    checks = ("table", "sql")
    runs_on_server = True

    @property
    def can_cancel_work(self) -> bool:
        return True

    def open_warehouse(
        self, settings: TypedSettings, root: Path, options: "SessionOptions"
    ) -> "WarehouseSession":
        assert self.session_path
        session: WarehouseSession = self._load(self.session_path)(settings, root, options)
        return session

    def cancel_work(self, resolved: Mapping[str, str], root: Path, handle: str) -> None:
        from dawnline.core.connectors.shared.warehouses.session import TASK_OPTIONS

        with closing(self.open_warehouse(self.parse_settings(resolved), root, TASK_OPTIONS)) as session:
            session.cancel_handle(handle)
