"""Defines the keys of an SSH connection."""

import re

from pydantic import AliasChoices, Field, field_validator

from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.keys.values import FilePath, Host, Port, Setting


class SshSection(ConnectionSection):
    """Holds the keys of a host on which tasks run."""

    never_blank = ("known_hosts", "directory", "temp_directory")

    host: Host = Field(description="The host's name or address, or a Host of ~/.ssh/config.")
    port: Port | None = Field(None, description="The port of sshd. Default: as ~/.ssh/config says, or 22.")
    user: Setting | None = Field(
        None,
        validation_alias=AliasChoices("user", "username"),
        description="The user who runs the tasks. Default: as ~/.ssh/config says, or the engine's user.",
    )
    key_file: FilePath | None = Field(
        None,
        validation_alias=AliasChoices(
            "key_file", "key", "key_path", "key_filename", "identity_file", "private_key_file"
        ),
        description="The path of a private key. Default: the keys of the agent and of ~/.ssh.",
    )
    known_hosts: FilePath | None = Field(
        None, description="A file in OpenSSH's format that holds the host's key. Default: ~/.ssh/known_hosts."
    )
    directory: Setting | None = Field(
        None, description="The folder on the host in which tasks run. Default: the user's home folder."
    )
    temp_directory: Setting | None = Field(
        None, description="The folder on the host that holds the output of running tasks. Default: /var/tmp."
    )

    @field_validator("host", mode="before")
    @classmethod
    def _refuse_login_in_host(cls, host: object) -> object:
        if isinstance(host, str) and re.search("[/@]|^-", host):
            raise ValueError("expected only the host's name or address; the user goes in 'user'")
        return host

    @field_validator("key_file")
    @classmethod
    def _refuse_key_text(cls, path: str) -> str:
        """Refuse a key's text in place of its path, because a deploy would store it."""
        if "PRIVATE KEY" in path:
            raise ValueError("expected the path of a file, not the key itself")
        return path
