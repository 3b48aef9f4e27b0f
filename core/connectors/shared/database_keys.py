"""Defines and validates the connection keys of database files (SQLite, DuckDB) and of database servers."""

from collections.abc import Iterator
from typing import ClassVar, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.common.errors import UsageError
from dawnline.core.common.names import fold
from dawnline.core.common.urls import parse_url
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.connector import CONNECTORS
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting


class FileDatabaseSection(ConnectionSection):
    """Holds the keys of a database that lives in a file."""

    path: FilePath = Field(description="The database's file.")


class ServerDatabaseSection(ConnectionSection):
    """Holds the keys of a database server. A subclass names the schemes of its URL."""

    secret_keys = ("password",)
    url_keys = ("url",)
    url_schemes: ClassVar[tuple[str, ...]]

    url: Setting | None = Field(None, description="The server's URL, in place of `host` and `port`.")
    host: Host | None = Field(None, description=described.HOST)
    port: Port | None = Field(None, description=described.PORT)
    user: Setting | None = Field(None, description=described.USER)
    password: Secret | None = Field(None, description=described.PASSWORD)
    database: Setting | None = Field(None, description=described.DATABASE)
    dialect: str | None = Field(
        None,
        description="The system that speaks this protocol, such as redshift, hologres, starrocks or doris.",
    )

    @field_validator("dialect")
    @classmethod
    def _check_dialect(cls, written: str, info: ValidationInfo) -> str:
        connector = CONNECTORS[fold(info.data["type"])]
        known = [connector.name, *connector.other_dialect_paths]
        name = fold(written.strip())
        if name not in known:
            choices = ", ".join(known)
            raise ValueError(f"{written!r} does not fit a {connector.name} connection; use one of {choices}")
        return name

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not ENV_REFERENCE.search(url):
            try:
                parse_url(url, cls.url_schemes)
            except UsageError as error:
                raise ValueError(str(error)) from None
        return url

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.url is None and self.host is None:
            raise ValueError("the connection needs a 'url' or a 'host'")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if not self.url:
            return
        if warning := CONNECTORS[fold(self.type)].certificate_warning(self.url):
            yield "url", warning
