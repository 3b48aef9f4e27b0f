"""Defines the keys of a container connection."""

import re
import shlex
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field, field_serializer

from dawnline.core.common.env_references import ENV_REFERENCE, check_references
from dawnline.core.common.errors import UsageError
from dawnline.core.connectors.container.connector import ENGINES, PULL_POLICIES
from dawnline.core.connectors.container.mounts import parse_mount
from dawnline.core.interfaces.connection_keys import ConnectionSection
from dawnline.core.interfaces.keys.values import FilePath, Many, Setting, Word, keyword, parsed_by

# With one of these options, Dawnline could not follow, kill or remove the container.
_RESERVED_OPTION = re.compile(
    r"--(name|rm|rmi|replace|restart|entrypoint|detach|tty|interactive|init|pid|pull|stop-signal)(=.*)?|-[dit]+"
)


def _matching(pattern: str, expected: str) -> BeforeValidator:
    """Return a validator for text that fits the pattern, unless it comes from the environment."""

    def check(text: str) -> str:
        if not ENV_REFERENCE.search(check_references(text)) and not re.fullmatch(pattern, text.strip()):
            raise UsageError(f"expected {expected}")
        return text

    return parsed_by(check)


def _mount(text: str) -> str:
    parse_mount(ENV_REFERENCE.sub("/", check_references(text)))
    return text


def _options(text: str) -> str:
    if "${env:" in text:
        raise UsageError("an option cannot hold ${env:NAME}, because others can read it; use the node's env")
    try:
        words = shlex.split(text)
    except ValueError:
        raise UsageError("a quote is not closed") from None
    for word in words:
        if _RESERVED_OPTION.fullmatch(word):
            raise UsageError(f"{word.partition('=')[0]} cannot be used, because Dawnline decides that itself")
    return shlex.join(words)


_Image = Annotated[Word, _matching(r"[^\s-]\S*", "the name of an image, like python:3.12")]
_Memory = Annotated[Word, _matching(r"(?i)\d+(\.\d+)? ?([kmgt]i?)?b?", "a size, like 512m or 4g")]
_Cpus = Annotated[Word, _matching(r"\d*\.?\d+", "a number, like 2 or 0.5")]
_Directory = Annotated[Word, _matching("/.*", "a path that begins with /")]


class ContainerSection(ConnectionSection):
    """Holds the keys of the containers in which tasks run."""

    never_blank = ("user", "network", "directory", "temp_directory")

    image: _Image = Field(description="The image from which each attempt gets a new container.")
    engine: Annotated[str, keyword("engine", *ENGINES)] | None = Field(
        None, description="docker or podman. Default: the one that is installed, or podman if both are."
    )
    pull: Annotated[str, keyword("value", *PULL_POLICIES)] | None = Field(
        None, description="When the image is downloaded: missing, always or never. Default: missing."
    )
    mounts: Many[Annotated[Word, parsed_by(_mount)]] | None = Field(
        None,
        validation_alias=AliasChoices("mounts", "volumes"),
        description="Folders that the container can use, like data:/data or /srv/in:/in:ro.",
    )
    memory: _Memory | None = Field(None, description="The most memory that a task may use, like 4g.")
    cpus: _Cpus | None = Field(None, description="How many processors a task may use, like 2 or 0.5.")
    network: Setting | None = Field(None, description="The container's network, like host or none.")
    user: Setting | None = Field(None, description="A name, UID or UID:GID. Default: the image's user.")
    directory: _Directory | None = Field(
        None,
        validation_alias=AliasChoices("directory", "workdir", "working_dir"),
        description="The folder in the container in which tasks run. Default: the image's.",
    )
    options: Many[Annotated[Word, parsed_by(_options)]] | None = Field(
        None, description="More options for `docker create` or `podman create`, like --shm-size=1g."
    )
    temp_directory: FilePath | None = Field(
        None, description="The folder on this machine for the output of running tasks. Default: /var/tmp."
    )

    @field_serializer("mounts", "options")
    def _as_lines(self, items: list[str]) -> str:
        return "\n".join(items)
