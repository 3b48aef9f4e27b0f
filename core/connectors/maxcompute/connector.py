"""Registers the connection type `maxcompute`."""

from collections.abc import Mapping
from dataclasses import dataclass

from dawnline.core.connectors.shared.access_keys import key_pair
from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class MaxComputeSettings:
    """Holds the address and the login of a MaxCompute project."""

    endpoint: str
    project: str
    access_key: str
    secret_key: str
    security_token: str | None = None
    region: str | None = None
    schema: str | None = None
    quota: str | None = None


class MaxComputeConnector(Connector[MaxComputeSettings]):
    """Connects to MaxCompute projects."""

    name = "maxcompute"
    settings_class = MaxComputeSettings
    keys_path = f"{__package__}.keys:MaxComputeSection"
    prober_path = f"{__package__}.prober:open_prober"
    session_path = f"{__package__}.session:connect"
    dialect_path = f"{__package__}.dialect:DIALECT"
    cancel_path = f"{__package__}.session:cancel"
    compare_side_path = f"{__package__}.compare_side:SIDE"
    checks = ("table", "sql")
    runs_on_server = True

    def default_schema(self, stored: Mapping[str, str]) -> str | None:
        return stored.get("project")

    def parse_settings(self, resolved: Mapping[str, str]) -> MaxComputeSettings:
        access_key, secret_key = key_pair(resolved)
        return super().parse_settings({**resolved, "access_key": access_key, "secret_key": secret_key})


CONNECTOR = MaxComputeConnector()
