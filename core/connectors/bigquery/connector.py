"""Registers the connection type `bigquery`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dawnline.core.connectors.shared.warehouses.connector import WarehouseConnector


@dataclass(frozen=True, repr=False, kw_only=True)
class BigQuerySettings:
    """Holds the project, the login and the limits of a BigQuery connection."""

    project: str | None = None
    dataset: str | None = None
    location: str | None = None
    execution_project: str | None = None
    quota_project: str | None = None
    endpoint: str | None = None
    method: str | None = None
    key_file: str | None = None
    keyfile_json: str | None = None
    token: str | None = None
    refresh_token: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    token_uri: str = "https://oauth2.googleapis.com/token"
    impersonate_service_account: str | None = None
    maximum_bytes_billed: int | None = None
    job_execution_timeout_seconds: int | None = None
    priority: str | None = None


class BigQueryConnector(WarehouseConnector[BigQuerySettings]):
    """Connects to BigQuery projects."""

    name = "bigquery"
    settings_class = BigQuerySettings
    keys_path = f"{__package__}.keys:BigQuerySection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    compare_side_path = f"{__package__}.compare_side:BigQuerySide"

    def database_name(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("project")

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("dataset")

    def target(self, settings: Mapping[str, str], root: Path) -> object:
        return settings.get("endpoint"), settings.get("project"), settings.get("dataset")


CONNECTOR = BigQueryConnector()
