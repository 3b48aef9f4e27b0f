"""Defines and validates the keys that FTP and SFTP connections have in the project file."""

import re

from pydantic import AliasChoices, Field, field_validator

from dawnline.core.connectors.shared import key_descriptions as described
from dawnline.core.interfaces.connection_keys import ConnectionSection, Secret
from dawnline.core.interfaces.keys.values import Host, Port, Setting


class FileServerSection(ConnectionSection):
    """Holds the address and the login of a file server."""

    host: Host = Field(description=described.HOST)
    port: Port | None = Field(None, description=described.PORT)
    user: Setting | None = Field(
        None, validation_alias=AliasChoices("user", "username"), description=described.USER
    )
    password: Secret | None = Field(None, description=described.PASSWORD)

    @field_validator("host", mode="before")
    @classmethod
    def _refuse_url(cls, host: object) -> object:
        if isinstance(host, str) and re.search("[/@]", host):
            raise ValueError("expected only the host's name or address, like files.example.com")
        return host
