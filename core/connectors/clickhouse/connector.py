"""Registers the connection type `clickhouse`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector, WarehouseServerSettings

_HTTP_PORT = 8123
_HTTPS_PORTS = (8443, 443)


@dataclass(frozen=True, repr=False, kw_only=True)
class ClickHouseSettings(WarehouseServerSettings):
    """Holds the address and the login of a ClickHouse server."""

    access_token: str | None = None
    client_cert: str | None = None
    client_cert_key: str | None = None
    settings: str = ""  # one `name=value` on each line

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        return self.port in _HTTPS_PORTS or bool(self.ca_file or self.client_cert) or not self.verify

    @property
    def http_port(self) -> int:
        return self.port or (_HTTPS_PORTS[0] if self.uses_tls else _HTTP_PORT)

    @property
    def query_settings(self) -> dict[str, str]:
        lines = (line.partition("=") for line in self.settings.split("\n") if line)
        return {name: value for name, _, value in lines}


class ClickHouseConnector(WarehouseConnector[ClickHouseSettings]):
    """Connects to ClickHouse, where `database` and `schema` mean the same."""

    name = "clickhouse"
    settings_class = ClickHouseSettings
    keys_path = f"{__package__}.keys:ClickHouseSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:ClickHouseSide"
    is_fork_safe = True

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("database") or stored.get("schema") or "default"

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return settings.get("host", "").lower(), settings.get("port"), self.default_schema(settings)


CONNECTOR = ClickHouseConnector()
