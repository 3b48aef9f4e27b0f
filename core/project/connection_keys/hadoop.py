"""The keys of HDFS, and of OSS-HDFS."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.project.connection_keys.base import ConnectionSection
from dawnline.core.project.connection_keys.buckets import OssSection
from dawnline.core.project.keys.values import FilePath, Host, Port, Setting
from dawnline.core.project.references import ENV_REFERENCE

_NAME_NODE = r"(hdfs://)?[^\s/@?#,]+/?"


class HdfsSection(ConnectionSection):
    checks = ("path",)

    url: Setting | None = None
    host: Host | None = None
    port: Port | None = None
    user: Setting | None = Field(None, validation_alias=AliasChoices("user", "username"))
    config_dir: FilePath | None = None
    principal: Setting | None = None
    keytab: FilePath | None = None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if not re.fullmatch(f"{_NAME_NODE}(, *{_NAME_NODE})*", ENV_REFERENCE.sub("x", url), re.IGNORECASE):
            raise ValueError("expected a URL like hdfs://namenode:8020, with no user or path; not WebHDFS")
        return url

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if (self.url is None) == (self.host is None) or (self.url and self.port):
            raise ValueError("the connection needs either a 'url', or a 'host' and its 'port'")
        return self


class OssHdfsSection(OssSection):
    user: Setting | None = None

    @field_validator("ca_file")
    @classmethod
    def _refuse_certificates(cls, _: str) -> str:
        raise ValueError("an oss_hdfs connection cannot use its own certificates")

    def warnings(self) -> Iterator[tuple[str, str]]:
        if self.endpoint.lower().startswith("https://"):
            cause = "JindoSDK does not verify the server's certificate, and Dawnline has no option to make it"
            yield "endpoint", f"{cause}; use an endpoint inside a private network"
