"""Defines the keys of a `hive` connection."""

from typing import Annotated, Literal, Self

from pydantic import AliasChoices, BeforeValidator, Field, field_serializer, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.warehouses.keys import WarehouseServerSection
from dawnline.core.interfaces.keys.values import Setting, Word

_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Auth = Literal["plain", "none", "ldap", "custom", "kerberos", "gssapi", "nosasl"]


class HiveSection(WarehouseServerSection):
    """Holds the keys of HiveServer2, Spark's Thrift server or Kyuubi."""

    auth: Annotated[_Auth, _ANY_CASE] | None = Field(
        None,
        validation_alias=AliasChoices("auth", "auth_mechanism"),
        description="The server's hive.server2.authentication. The default suits none, ldap and custom.",
    )
    kerberos_service_name: Setting | None = Field(
        None, description="The first part of the server's Kerberos principal. The default is hive."
    )
    transport: Annotated[Literal["binary", "http"], _ANY_CASE] | None = Field(
        None, description="The server's hive.server2.transport.mode. The default is binary."
    )
    http_path: Setting | None = Field(None, description="The path for HTTP. The default is cliservice.")
    tls: bool | None = Field(None, validation_alias=AliasChoices("tls", "use_ssl"), description=described.TLS)
    server_side_parameters: dict[Word, Setting] | None = Field(
        None,
        validation_alias=AliasChoices("server_side_parameters", "configuration"),
        description="Settings of Hive, Spark or Kyuubi with which each session is opened.",
    )

    @field_serializer("server_side_parameters")
    def _as_lines(self, parameters: dict[str, str] | None) -> str:
        return "\n".join(f"{name}={value}" for name, value in (parameters or {}).items())

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.http_path and self.transport != "http":
            raise ValueError("'http_path' needs transport: http")
        if self.auth in ("ldap", "custom") and self.password is None:
            raise ValueError(f"auth: {self.auth} needs a 'password'")
        if self.auth in ("kerberos", "gssapi", "nosasl") and self.password is not None:
            raise ValueError(f"'password' has no effect with auth: {self.auth}")
        if self.kerberos_service_name and self.auth not in ("kerberos", "gssapi"):
            raise ValueError("'kerberos_service_name' needs auth: kerberos")
        return self
