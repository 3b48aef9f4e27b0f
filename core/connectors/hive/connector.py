"""Registers the connection type `hive`."""

from collections.abc import Mapping
from dataclasses import dataclass

from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector, WarehouseServerSettings


@dataclass(frozen=True, repr=False, kw_only=True)
class HiveSettings(WarehouseServerSettings):
    """Holds the address and the login of a HiveServer2."""

    auth: str = "plain"
    kerberos_service_name: str = "hive"
    transport: str = "binary"
    http_path: str = "cliservice"
    server_side_parameters: str = ""  # Each line is `name=value`.

    @property
    def uses_http(self) -> bool:
        return self.transport == "http"

    @property
    def server_port(self) -> int:
        return self.port or (10001 if self.uses_http else 10000)


class HiveConnector(WarehouseConnector[HiveSettings]):
    """Connects to HiveServer2, Spark's Thrift server and Kyuubi."""

    name = "hive"
    settings_class = HiveSettings
    keys_path = f"{__package__}.keys:HiveSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:HiveSide"
    is_fork_safe = True

    def database_name(self, stored: Mapping[str, str]) -> str | None:
        """Return Spark's catalog. In Hive, a database is a schema, so `database` alone names no catalog."""
        if "schema" in stored and stored.get("database", stored["schema"]) != stored["schema"]:
            return stored["database"]
        return "spark_catalog"

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("schema") or stored.get("database") or "default"


CONNECTOR = HiveConnector()
