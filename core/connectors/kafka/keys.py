"""Defines the keys of a Kafka connection."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.forms import OrElse
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting


def _join_list(written: Any) -> Any:
    """Join a list of strings with commas. Return any other value unchanged."""
    is_list = isinstance(written, list) and all(isinstance(each, str) for each in written)
    return ",".join(written) if is_list else written


def _field_with_aliases(*keys: str, description: str) -> Any:
    """Return an optional field. Do not use this for a secret, which is read again under its own key."""
    return Field(None, validation_alias=AliasChoices(*keys), description=description)


class KafkaSection(ConnectionSection):
    """Holds the keys of a Kafka cluster."""

    secret_keys = ("password", "sasl_password", "key_password")

    bootstrap_servers: Annotated[Setting, OrElse(_join_list, other=list[str])] | None = _field_with_aliases(
        "bootstrap_servers",
        "brokers",
        "servers",
        "bootstrap",
        "bootstrap.servers",
        description="Each broker's host:port, as a list or with commas.",
    )
    host: Host | None = Field(None, description=described.HOST)
    port: Port | None = Field(None, description=described.PORT)
    user: Setting | None = _field_with_aliases(
        "user", "username", "sasl_username", description=described.USER
    )
    password: Secret | None = Field(None, description=described.PASSWORD)
    sasl_password: Secret | None = Field(None, description="Another name for `password`.")
    sasl_mechanism: Setting | None = _field_with_aliases(
        "sasl_mechanism", "mechanism", description="PLAIN (the default), SCRAM-SHA-256 or SCRAM-SHA-512."
    )
    security_protocol: Setting | None = Field(
        None, description="Kafka's own name for the protocol, such as SASL_SSL."
    )
    tls: bool | None = _field_with_aliases("tls", "ssl", description=described.TLS)
    check_hostname: bool | None = _field_with_aliases(
        "check_hostname",
        "ssl_check_hostname",
        description="Set this to false to accept a certificate for another name.",
    )
    ca_file: FilePath | None = _field_with_aliases(
        "ca_file", "ssl_cafile", "ssl_ca_location", description=described.CA_FILE
    )
    cert_file: FilePath | None = _field_with_aliases(
        "cert_file",
        "ssl_certfile",
        "ssl_certificate_location",
        description="A client certificate, in PEM format.",
    )
    key_file: FilePath | None = _field_with_aliases(
        "key_file", "ssl_keyfile", "ssl_key_location", description="The private key of `cert_file`."
    )
    key_password: Secret | None = Field(
        None, description="The password of `key_file`. Write it as ${env:NAME}."
    )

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
