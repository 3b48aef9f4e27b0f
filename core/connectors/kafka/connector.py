"""Registers the connection type `kafka`."""

from collections.abc import Mapping
from dataclasses import dataclass

from dawnline.core.interfaces.connector import Connector


@dataclass(frozen=True, repr=False)
class KafkaSettings:
    """Holds the addresses and the login of a cluster. It has either `bootstrap_servers` or a `host`."""

    bootstrap_servers: str | None = None
    host: str | None = None
    port: int = 9092
    user: str | None = None
    password: str | None = None
    sasl_mechanism: str | None = None
    security_protocol: str | None = None
    tls: bool | None = None  # With None, TLS is used if `ca_file`, `cert_file` or `key_file` is given.
    check_hostname: bool = True
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    key_password: str | None = None


class KafkaConnector(Connector[KafkaSettings]):
    """Connects to Kafka clusters."""

    name = "kafka"
    settings_class = KafkaSettings
    keys_path = f"{__package__}.keys:KafkaSection"
    prober_path = f"{__package__}.prober:open_prober"
    checks = ("topic",)

    def parse_settings(self, resolved: Mapping[str, str]) -> KafkaSettings:
        if "sasl_password" in resolved:
            resolved = {"password": resolved["sasl_password"], **resolved}
        return super().parse_settings(resolved)


CONNECTOR = KafkaConnector()
