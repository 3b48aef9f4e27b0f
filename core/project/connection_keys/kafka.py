"""The keys of a Kafka cluster."""

from collections.abc import Iterator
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

    def warnings(self) -> Iterator[tuple[str, str]]:
        files = [key for key in ("ca_file", "cert_file", "key_file") if getattr(self, key)]
        if self.security_protocol:
            has_tls = "plaintext" not in self.security_protocol.lower()
            advice = "set 'security_protocol' to SSL or SASL_SSL"
        else:
            has_tls = bool(files) if self.tls is None else self.tls
            advice = "set tls: true"
        if files and not has_tls:
            yield files[0], f"{files[0]!r} is not used, because the connection has no TLS; {advice}"
        if has_tls and self.check_hostname is False:
            cause = "the name in the broker's certificate is not verified"
            yield "check_hostname", f"{cause}; set check_hostname: true to verify it"
