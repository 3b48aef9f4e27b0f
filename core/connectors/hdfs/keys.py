"""Defines the keys of an HDFS connection."""

import re
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting

_NAME_NODE = r"(hdfs://)?[^\s/@?#,]+/?"


class HdfsSection(ConnectionSection):
    """Holds the keys of an HDFS cluster."""

    url: Setting | None = Field(None, description="The server's URL, in place of `host` and `port`.")
    host: Host | None = Field(None, description=described.HOST)
    port: Port | None = Field(None, description=described.PORT)
    user: Setting | None = Field(
        None, validation_alias=AliasChoices("user", "username"), description=described.USER
    )
    config_dir: FilePath | None = Field(None, description="The folder with core-site.xml and hdfs-site.xml.")
    principal: Setting | None = Field(None, description="The Kerberos principal.")
    keytab: FilePath | None = Field(None, description="The path of the Kerberos keytab.")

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
