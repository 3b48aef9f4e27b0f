"""Defines the keys of a `clickhouse` connection."""

from typing import ClassVar, Self

from pydantic import AliasChoices, Field, field_serializer, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.warehouses.keys import WarehouseServerSection
from dawnline.core.interfaces.connection_keys import Secret
from dawnline.core.interfaces.keys.values import FilePath, Setting, Word

# These go in the same place of a request as settings do, but Dawnline chooses them.
_REQUEST_PARAMETERS = ("query", "query_id", "session_id", "database", "user", "password", "default_format")


class ClickHouseSection(WarehouseServerSection):
    """A ClickHouse server, which is reached through its HTTP interface."""

    secret_keys: ClassVar[tuple[str, ...]] = ("password", "access_token")

    tls: bool | None = Field(None, validation_alias=AliasChoices("tls", "secure"), description=described.TLS)
    ca_file: FilePath | None = Field(
        None, validation_alias=AliasChoices("ca_file", "ca_cert"), description=described.CA_FILE
    )
    access_token: Secret | None = Field(None, description="A JWT, in place of a user and a password.")
    client_cert: FilePath | None = Field(None, description="A PEM file with the user's certificate.")
    client_cert_key: FilePath | None = Field(
        None, description="A PEM file with that certificate's private key, if it is separate."
    )
    settings: dict[Word, Setting] | None = Field(
        None,
        validation_alias=AliasChoices("settings", "custom_settings"),
        description="ClickHouse settings for every statement, such as max_memory_usage.",
    )

    @field_serializer("settings")
    def _as_lines(self, settings: dict[str, str] | None) -> str:
        return "\n".join(f"{name}={value}" for name, value in (settings or {}).items())

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.database and self.default_schema and self.database != self.default_schema:
            raise ValueError("'database' and 'schema' mean the same in ClickHouse; keep one of them")
        if self.access_token is not None and (self.user or self.password is not None):
            raise ValueError("'access_token' replaces 'user' and 'password'; keep one kind of login")
        if self.client_cert_key and not self.client_cert:
            raise ValueError("'client_cert_key' needs 'client_cert'")
        if self.client_cert and self.tls is False:
            raise ValueError("'client_cert' has no effect with tls: false")
        for name, value in (self.settings or {}).items():
            if name in _REQUEST_PARAMETERS:
                raise ValueError(f"{name!r} cannot be one of the 'settings'")
            if "\n" in value:
                raise ValueError(f"the value of the setting {name!r} must be one line")
        return self
