"""Defines the keys of an S3 connection."""

from typing import Literal

from pydantic import Field

from dawnline.core.connectors.shared.bucket_keys import BucketSection


class S3Section(BucketSection):
    """Holds the keys of an S3 bucket."""

    addressing_style: Literal["path", "virtual"] | None = Field(
        None, description="Whether the bucket is in the path or in the host's name."
    )
