"""Registers the connection type `trino`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector, WarehouseServerSettings

_TLS_PORTS = (443, 8443)


@dataclass(frozen=True, repr=False, kw_only=True)
class TrinoSettings(WarehouseServerSettings):
    """Holds the address and the login of a Trino coordinator."""

    catalog: str | None = None
    http_scheme: str | None = None
    jwt_token: str | None = None
    client_certificate: str | None = None
    client_private_key: str | None = None
    kerberos_service_name: str | None = None
    client_tags: str | None = None
    timezone: str | None = None

    @property
    def has_login(self) -> bool:
        return bool(self.password or self.jwt_token or self.client_certificate or self.kerberos_service_name)

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        if self.http_scheme:
            return self.http_scheme.lower() != "http"
        return self.has_login or bool(self.ca_file) or not self.verify or self.port in _TLS_PORTS


class TrinoConnector(WarehouseConnector[TrinoSettings]):
    """Connects to Trino clusters."""

    name = "trino"
    settings_class = TrinoSettings
    keys_path = f"{__package__}.keys:TrinoSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:TrinoSide"
    is_fork_safe = True

    def database_name(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("catalog") or stored.get("database")

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("schema")

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        host = settings.get("host", "").lower()
        return host, settings.get("port"), self.database_name(settings), self.default_schema(settings)


CONNECTOR = TrinoConnector()
