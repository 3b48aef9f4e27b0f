"""The keys of FTP and SFTP servers."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.project.connection_keys.base import ConnectionSection, Secret
from dawnline.core.project.keys.values import FilePath, Host, Port, Setting, Word
from dawnline.core.project.references import ENV_REFERENCE


class _FileServerSection(ConnectionSection):
    checks = ("path",)

    host: Host
    port: Port | None = None
    user: Setting | None = Field(None, validation_alias=AliasChoices("user", "username"))
    password: Secret | None = None

    @field_validator("host", mode="before")
    @classmethod
    def _refuse_url(cls, host: object) -> object:
        if isinstance(host, str) and re.search("[/@]", host):
            raise ValueError("expected only the host's name or address, like files.example.com")
        return host


class FtpSection(_FileServerSection):
    secret_keys = ("password",)

    tls: bool = False
    ca_file: FilePath | None = None
    passive: bool = True
    encoding: Word | None = None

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


class SftpSection(_FileServerSection):
    secret_keys = ("password", "private_key", "passphrase")
    never_blank = ("host_key", "known_hosts")

    user: Setting = Field(validation_alias=AliasChoices("user", "username"))
    key_file: FilePath | None = Field(
        None,
        validation_alias=AliasChoices(
            "key_file", "key", "key_path", "key_filename", "identity_file", "private_key_file"
        ),
    )
    private_key: Secret | None = None
    passphrase: Secret | None = None
    host_key: Setting | None = None
    known_hosts: FilePath | None = None

    @field_validator("key_file")
    @classmethod
    def _refuse_key_text(cls, path: str) -> str:
        """A deploy would store it."""
        if "PRIVATE KEY" in path:
            raise ValueError("expected the path of a file; the key itself goes in 'private_key'")
        return path

    @field_validator("host_key")
    @classmethod
    def _check_host_key(cls, key: str) -> str:
        if not (ENV_REFERENCE.search(key) or re.search(r"(^|\s)(SHA256:|AAAA)", key)):
            raise ValueError("expected a public key, like ssh-ed25519 AAAA..., or its SHA256:... fingerprint")
        return key

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.key_file and self.private_key:
            raise ValueError("give either 'key_file' or 'private_key', not both")
        if not (self.password or self.key_file or self.private_key):
            raise ValueError("the connection needs a 'password' or a 'key_file'")
        return self

    def warnings(self) -> Iterator[tuple[str, str]]:
        if not (self.host_key or self.known_hosts):
            cause = "the server's host key is not verified, unless ~/.ssh/known_hosts happens to list it"
            yield "host", f"{cause}; set 'host_key' or 'known_hosts' to verify it"
