"""Defines the keys of a BigQuery connection. Their names from dbt's profile are accepted too."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, model_validator

from dawnline.core.common.env_references import check_references
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.values import FilePath, Setting, Word, parsed_by

_LOGINS = ("key_file", "keyfile_json", "token", "refresh_token")
_LOGINS_BY_METHOD: dict[str, tuple[str, ...]] = {
    "oauth": (),
    "oauth-secrets": ("token", "refresh_token"),
    "service-account": ("key_file",),
    "service-account-json": ("keyfile_json",),
}
_REMOTE_WITHOUT_TLS = re.compile(r"http://(?!(localhost|127\.0\.0\.1|\[::1\])(:|/|$))")


def _address(text: str) -> str:
    if not text.startswith(("https://", "http://", "${")):
        raise ValueError("the address must begin with https:// or http://")
    return check_references(text)


def _limit(text: str) -> str:
    if "${" not in text and not re.fullmatch("[1-9][0-9]*", text):
        raise ValueError("expected a whole number above 0")
    return check_references(text)


_Address = Annotated[Word, parsed_by(_address)]
_Limit = Annotated[Word, parsed_by(_limit)]


class BigQuerySection(ConnectionSection):
    """Holds the keys of a BigQuery project. Without a login, Google's default credentials are used."""

    secret_keys = ("keyfile_json", "token", "refresh_token", "client_secret")

    project: Setting | None = Field(
        None,
        validation_alias=AliasChoices("project", "database", "project_id"),
        description="The project of the tables whose names have none. Default: that of the credentials.",
    )
    dataset: Setting | None = Field(
        None,
        validation_alias=AliasChoices("dataset", "schema"),
        description="The dataset of the tables whose names have none.",
    )
    location: Setting | None = Field(None, description="Where the jobs run, such as EU or us-east4.")
    execution_project: Setting | None = Field(None, description="The project that runs and pays for jobs.")
    quota_project: Setting | None = Field(None, description="The project whose API quota is used.")
    endpoint: _Address | None = Field(
        None,
        validation_alias=AliasChoices("endpoint", "api_endpoint"),
        description="The address of the API, if it is not Google's public one.",
    )
    method: Literal["oauth", "oauth-secrets", "service-account", "service-account-json"] | None = Field(
        None, description="The kind of login, as dbt names it. It is optional, and must fit the other keys."
    )
    key_file: FilePath | None = Field(
        None,
        validation_alias=AliasChoices("key_file", "keyfile", "credentials_file"),
        description="The JSON key file of a service account.",
    )
    keyfile_json: Secret | None = Field(None, description="The text of a key file. Write it as ${env:NAME}.")
    token: Secret | None = Field(None, description="An OAuth access token. Write it as ${env:NAME}.")
    refresh_token: Secret | None = Field(None, description="An OAuth refresh token. Write it as ${env:NAME}.")
    client_id: Setting | None = Field(None, description="The OAuth client of `refresh_token`.")
    client_secret: Secret | None = Field(None, description="The secret of `client_id`.")
    token_uri: _Address | None = Field(None, description="Where `refresh_token` is sent. Default: Google.")
    impersonate_service_account: Setting | None = Field(
        None, description="The email address of a service account to act as."
    )
    maximum_bytes_billed: _Limit | None = Field(
        None, description="A query that would be billed for more bytes fails, and costs nothing."
    )
    job_execution_timeout_seconds: _Limit | None = Field(
        None, description="BigQuery stops a job that runs for longer than this."
    )
    priority: Literal["interactive", "batch"] | None = Field(
        None, description="The priority of the jobs of SQL tasks. Default: interactive."
    )

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        logins = [key for key in _LOGINS if getattr(self, key) is not None]
        if len(logins) > 1:
            raise ValueError(f"{logins[0]!r} and {logins[1]!r} are two ways to log in; give only one")
        if len({bool(self.refresh_token), bool(self.client_id), bool(self.client_secret)}) > 1:
            raise ValueError("'refresh_token', 'client_id' and 'client_secret' go together")
        if self.method:
            allowed = _LOGINS_BY_METHOD[self.method]
            if logins and logins[0] not in allowed:
                raise ValueError(f"method: {self.method} does not use {logins[0]!r}")
            if allowed and not logins:
                raise ValueError(f"method: {self.method} needs {' or '.join(map(repr, allowed))}")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        for key in ("endpoint", "token_uri"):
            if _REMOTE_WITHOUT_TLS.match(getattr(self, key) or ""):
                yield key, "the login is sent without TLS: use an https:// address"
