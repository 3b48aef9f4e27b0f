"""Holds what the connectors of S3, OSS and OSS-HDFS buckets have in common."""

from collections.abc import Mapping
from dataclasses import dataclass

from dawnline.core.interfaces.connector import Connector

# Each of these lists our spelling of a key first, and then the vendors' spellings.
ACCESS_KEY = ("access_key", "access_key_id", "aws_access_key_id")
SECRET_KEY = ("secret_key", "secret_access_key", "access_key_secret", "aws_secret_access_key")
TOKEN = ("session_token", "security_token")


@dataclass(frozen=True, repr=False)
class BucketSettings:
    """Holds the address and the login of a bucket."""

    bucket: str
    endpoint: str | None = None
    region: str | None = None
    ca_file: str | None = None
    access_key: str | None = None
    secret_key: str | None = None
    session_token: str | None = None
    addressing_style: str | None = None  # only for S3
    user: str | None = None  # only for OSS-HDFS


class BucketConnector(Connector[BucketSettings]):
    """Is the base class for the connectors of object stores."""

    settings_class = BucketSettings
    checks = ("path",)
    is_object_store = True

    def parse_settings(self, resolved: Mapping[str, str]) -> BucketSettings:
        settings = dict(resolved)
        for our_spelling, *vendor_spellings in (ACCESS_KEY, SECRET_KEY, TOKEN):
            for key in vendor_spellings:
                if key in resolved:
                    settings.setdefault(our_spelling, resolved[key])
        return super().parse_settings(settings)
