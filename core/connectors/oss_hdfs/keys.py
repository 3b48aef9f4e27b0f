"""Defines the keys of an OSS-HDFS connection."""

from collections.abc import Iterator

from pydantic import Field, field_validator

from dawnline.core.connectors.oss.keys import OssSection
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.keys.values import Setting


class OssHdfsSection(OssSection):
    """Holds the keys of an OSS-HDFS bucket."""

    user: Setting | None = Field(None, description=described.USER)

    @field_validator("ca_file")
    @classmethod
    def _refuse_certificates(cls, _: str) -> str:
        raise ValueError("an oss_hdfs connection cannot use its own certificates")

    def warnings(self) -> Iterator[tuple[str, str]]:
        if self.endpoint.lower().startswith("https://"):
            cause = "JindoSDK does not verify the server's certificate, and Dawnline has no option to make it"
            yield "endpoint", f"{cause}; use an endpoint inside a private network"
