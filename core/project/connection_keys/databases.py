"""The keys of plain databases."""

from collections.abc import Iterator
from typing import Self

from pydantic import ValidationInfo, field_validator, model_validator

from dawnline.core.errors import UsageError
from dawnline.core.project.connection_keys.base import ConnectionSection, Secret
from dawnline.core.project.keys.values import FilePath, Host, Port, Setting
from dawnline.core.project.names import fold
from dawnline.core.project.references import ENV_REFERENCE
from dawnline.core.project.tls_warnings import certificate_warning
from dawnline.core.project.urls import url_settings


class FileDatabaseSection(ConnectionSection):
    checks, runs_sql = ("table", "sql"), True

    path: FilePath


class ServerDatabaseSection(ConnectionSection):
    checks, runs_sql = ("table", "sql"), True
    secret_keys = ("password",)
    url_keys = ("url",)

    url: Setting | None = None
    host: Host | None = None
    port: Port | None = None
    user: Setting | None = None
    password: Secret | None = None
    database: Setting | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str, info: ValidationInfo) -> str:
        if not ENV_REFERENCE.search(url):
            try:
                url_settings(url, fold(info.data["type"]))
            except UsageError as error:
                raise ValueError(str(error)) from None
        return url

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.url is None and self.host is None:
            raise ValueError("the connection needs a 'url' or a 'host'")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if self.url and (warning := certificate_warning(self.url, fold(self.type))):
            yield "url", warning
