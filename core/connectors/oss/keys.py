"""Defines the keys of an OSS connection."""

from typing import Self

from pydantic import AliasChoices, Field, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.bucket_keys import BucketSection
from dawnline.core.connectors.shared.buckets import ACCESS_KEY
from dawnline.core.interfaces.keys.values import Setting


class OssSection(BucketSection):
    """Holds the keys of an OSS bucket."""

    endpoint: Setting = Field(
        validation_alias=AliasChoices("endpoint", "endpoint_url"), description=described.ENDPOINT
    )

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        """Require keys. Without them, the client would find this machine's AWS keys and use them for OSS."""
        if not self._is_given(ACCESS_KEY):
            raise ValueError("the connection needs an 'access_key' and a 'secret_key'")
        return self
