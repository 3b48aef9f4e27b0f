"""The keys of a Kafka cluster."""

from typing import Annotated, Any, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.project.connection_keys.base import ConnectionSection, Secret
from dawnline.core.project.keys.forms import OrElse
from dawnline.core.project.keys.values import FilePath, Host, Port, Setting


def _joined(written: Any) -> Any:
    is_list = isinstance(written, list) and all(isinstance(each, str) for each in written)
    return ",".join(written) if is_list else written


def _spelled(*keys: str) -> Any:
    """Not for a secret, which is looked up again in the file under its own key."""
    return Field(None, validation_alias=AliasChoices(*keys))


class KafkaSection(ConnectionSection):
    checks = ("topic",)
    secret_keys = ("password", "sasl_password", "key_password")

    bootstrap_servers: Annotated[Setting, OrElse(_joined, other=list[str])] | None = _spelled(
        "bootstrap_servers", "brokers", "servers", "bootstrap", "bootstrap.servers"
    )
    host: Host | None = None
    port: Port | None = None
    user: Setting | None = _spelled("user", "username", "sasl_username")
    password: Secret | None = None
    sasl_password: Secret | None = None
    sasl_mechanism: Setting | None = _spelled("sasl_mechanism", "mechanism")
    security_protocol: Setting | None = None
    tls: bool | None = _spelled("tls", "ssl")
    check_hostname: bool | None = _spelled("check_hostname", "ssl_check_hostname")
    ca_file: FilePath | None = _spelled("ca_file", "ssl_cafile", "ssl_ca_location")
    cert_file: FilePath | None = _spelled("cert_file", "ssl_certfile", "ssl_certificate_location")
    key_file: FilePath | None = _spelled("key_file", "ssl_keyfile", "ssl_key_location")
    key_password: Secret | None = None

    @field_validator("bootstrap_servers")
    @classmethod
    def _check_servers(cls, servers: str) -> str:
        if "@" in servers:
            raise ValueError("expected host:port; a login goes in 'user' and 'password'")
        return servers

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if (self.bootstrap_servers is None) == (self.host is None):
            raise ValueError("the connection needs either 'bootstrap_servers' or a 'host'")
        if self.port and not self.host:
            raise ValueError("'port' goes with 'host'; in 'bootstrap_servers', write host:port")
        if (self.user is None) != (self.password is None and self.sasl_password is None):
            raise ValueError("give both 'user' and 'password', or neither")
        if self.tls and "plaintext" in (self.security_protocol or "").lower():
            raise ValueError("'tls' is on, but 'security_protocol' has no TLS; use SSL or SASL_SSL")
        return self
