"""The keys of S3 and OSS buckets."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.project.connection_keys.base import ConnectionSection, Secret
from dawnline.core.project.keys.values import FilePath, Setting
from dawnline.core.project.references import ENV_REFERENCE

# Ours, then the makers'. Each is a field, not an alias: a secret is found again by the key as written.
ACCESS_KEY = ("access_key", "access_key_id", "aws_access_key_id")
SECRET_KEY = ("secret_key", "secret_access_key", "access_key_secret", "aws_secret_access_key")
TOKEN = ("session_token", "security_token")

_ENDPOINT = Field(validation_alias=AliasChoices("endpoint", "endpoint_url"))


class _BucketSection(ConnectionSection):
    checks, is_object_store = ("path",), True
    secret_keys = (*ACCESS_KEY, *SECRET_KEY, *TOKEN)
    never_blank = ("endpoint",)

    bucket: Setting
    endpoint: Annotated[Setting | None, _ENDPOINT] = None
    region: Setting | None = Field(None, validation_alias=AliasChoices("region", "region_name"))
    ca_file: FilePath | None = None
    access_key: Secret | None = None
    access_key_id: Secret | None = None
    aws_access_key_id: Secret | None = None
    secret_key: Secret | None = None
    secret_access_key: Secret | None = None
    access_key_secret: Secret | None = None
    aws_secret_access_key: Secret | None = None
    session_token: Secret | None = None
    security_token: Secret | None = None

    @field_validator("bucket")
    @classmethod
    def _check_bucket(cls, bucket: str) -> str:
        if "/" in bucket:
            raise ValueError("expected only the bucket's name, with no scheme or path")
        return bucket

    @field_validator("endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str) -> str:
        if not re.fullmatch(r"(https?://)?[^\s/@?#]+/?", ENV_REFERENCE.sub("x", endpoint), re.IGNORECASE):
            raise ValueError("expected an address like https://host:port, with no login, bucket or path")
        return endpoint

    def _given(self, spellings: tuple[str, ...]) -> bool:
        keys = [key for key in spellings if getattr(self, key) is not None]
        if len(keys) > 1:
            raise ValueError(f"{keys[0]!r} and {keys[1]!r} are the same setting: keep one")
        return bool(keys)

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        given = self._given(ACCESS_KEY), self._given(SECRET_KEY), self._given(TOKEN)
        if any(given) and not all(given[:2]):
            raise ValueError("the connection needs both an 'access_key' and a 'secret_key'")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if self.ca_file and (self.endpoint or "").lower().startswith("http://"):
            yield "ca_file", "'ca_file' is not used over plain HTTP; start the 'endpoint' with https://"


class S3Section(_BucketSection):
    addressing_style: Literal["path", "virtual"] | None = None


class OssSection(_BucketSection):
    endpoint: Annotated[Setting, _ENDPOINT]

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        """Without keys the client would look for those of AWS, and send them here."""
        if not self._given(ACCESS_KEY):
            raise ValueError("the connection needs an 'access_key' and a 'secret_key'")
        return self
