"""Defines the keys of an SFTP connection."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import AliasChoices, Field, field_validator, model_validator

from dawnline.core.common.env_references import ENV_REFERENCE
from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.connectors.shared.file_server_keys import FileServerSection
from dawnline.core.interfaces.connection_keys import Secret
from dawnline.core.interfaces.keys.values import FilePath, Setting


class SftpSection(FileServerSection):
    """Holds the keys of an SFTP server."""

    secret_keys = ("password", "private_key", "passphrase")
    never_blank = ("host_key", "known_hosts")

    user: Setting = Field(validation_alias=AliasChoices("user", "username"), description=described.USER)
    key_file: FilePath | None = Field(
        None,
        validation_alias=AliasChoices(
            "key_file", "key", "key_path", "key_filename", "identity_file", "private_key_file"
        ),
        description="The path of a private key.",
    )
    private_key: Secret | None = Field(None, description="A private key's text. Write it as ${env:NAME}.")
    passphrase: Secret | None = Field(
        None, description="The private key's passphrase. Write it as ${env:NAME}."
    )
    host_key: Setting | None = Field(None, description="The server's public key, or its SHA256 fingerprint.")
    known_hosts: FilePath | None = Field(
        None, description="A file in OpenSSH's format that holds the server's key."
    )

    @field_validator("key_file")
    @classmethod
    def _refuse_key_text(cls, path: str) -> str:
        """Refuse a key's text in place of its path, because a deploy would store it."""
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
