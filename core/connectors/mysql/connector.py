"""Registers the connection type `mysql`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from dawnline.core.config.tls_warnings import options_for_warning
from dawnline.core.connectors.mysql.tls import unverified_certificate_warning
from dawnline.core.connectors.shared.database_servers import ServerSettings, server_target
from dawnline.core.interfaces.connector import Connector

MYSQL_SCHEMES = ("mysql", "mariadb")


@dataclass(frozen=True, repr=False)
class MySqlSettings(ServerSettings):
    """Holds the address and the login of a MySQL or MariaDB server."""

    port: int | None = None

    def url_options(self) -> dict[str, str]:
        """Return every setting as an option of a URL."""
        return self._merged_options(MYSQL_SCHEMES, self.port)


class MySqlConnector(Connector[MySqlSettings]):
    """Connects to MySQL and MariaDB servers."""

    name = "mysql"
    settings_class = MySqlSettings
    keys_path = f"{__package__}.keys:MySqlSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    other_dialect_paths = MappingProxyType(
        dict.fromkeys(("mariadb", "tidb", "oceanbase"), dialect_path)
        | {"starrocks": f"{__package__}.dialect:STARROCKS", "doris": f"{__package__}.dialect:DORIS"}
    )
    cancel_path = f"{__package__}.session:cancel"
    compare_side_path = f"{__package__}.compare_side:SIDE"
    checks = ("table", "sql")
    is_fork_safe = True
    runs_on_server = True

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("database")

    def certificate_warning(self, url: str) -> str | None:
        return unverified_certificate_warning(options_for_warning(url, MYSQL_SCHEMES))

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return server_target(settings, MYSQL_SCHEMES, default_port="3306")


CONNECTOR = MySqlConnector()
