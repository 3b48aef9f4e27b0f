"""The keys of MaxCompute and Paimon."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from dawnline.core.errors import UsageError
from dawnline.core.project.connection_keys.base import ConnectionSection, Secret
from dawnline.core.project.keys.values import Setting, Word, parsed_by
from dawnline.core.project.references import ENV_REFERENCE, check_references

BUCKET_WAREHOUSE = re.compile(r"(s3a?|oss)://")

# `access_key` is last in both: beside `access_id` it is the secret, as in MaxCompute's own console.
_KEY_NAMES = ("access_id", "access_key_id", "dlf.access-key-id", "access_key")
_SECRET_NAMES = (
    "secret_key",
    "access_key_secret",
    "secret_access_key",
    "dlf.access-key-secret",
    "access_key",
)


def key_pair(settings: Mapping[str, str]) -> tuple[str, str]:
    """The access key's id and its secret, under whichever names they were written."""
    key = next((name for name in _KEY_NAMES if name in settings), "")
    secret = next((name for name in _SECRET_NAMES if name in settings and name != key), "")
    return settings.get(key, ""), settings.get(secret, "")


def _address(text: str) -> str:
    if not (ENV_REFERENCE.match(text) or re.fullmatch(r"https?://[^@?\s]+", text)):
        raise UsageError("expected an address that starts with https:// or http://, with no login in it")
    return check_references(text)


Address = Annotated[Word, parsed_by(_address)]


class _SignedSection(ConnectionSection):
    secret_keys = (*_SECRET_NAMES, "security_token", "token")

    access_key: Secret | None = None
    secret_key: Secret | None = None
    access_id: Setting | None = None
    access_key_id: Setting | None = None
    access_key_secret: Secret | None = None
    secret_access_key: Secret | None = None
    security_token: Secret | None = None
    region: Setting | None = None

    def _has_keys(self) -> bool:
        return all(key_pair(self.model_dump(exclude_none=True, by_alias=True)))


class MaxComputeSection(_SignedSection):
    checks, runs_sql = ("table", "sql"), True

    endpoint: Address
    project: Setting
    default_schema: Setting | None = Field(None, alias="schema")
    quota: Setting | None = None

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if not self._has_keys():
            raise ValueError("the connection needs an 'access_key' and a 'secret_key'")
        return self


class PaimonSection(_SignedSection):
    checks = ("table",)

    warehouse: Setting
    database: Setting | None = None
    endpoint: Address | None = None  # of its bucket
    uri: Address | None = None
    token: Secret | None = None
    # Paimon's own spellings. The first two follow from the other keys.
    metastore: Word | None = None
    token_provider: Word | None = Field(None, alias="token.provider")
    dlf_key: Setting | None = Field(None, alias="dlf.access-key-id")
    dlf_secret: Secret | None = Field(None, alias="dlf.access-key-secret")
    dlf_region: Setting | None = Field(None, alias="dlf.region")

    @model_validator(mode="after")
    def _check_catalog(self) -> Self:
        if self.metastore and self.metastore.lower() != ("rest" if self.uri else "filesystem"):
            raise ValueError("'metastore' is rest, with a 'uri', or filesystem, without one")
        if self.uri and not (self.token or self._has_keys()):
            raise ValueError("a REST catalog needs an 'access_key' and a 'secret_key', or a 'token'")
        if not self.uri and BUCKET_WAREHOUSE.match(self.warehouse):
            if not (self.endpoint and self._has_keys()):
                raise ValueError(
                    "a warehouse in a bucket needs an 'endpoint', an 'access_key' and a 'secret_key'"
                )
        elif not self.uri and re.match(r"(?!file:)\w+://", self.warehouse):
            raise ValueError("'warehouse' is a folder on this machine, or starts with s3:// or oss://")
        return self
