"""Defines the keys that the connections to warehouses share."""

from collections.abc import Iterator
from typing import ClassVar, Self

from pydantic import AliasChoices, Field, model_validator

from dawnline.core.config.tls import UNVERIFIED
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting


class WarehouseLoginSection(ConnectionSection):
    """Holds a user's login, and the place of the tables whose names are not qualified."""

    secret_keys: ClassVar[tuple[str, ...]] = ("password",)

    user: Setting | None = Field(
        None, validation_alias=AliasChoices("user", "username"), description=described.USER
    )
    password: Secret | None = Field(None, description=described.PASSWORD)
    database: Setting | None = Field(None, description=described.DATABASE)
    default_schema: Setting | None = Field(
        None, alias="schema", description="The schema of the tables whose names have none."
    )


class WarehouseServerSection(WarehouseLoginSection):
    """Adds the server's address and TLS."""

    host: Host = Field(description=described.HOST)
    port: Port | None = Field(None, description=described.PORT)
    tls: bool | None = Field(None, description=described.TLS)
    ca_file: FilePath | None = Field(None, description=described.CA_FILE)
    verify: bool = Field(True, description="Set this to false to accept any certificate. That is not safe.")

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.ca_file and (self.tls is False or not self.verify):
            raise ValueError("'ca_file' has no effect with tls: false or verify: false")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if not self.verify:
            yield "verify", f"{UNVERIFIED}: remove 'verify', and name the certificate in 'ca_file'"
