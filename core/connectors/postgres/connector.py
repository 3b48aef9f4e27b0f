"""Registers the connection type `postgres`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from dawnline.core.common.urls import POSTGRES_SCHEMES
from dawnline.core.config.tls import with_postgres_ca_used
from dawnline.core.config.tls_warnings import postgres_url_warning
from dawnline.core.connectors.shared.database_servers import ServerSettings, instance_tag, server_target
from dawnline.core.interfaces.connector import Connector

_LONGEST_APPLICATION_NAME = 63


@dataclass(frozen=True, repr=False)
class PostgresSettings(ServerSettings):
    """Holds the address and the login of a PostgreSQL server."""

    port: str | None = None  # This is text, because libpq also takes a list with one port for each host.

    def libpq_options(self) -> dict[str, str]:
        """Return the options by libpq's names. `hosts` is the part of the URL that names the servers."""
        name = f"dawnline {instance_tag()}".rstrip()[:_LONGEST_APPLICATION_NAME]
        options = {"fallback_application_name": name, "client_encoding": "utf8"}
        options |= with_postgres_ca_used(self._merged_options(POSTGRES_SCHEMES, self.port), os.environ)
        if "database" in options:
            options["dbname"] = options.pop("database")
        return options


class PostgresConnector(Connector[PostgresSettings]):
    """Connects to PostgreSQL servers."""

    name = "postgres"
    settings_class = PostgresSettings
    keys_path = f"{__package__}.keys:PostgresSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    other_dialect_paths = MappingProxyType(
        dict.fromkeys(("postgresql", "greenplum"), dialect_path)
        | {"hologres": f"{__package__}.dialect:HOLOGRES", "redshift": f"{__package__}.dialect:REDSHIFT"}
    )
    cancel_path = f"{__package__}.session:cancel"
    records_comparison_queries = False  # From version 14, the server ends a query whose client has gone.
    compare_side_path = f"{__package__}.compare_side:SIDE"
    checks = ("table", "sql")
    is_fork_safe = True
    warm_up_path = f"{__package__}.session:warm_up"
    runs_on_server = True

    def certificate_warning(self, url: str) -> str | None:
        return postgres_url_warning(url)

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return server_target(settings, POSTGRES_SCHEMES, default_port="5432")


CONNECTOR = PostgresConnector()
