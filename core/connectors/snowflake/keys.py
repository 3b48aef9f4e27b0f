"""Defines the keys of a Snowflake connection."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.warehouses.keys import WarehouseLoginSection
from dawnline.core.connectors.snowflake.connector import login_mistake
from dawnline.core.interfaces.connection_keys import Secret
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting

_PASSPHRASE = "The private key's passphrase. Write it as ${env:NAME}."


class SnowflakeSection(WarehouseLoginSection):
    """Holds the keys of a Snowflake account."""

    secret_keys = ("password", "private_key", "private_key_passphrase", "private_key_file_pwd", "token")

    account: Setting = Field(description="The account's identifier, such as myorg-myaccount.")
    private_key_file: FilePath | None = Field(
        None,
        validation_alias=AliasChoices("private_key_file", "private_key_path", "key_file"),
        description="The path of the user's private key, in PEM format.",
    )
    private_key: Secret | None = Field(None, description="A private key's PEM text. Write it as ${env:NAME}.")
    private_key_passphrase: Secret | None = Field(None, description=_PASSPHRASE)
    private_key_file_pwd: Secret | None = Field(None, description=_PASSPHRASE)
    token: Secret | None = Field(
        None, description="An OAuth token or a programmatic access token. Write it as ${env:NAME}."
    )
    authenticator: Setting | None = Field(
        None, description="snowflake, snowflake_jwt, oauth, programmatic_access_token, or an Okta URL."
    )
    role: Setting | None = Field(None, description="The role to use.")
    warehouse: Setting | None = Field(None, description="The virtual warehouse that runs the queries.")
    host: Host | None = Field(None, description="The server's name, such as that of a private link.")
    port: Port | None = Field(None, description=described.PORT)
    protocol: Setting | None = Field(None, description="https, or http for an emulator.")

    @field_validator("account")
    @classmethod
    def _check_account(cls, account: str) -> str:
        is_identifier = re.fullmatch(r"[\w.-]+", account) and ".snowflakecomputing." not in account.lower()
        if not (is_identifier or ENV_REFERENCE.search(account)):
            raise ValueError("expected an account's identifier, such as myorg-myaccount, and not its address")
        return account

    @field_validator("protocol")
    @classmethod
    def _check_protocol(cls, protocol: str) -> str:
        if not (protocol.lower() in ("https", "http") or ENV_REFERENCE.search(protocol)):
            raise ValueError("expected https or http")
        return protocol

    @field_validator("private_key_file")
    @classmethod
    def _refuse_key_text(cls, path: str) -> str:
        """Refuse a key's text in place of its path, because a deploy would store it."""
        if "PRIVATE KEY" in path:
            raise ValueError("expected the path of a file; the key itself goes in 'private_key'")
        return path

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        """Check the login, unless a variable names the authenticator. It is checked again on each use."""
        given = [key for key, value in self if value is not None]
        authenticator = self.authenticator or "snowflake"
        if not ENV_REFERENCE.search(authenticator) and (mistake := login_mistake(authenticator, given)):
            raise ValueError(mistake)
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if (self.protocol or "").lower() == "http" and self.host not in ("localhost", "127.0.0.1", "::1"):
            yield "protocol", "with http, the login and the data are sent without encryption"
