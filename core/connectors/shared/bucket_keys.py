"""Defines and validates the keys that S3, OSS and OSS-HDFS connections have in the project file."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.buckets import ACCESS_KEY, SECRET_KEY, TOKEN
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.values import FilePath, Setting


class BucketSection(ConnectionSection):
    """Holds the keys of a bucket.

    Each spelling of a secret is a field and not an alias, because a secret is read again under its own key.
    """

    secret_keys = (*ACCESS_KEY, *SECRET_KEY, *TOKEN)
    never_blank = ("endpoint",)

    bucket: Setting = Field(description="The bucket's name, with no scheme or path.")
    endpoint: Setting | None = Field(
        None, validation_alias=AliasChoices("endpoint", "endpoint_url"), description=described.ENDPOINT
    )
    region: Setting | None = Field(
        None, validation_alias=AliasChoices("region", "region_name"), description=described.REGION
    )
    ca_file: FilePath | None = Field(None, description=described.CA_FILE)
    access_key: Secret | None = Field(None, description=described.KEY_ID)
    access_key_id: Secret | None = Field(None, description=described.KEY_ID)
    aws_access_key_id: Secret | None = Field(None, description=described.KEY_ID)
    secret_key: Secret | None = Field(None, description=described.KEY_SECRET)
    secret_access_key: Secret | None = Field(None, description=described.KEY_SECRET)
    access_key_secret: Secret | None = Field(None, description=described.KEY_SECRET)
    aws_secret_access_key: Secret | None = Field(None, description=described.KEY_SECRET)
    session_token: Secret | None = Field(None, description=described.TOKEN)
    security_token: Secret | None = Field(None, description=described.TOKEN)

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

    def _is_given(self, spellings: tuple[str, ...]) -> bool:
        """Return whether the setting is given. Raise ValueError if it is given under two spellings."""
        keys = [key for key in spellings if getattr(self, key) is not None]
        if len(keys) > 1:
            raise ValueError(f"{keys[0]!r} and {keys[1]!r} are the same setting: keep one")
        return bool(keys)

    @model_validator(mode="after")
    def _check_id_and_secret(self) -> Self:
        has_id = self._is_given(ACCESS_KEY)
        has_secret = self._is_given(SECRET_KEY)
        has_token = self._is_given(TOKEN)
        if (has_id or has_secret or has_token) and not (has_id and has_secret):
            raise ValueError("the connection needs both an 'access_key' and a 'secret_key'")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if self.ca_file and (self.endpoint or "").lower().startswith("http://"):
            yield "ca_file", "'ca_file' is not used over plain HTTP; start the 'endpoint' with https://"
