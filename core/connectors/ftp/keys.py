"""Defines the keys of an FTP connection."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.file_server_keys import FileServerSection
from dawnline.core.interfaces.keys.values import FilePath, Word


class FtpSection(FileServerSection):
    """Holds the keys of an FTP server."""

    secret_keys = ("password",)

    tls: bool = Field(False, description=described.TLS)
    ca_file: FilePath | None = Field(None, description=described.CA_FILE)
    passive: bool = Field(True, description="Set this to false to use active mode.")
    encoding: Word | None = Field(
        None, description="The encoding of names on the server, like gbk. Default: utf-8."
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)
        except LookupError:
            raise ValueError(f"unknown encoding {name!r}; write it like utf-8 or gbk") from None
        return name

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.ca_file and not self.tls:
            raise ValueError("'ca_file' needs tls: true")
        return self
